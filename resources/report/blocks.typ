// Lays out each kind of block in pgcaliper.export.document.

#import "theme.typ": *
#import "charts.typ": charts

#let subheading(it) = {
  if it.severity != none {
    block(sticky: true, above: 22pt, below: 9pt, width: 100%, stroke: (top: hairline), inset: (top: 9pt), {
      severity-tag(it.severity)
      h(1fr)
      caption(it.note)
    })
    block(sticky: true, above: 0pt, below: 12pt, text(13.5pt, heading(level: 2, it.text)))
  } else {
    block(sticky: true, above: 19pt, below: 10pt, grid(
      columns: (1fr, auto),
      column-gutter: 12pt,
      align: horizon,
      text(12pt, heading(level: 2, outlined: it.listed, bookmarked: true, it.text)),
      if it.note != "" {
        box(fill: accent-wash, radius: 2pt, inset: (x: 5pt), outset: (y: 3.5pt), text(small-size, weight: 600, fill: accent-ink, it.note))
      },
    ))
  }
}

#let paragraph(it) = block(sticky: it.introduces, width: 100%, {
  set text(small-size, fill: muted) if it.quiet
  if it.lead == "" { fit(it.text) } else { strong-text(it.lead) + " " + it.text }
})

#let bullets(it) = list(..it.items.map(fit))

#let word-with-unit = regex("\\S+(?: (?:[kMGT]B|ms)\\b)?")

// The columns' widths, by their weights, but with room for the longest word of each. `scale` is below 1 where the text
// has to shrink for that.
#let column-widths(it, room) = {
  let longest(words) = {
    let all = words.map(each => each.matches(word-with-unit).map(found => found.text)).flatten().dedup()
    all.sorted(key: word => -word.len()).slice(0, calc.min(all.len(), 3))
  }
  let least = it.columns.enumerate().map(((index, column)) => {
    let style = if column.style == "code" { text.with(6.8pt, font: mono) } else { text.with(table-size, weight: 600) }
    let words = longest(it.rows.map(row => row.at(index))).map(word => style(word)) + longest((column.title,)).map(word => text(small-size, weight: 600, word))
    calc.min(calc.max(0pt, ..words.map(word => measure(word).width)), room * 0.7) + 15pt
  })
  let scale = calc.max(calc.min(room / least.sum(), 1), 0.7)
  let width = room / scale
  let weights = it.columns.map(column => column.width)
  let wanted = weights.map(weight => width * weight / weights.sum())
  let spare = wanted.zip(least).map(((a, b)) => calc.max(a - b, 0pt))
  let share = if spare.sum() > 0pt { calc.max(width - least.sum(), 0pt) / spare.sum() } else { 0 }
  (scale: scale, widths: least.zip(spare).map(((a, b)) => (a + b * share) / 1pt * 1fr))
}

#let data-table(it) = context {
  let (scale, widths) = column-widths(it, page.width - 2 * margin.x)
  set text(table-size * scale)
  set par(leading: 0.55em)
  let cell(column, words, total) = table.cell(breakable: words.len() > 900, if total or column.style == "name" {
    strong-text(fit(words))
  } else if column.style == "code" {
    text(6.8pt * scale, font: mono, fit(words))
  } else { fit(words) })
  let count = it.rows.len()
  let first-total = count - it.totals
  let padding = if it.to_fill_in { 10pt } else if it.columns.first().style == "code" { 3.6pt } else { 4.5pt }
  // A first column of no width ties the opening rows together, and the closing ones, so that none is left alone.
  let tied = if count >= 6 and it.rows.flatten().all(words => words.len() <= 900) { (0, count - 3) } else { () }
  let tie(index) = if index in tied { (table.cell(rowspan: 3, breakable: false, none),) } else if (
    tied.all(first => index < first or index >= first + 3)
  ) { (none,) }
  let body = table(
    columns: (0pt, ..widths),
    align: (left, ..it.columns.map(column => if column.style == "number" { right } else { left })),
    inset: (x, y) => (
      left: if x <= 1 { 0pt } else if it.columns.at(x - 2).style == "number" { 9pt } else { 5pt },
      right: if x in (0, it.columns.len()) { 0pt } else { 5pt },
      y: if y == 0 { 5pt } else { padding },
    ),
    stroke: (x, y) => (
      bottom: if x == 0 { none } else if y == 0 or (y == first-total and it.totals > 0) { 0.7pt + ink } else { hairline },
      left: if it.to_fill_in and x > 1 and y > 0 { hairline },
    ),
    table.header(none, ..it.columns.map(column => text(small-size * scale, weight: 600, fill: muted, column.title))),
    ..for (index, row) in it.rows.enumerate() {
      tie(index)
      it.columns.zip(row).map(((column, words)) => cell(column, words, index >= first-total))
    },
  )
  if it.title != "" { block(sticky: true, above: 13pt, below: 0pt, text(table-size, weight: 600, fit(it.title))) }
  block(above: if it.title == "" { 8pt } else { 3pt }, below: 9pt, breakable: count > 9 or it.rows.flatten().join().len() > 700, body)
}

