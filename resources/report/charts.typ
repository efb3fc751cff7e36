// Draws the charts. Series differ in dash, shape or hatching as well as colour, so they read in greyscale.

#import "theme.typ": *

#let line-styles = (
  (paint: accent-ink, dash: "solid"),
  (paint: rgb("#C46A12"), dash: (4pt, 2pt)),
  (paint: rgb("#1F7A63"), dash: (1.2pt, 1.4pt)),
  (paint: ink, dash: (5pt, 1.5pt, 1pt, 1.5pt)),
  (paint: rgb("#A98BC9"), dash: "solid"),
  (paint: faint, dash: (2.5pt, 2.5pt)),
)
#let shade-fill = rgb("#E9EDF1")
#let period-fill = rgb("#FBE9C4")
#let rule-stroke = (paint: ink, thickness: 0.6pt, dash: (2pt, 2pt))

// Hatching is drawn line by line, since some viewers turn pattern fills into pictures.
#let part-styles = (
  (fill: accent-ink, hatch: none),
  (fill: rgb("#F0B469"), hatch: "rising"),
  (fill: rgb("#FFFFFF"), hatch: "upright"),
  (fill: rgb("#7FBFAE"), hatch: none),
  (fill: rgb("#DDD0EC"), hatch: "falling"),
  (fill: rgb("#14191F"), hatch: none),
  (fill: rgb("#7C8693"), hatch: none),
  (fill: rgb("#D5DAE1"), hatch: none),
)

#let swatch(index, width, height) = {
  let style = part-styles.at(calc.rem(index, part-styles.len()))
  box(width: width, height: height, fill: style.fill, clip: style.hatch != none, if style.hatch != none {
    let lean = (rising: -height, falling: height, upright: 0pt).at(style.hatch)
    for step in range(-calc.ceil(height / 3.5pt), calc.ceil((width + height) / 3.5pt)) {
      place(line(start: (step * 3.5pt, 0pt), end: (step * 3.5pt + lean, height), stroke: 0.45pt + style.fill.darken(65%)))
    }
  })
}

#let dot(index, paint) = {
  let shapes = (circle(radius: 2.3pt, fill: paint), square(size: 4.2pt, fill: paint))
  shapes.push(polygon.regular(size: 6pt, vertices: 3, fill: paint))
  shapes.push(rotate(45deg, square(size: 4.4pt, fill: paint)))
  shapes.at(calc.rem(index, shapes.len()))
}

#let centred(x, y, body) = place(dx: x - 60pt, dy: y - 10pt, box(width: 120pt, height: 20pt, align(center + horizon, body)))
#let legend(entries) = block(above: 6pt, par(leading: 5pt, entries.map(((key, name)) => box(key + h(3pt) + name + h(6pt))).join(" ")))
#let part-keys(plot) = plot.parts.enumerate().filter(((_, name)) => name != "").map(((index, name)) => (
  box(stroke: 0.4pt + faint, baseline: 1pt, swatch(index, 9pt, 7.5pt)), name,
))
#let style-of(index) = line-styles.at(calc.rem(index, line-styles.len()))

#let x-axis(plot, left, width, top-edge, height, grid: false) = {
  for tick in plot.x_ticks {
    let x = left + tick.at * width
    if grid { place(line(start: (x, top-edge), end: (x, top-edge + height), stroke: hairline)) }
    place(line(start: (x, top-edge + height), end: (x, top-edge + height + 2.5pt), stroke: 0.5pt + faint))
    centred(x, top-edge + height + 8pt, text(fill: muted, tick.label))
  }
  place(line(start: (left, top-edge + height), length: width, stroke: 0.5pt + faint))
  place(dx: left, dy: top-edge + height + 9pt, box(width: width, height: 20pt, align(center + horizon, text(fill: muted, plot.x_label))))
}

// Gives each rule's label a place on the first of three tiers that has room for it. With none, it goes unlabelled.
#let rule-labels(plot, left, width) = {
  let taken = (-100pt, -100pt, -100pt)
  let placed = ()
  for rule in plot.x_rules {
    let length = measure(rule.label).width
    let x = left + rule.at * width
    let start = calc.max(calc.min(x - length / 2, left + width - length + 6pt), 0pt)
    let tier = taken.position(end => start > end + 3pt)
    if tier != none { taken.at(tier) = start + length }
    placed.push((x: x, start: start, length: length, tier: tier, label: rule.label))
  }
  placed
}

