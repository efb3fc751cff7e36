// The report's pages: the cover, the brief, and any appendices with their contents. Its text arrives as JSON and is never evaluated.

#import "theme.typ": *
#import "blocks.typ": lay-out

#let report = json(bytes(sys.inputs.report))
#let logo = bytes(json(bytes(sys.inputs.logo)))

#set document(
  title: report.title + ": " + report.subject,
  author: (report.author, report.firm).filter(name => name != ""),
  date: datetime(..report.dated),
)
#set text(body-size, font: sys.inputs.font, fill: ink, lang: "en", hyphenate: false, ligatures: false, overhang: false)
#set par(leading: 0.62em, spacing: 9pt)
#set list(marker: text(fill: accent-ink, "•"), spacing: 7pt, body-indent: 7pt)
// Cancels the enlargement that headings get by default, so that the size around one is its size.
#show heading.where(level: 2): it => block(text(1em / 1.2, weight: 600, fit(it.body.text)))
#set page(paper: sys.inputs.paper, margin: margin)

#show unbroken: box

#for file in report.attachments { pdf.attach(file.name, bytes(file.text), mime-type: "text/plain") }

#page({
  block(height: 24mm, below: 0pt, if logo.len() > 0 {
    context {
      let natural = measure(image(logo, height: 16mm)).width
      image(logo, alt: "Logo", ..if natural > 65mm { (width: 65mm) } else { (height: 16mm) })
    }
  } else { pad(top: 5mm, text(14pt, weight: 600, fill: accent-ink, fit(report.firm))) })
  block(width: 100%, height: 105mm, above: 0pt, fill: accent-ink, outset: (x: margin.x), inset: (y: 16mm), {
    set text(fill: white)
    set align(bottom + left)
    let letters = report.subject.clusters().len()
    let size = if letters > 120 { 16pt } else if letters > 44 { 26pt } else { 40pt }
    block(below: 20pt, text(16pt, weight: 600, report.title))
    block(text(size, weight: 300, fit(report.subject)))
  })
  v(10mm)
  grid(
    columns: (32mm, 1fr),
    inset: (y: 8pt),
    stroke: (_, y) => if y > 0 { (top: hairline) },
    ..report.cover.map(item => (
      text(11pt, fill: muted, item.label),
      text(11pt, fit(item.value + if item.note != "" { ", " + item.note })),
    )).flatten(),
  )
  place(bottom, stack(spacing: 9pt, caption(report.confidentiality), caption(report.colophon)))
})

#set page(
  header: text(8pt, fill: muted, grid(
    columns: (auto, 1fr),
    column-gutter: 20pt,
    report.title,
    align(right, one-line((report.subject, report.server).dedup().join(" · "))),
  )),
  header-ascent: 9mm,
  footer: text(8pt, fill: muted, grid(
    columns: (1fr, auto),
    column-gutter: 20pt,
    one-line((report.firm, report.confidentiality).filter(part => part != "").join(" · ", default: "")),
    context [Page #counter(page).display() of #counter(page).final().first()],
  )),
  footer-descent: 9mm,
)

#let chapter-title(number, title, ..options) = block(
  sticky: true,
  above: 30pt,
  below: 14pt,
  {
    show heading: it => text(20pt, weight: 300, {
      if number != none { box(width: 24pt, text(weight: 600, fill: accent-ink, number)) }
      it.body
    })
    heading(level: 1, numbering: if number != none { (..) => number }, ..options, title)
  },
)

#let text-area() = (width: page.width - 2 * margin.x, height: page.height - margin.top - margin.bottom)

#let guide(items) = block(width: 100%, fill: wash, radius: 2pt, inset: 13pt, {
  set text(table-size)
  block(below: 11pt, text(body-size, weight: 600, "How to read this report"))
  grid(columns: (label-width, 1fr), row-gutter: 8pt, ..for item in items {
    let severity = severity-words.keys().find(key => severity-words.at(key) == item.label)
    (if severity == none { caption(strong-text(item.label)) } else { severity-tag(severity) }, item.lines.join(" "))
  })
})

#let chapter-body(chapter) = {
  chapter-title(chapter.number, chapter.title)
  for it in chapter.blocks { lay-out(it) }
}

// The height of a chapter in pages, when it is set at that scale.
#let height-of(body, scale) = measure(width: text-area().width / scale, body).height * scale / text-area().height

// Set smaller rather than run over.
#let on-one-page(body) = {
  let factor = (1, 0.98, 0.96, 0.94, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5).find(each => height-of(body, each) <= 1)
  let width = text-area().width / if factor == none { 0.5 } else { factor }
  if factor == none { factor = 0.49 / height-of(body, 0.5) }
  block(above: 30pt, breakable: false, scale(factor * 100%, reflow: true, block(width: width, body)))
}

// The brief. Its first chapter has one page. So has each of the others, unless one is too long and they may run on.
#context {
  let bodies = report.brief.map(chapter-body)
  let heights = bodies.map(body => height-of(body, float(sys.inputs.least-scale)))
  let apart = sys.inputs.mode == "squeezed" or heights.enumerate().all(((index, height)) => index == 0 or height <= 1)
  let fewest-pages = calc.ceil(heights.enumerate().map(((index, height)) => if index == 0 { calc.min(height, 1) } else { height }).sum(default: 0))
  if sys.inputs.mode == "measure" and (apart or fewest-pages > int(sys.inputs.brief-pages)) {
    // The heights already tell whether it fits, which saves laying it out.
    [#metadata((pages: fewest-pages, heights: heights)) <brief>]
  } else {
    for (index, body) in bodies.enumerate() {
      if apart or index == 0 { on-one-page(body) } else { body }
      if index == 0 and bodies.len() > 1 and heights.first() > 0.6 { pagebreak(weak: true) }
    }
    context [#metadata((pages: here().page() - 1, heights: heights)) <brief>]
  }
}

#if report.appendices.len() > 0 {
  pagebreak(weak: true)
  chapter-title(none, "Appendices", outlined: false, bookmarked: true)
  show outline.entry: entry => {
    let chapter = entry.level == 1
    block(above: if chapter { 12.5pt } else { 7pt }, below: 0pt, link(entry.element.location(), {
      set text(if chapter { 11pt } else { 9.5pt }, weight: if chapter { 600 } else { 400 })
      grid(
        columns: (24pt, 1fr, 22pt),
        align: (left, left, right + bottom),
        text(fill: accent-ink, entry.prefix()),
        if chapter or not entry.element.body.text.contains(regex("\\S{30}")) {
          entry.body() + h(5pt) + box(width: 1fr, line(length: 100%, stroke: hairline))
        } else { fit(entry.element.body.text) },
        entry.page(),
      )
    }))
  }
  outline(title: none, depth: 2, target: selector(heading).after(<brief>))
  block(context {
    // The guide gives way to a long list of contents.
    let room = page.height - margin.bottom - here().position().y - 20pt
    let (severities, terms) = (report.guide.items, report.glossary.items)
    let versions = (guide(severities + terms), guide(severities))
    let chosen = versions.find(each => measure(width: text-area().width, each).height <= room)
    if chosen != none { place(box(width: text-area().width, height: room + 20pt, align(bottom, chosen))) }
  })
  pagebreak()
  for chapter in report.appendices { chapter-body(chapter) }
}