#let detail(item) = if item.style == "checklist" {
  list(marker: box(width: 6.5pt, height: 6.5pt, stroke: 0.6pt + muted), ..item.lines.map(fit))
} else if item.style == "working" {
  set text(table-size)
  stack(spacing: 6pt, ..item.lines.map(fit))
} else { fit(item.lines.join(" ")) }

#let details(it) = for (number, item) in it.items.enumerate() {
  let key = item.style == "key"
  block(
    breakable: item.lines.join().len() > 900,
    // The first passage takes the second with it, and the last is never left alone on a page.
    sticky: it.items.len() > 1 and number in (0, it.items.len() - 2),
    spacing: 9pt,
    width: 100%,
    fill: if key { accent-wash },
    inset: if key { (y: 6.5pt) } else { 0pt },
    outset: (x: 6pt),
    radius: 2pt,
    grid(
      columns: (label-width, 1fr),
      column-gutter: 6pt,
      pad(top: 0.6pt, text(table-size, weight: 600, fill: if key { accent-ink } else { muted }, item.label)),
      detail(item),
    ),
  )
}

#let readings(it) = {
  set text(table-size)
  set par(leading: 0.55em)
  let wide(item) = item.value.len() + item.note.len() > 24
  let entry(item, columns) = grid(columns: columns, column-gutter: 8pt, text(fill: muted, item.label), if wide(item) {
    fit(item.value + if item.note != "" { " (" + item.note + ")" })
  } else {
    align(right, if item.note != "" { text(7.5pt, fill: muted, style: "italic", item.note) + h(5pt) } + strong-text(item.value))
  })
  // Short values run down one column and then the other; long ones follow at full width.
  let short = it.items.filter(item => not wide(item))
  let half = calc.ceil(short.len() / 2)
  block(breakable: false, below: 11pt, grid(
    columns: (1fr, 1fr),
    column-gutter: 20pt,
    inset: (y: 4.2pt),
    ..short.enumerate().map(((index, item)) => grid.cell(
      x: calc.quo(index, half),
      y: calc.rem(index, half),
      stroke: (bottom: hairline),
      entry(item, (1fr, auto)),
    )),
    ..it.items.filter(wide).enumerate().map(((index, item)) => grid.cell(
      x: 0,
      y: half + index,
      colspan: 2,
      stroke: (bottom: hairline),
      entry(item, (25%, 1fr)),
    )),
  ))
}

#let key-figures(it) = block(above: 15pt, below: 15pt, grid(
  columns: (1fr,) * calc.max(it.items.len(), 3),
  stroke: (x, _) => if 0 < x and x < it.items.len() { (left: hairline) },
  inset: (x, _) => (left: if x > 0 { 11pt } else { 0pt }, right: 4pt, y: 2pt),
  ..it.items.map(item => stack(
    spacing: 7pt,
    one-line(text(18pt, weight: 300, fill: accent-ink, item.value)),
    caption(item.label + if item.note != "" { " (" + item.note + ")" }),
  )),
))