#let x-rules(plot, left, width, top-edge, height) = {
  let labels = rule-labels(plot, left, width)
  for it in labels {
    let rise = if it.tier == none { 0pt } else { it.tier * 9pt }
    place(line(start: (it.x, top-edge - 2pt - rise), end: (it.x, top-edge + height), stroke: rule-stroke))
  }
  for it in labels.filter(it => it.tier != none) {
    place(dx: it.start, dy: top-edge - 10pt - it.tier * 9pt, box(width: it.length + 1pt, fill: white, outset: 1pt, it.label))
  }
}

#let lines(plot, room, height) = {
  let left = calc.max(18pt, ..plot.y_ticks.map(tick => measure(tick.label).width)) + 5pt
  let width = room - left - 8pt
  let tiers = calc.max(0, ..rule-labels(plot, left, width).map(it => if it.tier == none { 0 } else { it.tier + 1 }))
  let top-edge = 4pt + tiers * 9pt
  let at((x, y)) = (left + x * width, top-edge + (1 - y) * height)
  block(width: room, height: top-edge + height + 24pt, {
    for shade in plot.shades {
      place(dx: left + shade.start * width, dy: top-edge, rect(width: (shade.end - shade.start) * width, height: height, fill: period-fill))
    }
    for (index, trace) in plot.traces.enumerate().filter(((_, trace)) => trace.band.len() > 0) {
      place(polygon(fill: style-of(index).paint.transparentize(82%), ..trace.band.map(at)))
    }
    for tick in plot.y_ticks {
      place(line(start: at((0, tick.at)), length: width, stroke: hairline))
      place(dy: at((0, tick.at)).at(1) - 2.7pt, box(width: left - 5pt, align(right, text(fill: muted, tick.label))))
    }
    for column in plot.stacks {
      let (level, breadth) = (0, (column.end - column.start) * width * 0.86)
      for (index, part) in column.heights.enumerate().filter(((_, part)) => part > 0) {
        level += part
        let (x, y) = at((column.start, level))
        place(dx: x, dy: y, swatch(index, breadth, part * height))
      }
    }
    x-axis(plot, left, width, top-edge, height)
    x-rules(plot, left, width, top-edge, height)
    for rule in plot.y_rules { place(line(start: at((0, rule.at)), length: width, stroke: rule-stroke)) }
    for (index, trace) in plot.traces.enumerate() {
      let style = style-of(index)
      for run in trace.runs {
        let (start, ..rest) = run.map(at)
        if rest.len() > 0 {
          let stroke = (..style, thickness: if run.len() > 100 { 0.8pt } else { 1.3pt }, join: "round")
          place(curve(stroke: stroke, curve.move(start), ..rest.map(curve.line)))
        }
        if trace.points or rest.len() == 0 { for (x, y) in run.map(at) { centred(x, y, dot(index, style.paint)) } }
      }
    }
  })
  let key(stroke, mark) = box(width: 13pt, height: 5.5pt, {
    if stroke != none { place(horizon, line(length: 13pt, stroke: stroke)) }
    place(center + horizon, mark)
  })
  let entries = plot.traces.enumerate().map(((index, trace)) => {
    let stroke = if trace.runs.any(run => run.len() > 1) { (..style-of(index), thickness: 1.3pt) }
    (key(stroke, if trace.points { dot(index, style-of(index).paint) }), trace.label)
  })
  entries += part-keys(plot)
  entries += plot.y_rules.map(rule => (key(rule-stroke, none), rule.label))
  entries += plot.shades.map(shade => shade.label).dedup().map(label => (box(width: 13pt, height: 5.5pt, fill: period-fill), label))
  if entries.len() > 1 or plot.stacks.len() > 0 { legend(entries) }
}

