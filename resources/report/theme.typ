// Every colour and size of the report, and the small pieces that all its parts share.

#let accent = rgb(sys.inputs.accent)
#let accent-ink = rgb(sys.inputs.accent-ink)
#let accent-wash = accent.lighten(93%)
#let ink = rgb("#1B2430")
#let muted = rgb("#566170")
#let faint = rgb("#A9B1BC")
#let hairline = 0.4pt + rgb("#D3D8DF")
#let wash = rgb("#F4F6F8")

#let body-size = 9.8pt
#let table-size = 9pt
#let small-size = 8.5pt
#let chart-size = 8pt
#let code-size = 7.5pt
#let mono = "DejaVu Sans Mono"

#let margin = (x: 22mm, top: 23mm, bottom: 21mm)
#let label-width = 25mm

#let severity-words = json(bytes(sys.inputs.words))
#let severity-colours = (
  critical: rgb("#B3261E"),
  warning: rgb("#A15C00"),
  info: rgb("#2B6496"),
  unknown: muted,
  ok: rgb("#2A7145"),
  not-applicable: muted,
)

// Each severity has a shape of its own, which survives a black-and-white printer.
#let severity-mark(severity, size: 7pt) = {
  let colour = severity-colours.at(severity)
  let at(..points) = points.pos().map(((x, y)) => (x * size, y * size))
  box(width: size, height: size, baseline: 0.4pt, if severity == "critical" {
    polygon(fill: colour, ..at((0.5, -0.08), (1.08, 0.5), (0.5, 1.08), (-0.08, 0.5)))
  } else if severity == "warning" {
    polygon(fill: colour, ..at((0.5, 0), (1.04, 0.96), (-0.04, 0.96)))
  } else if severity == "info" {
    circle(radius: size / 2, fill: colour)
  } else if severity == "ok" {
    let (start, ..rest) = at((0.03, 0.55), (0.37, 0.88), (0.98, 0.12))
    curve(stroke: (paint: colour, thickness: size / 5, cap: "round"), curve.move(start), ..rest.map(curve.line))
  } else {
    circle(radius: size / 2 - 0.4pt, stroke: 0.9pt + colour)
  })
}

#let severity-tag(severity, size: small-size) = box({
  severity-mark(severity)
  h(4pt)
  text(size, weight: 600, fill: severity-colours.at(severity), severity-words.at(severity))
})

#let caption(body) = text(small-size, fill: muted, body)
#let strong-text(body) = text(weight: 600, body)

// A size, a range and a hyphenated name each stay on one line.
#let unbroken = regex("[0-9.,]+ (?:[kMGT]B|ms)\\b|\\(?[0-9.]+–[0-9.]+%?\\)?|\\b\\w{1,20}(?:[-/]\\w{1,20}){1,2}\\b")

// Text that stays inside its column: a word too long for it may break anywhere, without gaining a character.
#let long-word = regex("[!-~]{12,}")
#let word-part = regex("[^_.,/=:]{1,9}[_.,/=:]?|.")
#let fit(words) = if not words.contains(long-word) { words } else {
  layout(room => {
    let done = 0
    for word in words.matches(long-word) {
      // No letter is wider than it is high, so most words need no measuring.
      if word.text.len() * text.size > room.width and measure(word.text).width > room.width {
        [#words.slice(done, word.start)]
        for part in word.text.matches(word-part) { box(part.text) }
        done = word.end
      }
    }
    [#words.slice(done)]
  })
}

// Shrinks what would not fit on one line.
#let one-line(body) = layout(room => {
  let natural = measure(body).width
  if natural <= room.width { body } else {
    scale(room.width / natural * 100%, reflow: true, box(width: natural + 1pt, body))
  }
})