#let conclusion(it) = {
  let colour = severity-colours.at(it.severity)
  block(width: 100%, fill: colour.lighten(94%), stroke: (left: 3pt + colour), inset: (x: 14pt, y: 13pt), {
    grid(columns: (18pt, 1fr), severity-mark(it.severity, size: 10.5pt), text(15pt, weight: 600, fit(it.headline)))
    if it.text != "" { block(above: 10pt, fit(it.text)) }
    if it.action != "" { block(above: 9pt, strong-text("What to do: ") + it.action) }
  })
}

#let answers(it) = block(below: 16pt, grid(
  columns: (23fr, 25fr, 41fr, 11fr),
  align: (left, left, left, right),
  inset: (x, y) => (y: if y == 0 { 5pt } else { 8pt }, right: if x < 3 { 10pt } else { 0pt }),
  stroke: (_, y) => (bottom: if y == 0 { 0.7pt + ink } else { hairline }),
  ..("", "Now → proposed", "Gain", "Downtime").map(title => caption(strong-text(title))),
  ..for item in it.items {
    (
      stack(spacing: 6pt, strong-text(item.subject), par(leading: 0.5em, text(8pt, fill: muted, item.about))),
      if item.changes { text(11.5pt, weight: 600, fill: accent-ink, fit(item.headline)) } else { item.headline },
      stack(
        spacing: 6pt,
        ..if item.gain != "" { (strong-text(fit(item.gain)),) },
        ..if item.note != "" { (text(table-size, fill: muted, fit(item.note)),) },
      ),
      item.downtime,
    )
  },
))

#let actions(it) = block(below: 22pt, grid(
  columns: (label-width, 1fr),
  row-gutter: 11pt,
  column-gutter: 6pt,
  ..for item in it.items {
    (severity-tag(item.severity), stack(spacing: 6pt, strong-text(fit(item.title)), ..if item.text != "" { (fit(item.text),) }))
  },
))

#let scorecard(it) = grid(
  columns: (label-width, 1fr),
  row-gutter: 8pt,
  column-gutter: 6pt,
  ..for item in it.items { (severity-tag(item.severity), fit(item.title)) },
)

// Code is never wrapped by the page, and stays on one page, so that it can be copied and run.
#let code(source) = block(width: 100%, fill: wash, radius: 2pt, inset: (x: 7pt, y: 6.5pt), above: 6pt, breakable: false, {
  set text(code-size, font: mono, ligatures: false, dir: ltr)
  let lines = source.trim("\n").split("\n")
  stack(spacing: 5pt, ..lines.map(line => if line.len() > 40 { one-line(line) } else { box(height: 0.76em, line) }))
})

#let attached(names) = caption("Attached to this PDF: " + names.map(box).join(", "))

#let steps(it) = {
  block(sticky: true, above: 13pt, below: 7.5pt, text(table-size, weight: 700, fill: accent-ink, it.label))
  for (index, step) in it.steps.enumerate() {
    block(breakable: false, spacing: 9pt, grid(columns: (15pt, 1fr), text(fill: muted, str(index + 1) + "."), {
      fit(step.text)
      if step.code != "" { code(step.code) }
      if step.file != "" { block(above: 6pt, attached((step.file,))) }
    }))
  }
}

// Side by side where both are narrow enough.
#let commands(it) = {
  let sides = (("Apply", it.apply.code), ("Roll back", it.roll_back.code))
  let narrow = sides.all(((_, source)) => source.split("\n").all(line => line.len() <= 52))
  block(breakable: false, above: 9pt, below: 7pt, grid(
    columns: if narrow { (1fr, 1fr) } else { (1fr,) },
    gutter: 8pt,
    ..sides.map(((label, source)) => caption(strong-text(label)) + code(source)),
  ))
}

#let files(it) = block(above: 9pt, breakable: false, {
  it.text
  if it.names.len() > 0 { block(above: 6.5pt, attached(it.names)) }
})

#let layouts = (
  Heading: subheading,
  Paragraph: paragraph,
  Bullets: bullets,
  Table: data-table,
  Details: details,
  Readings: readings,
  KeyFigures: key-figures,
  Conclusion: conclusion,
  Actions: actions,
  Scorecard: scorecard,
  AnswerTable: answers,
  Steps: steps,
  CommandPair: commands,
  AttachedFiles: files,
  Charts: charts,
)

#let lay-out(it) = layouts.at(it.type)(it)