// Bars and intervals: one labelled row each.
#let rows(plot, room) = {
  let left = calc.min(room * 0.35, calc.max(0pt, ..plot.rows.map(row => measure(row.label).width))) + 9pt
  let notes = calc.max(0pt, ..plot.rows.map(row => measure(row.note).width))
  let width = room - left - notes - 9pt
  let (top-edge, pitch) = (if plot.x_rules.len() > 0 { 12pt } else { 0pt }, if plot.kind == "bars" { 18pt } else { 17pt })
  let height = pitch * plot.rows.len()
  block(width: room, height: top-edge + height + 24pt, {
    x-axis(plot, left, width, top-edge, height, grid: true)
    for (number, row) in plot.rows.enumerate() {
      let middle = top-edge + (number + 0.5) * pitch
      let beside(x, width, body) = place(dx: x, dy: middle - pitch / 2, box(width: width, height: pitch, align(horizon, body)))
      beside(0pt, left - 8pt, one-line(row.label))
      if plot.kind == "bars" {
        let x = left
        for (index, span) in row.spans.enumerate() {
          if span > 0 { place(dx: x, dy: middle - 6.5pt, swatch(index, span * width, 13pt)) }
          x += span * width
        }
        place(dx: left, dy: middle - 6.5pt, rect(width: x - left, height: 13pt, stroke: 0.4pt + faint))
        beside(x + 5pt, notes + 1pt, row.note)
      } else {
        let (low, value, high) = row.spans.map(at => left + at * width)
        place(line(start: (low, middle), end: (high, middle), stroke: 1.3pt + accent-ink))
        for end in (low, high) { place(line(start: (end, middle - 3pt), end: (end, middle + 3pt), stroke: 1pt + accent-ink)) }
        centred(value, middle, circle(radius: 3pt, fill: accent-ink))
        beside(room - notes - 1pt, notes + 1pt, align(right, strong-text(row.note)))
      }
    }
    x-rules(plot, left, width, top-edge, height)
  })
  if plot.parts.len() > 1 { legend(part-keys(plot)) }
}

// Bars with their ranges: one for each part in every row, with its figures in a column on the right.
#let ranges(plot, room) = {
  let left = calc.max(0pt, ..plot.rows.map(row => measure(row.label).width)) + 9pt
  let notes = calc.max(0pt, ..plot.rows.map(row => row.bars).flatten().map(bar => measure(bar.note).width))
  let (width, top-edge, thickness) = (room - left - notes - 12pt, 12pt, 9pt)
  let pitch = thickness * plot.parts.len() + 5pt
  let height = pitch * plot.rows.len()
  let fill-of(index) = (accent-ink.lighten(45%), rgb("#FDEFD9")).at(calc.rem(index, 2))
  block(width: room, height: top-edge + height + 24pt, {
    x-axis(plot, left, width, top-edge, height, grid: true)
    for (number, row) in plot.rows.enumerate() {
      let row-top = top-edge + number * pitch
      place(dy: row-top, box(height: pitch, align(horizon, row.label)))
      for (index, bar) in row.bars.enumerate() {
        let y = row-top + 2.5pt + index * thickness
        let middle = y + thickness / 2
        if bar.end != none {
          place(dx: left, dy: y + 0.5pt, rect(width: bar.end * width, height: thickness - 1pt, fill: fill-of(index), stroke: 0.4pt + faint))
        }
        if bar.whisker != none {
          let (low, high) = bar.whisker.map(at => left + at * width)
          let dash = if bar.open_ended { "dotted" } else { "solid" }
          place(line(start: (low, middle), end: (high, middle), stroke: (paint: ink, thickness: 0.8pt, dash: dash)))
          for end in if bar.open_ended { (low,) } else { (low, high) } {
            place(line(start: (end, middle - 2.5pt), end: (end, middle + 2.5pt), stroke: 0.8pt + ink))
          }
        }
        place(dx: room - notes - 1pt, dy: y, box(width: notes + 1pt, height: thickness, align(horizon, bar.note)))
      }
    }
    x-rules(plot, left, width, top-edge, height)
  })
  if plot.parts.len() > 1 {
    legend(plot.parts.enumerate().map(((index, name)) => (box(width: 9pt, height: 7.5pt, baseline: 1pt, fill: fill-of(index), stroke: 0.4pt + faint), name)))
  }
}

#let chart(plot, height) = block(breakable: false, width: 100%, {
  set text(chart-size)
  set block(spacing: 7pt)
  block(text(table-size, weight: 600, plot.title) + if plot.y_label != "" { text(fill: muted, "  " + plot.y_label) })
  layout(room => if plot.kind == "lines" { lines(plot, room.width, height) } else if plot.kind == "ranges" { ranges(plot, room.width) } else { rows(plot, room.width) })
})

#let charts(it) = {
  let groups = it.charts.chunks(2)
  for (number, pair) in groups.enumerate() {
    block(breakable: false, above: 14pt, below: 12pt, {
      if it.charts.len() == 1 { chart(pair.first(), 74pt) } else {
        grid(columns: (1fr, 1fr), column-gutter: 18pt, ..pair.map(plot => chart(plot, 66pt)))
      }
      if it.summary + it.caption != "" and number == groups.len() - 1 {
        block(above: 7pt, caption((it.summary + " " + it.caption).trim()))
      }
    })
  }
}
