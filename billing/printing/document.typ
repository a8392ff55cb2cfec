// Lays out what wording.py says. All of it arrives as strings, which Typst prints and never reads as markup.
#let doc = json(bytes(sys.inputs.document))

#let (ink, muted, rule, accent, warn) = ("#15171f", "#5d6475", "#dcdfe7", "#4640c4", "#975a00").map(rgb)
#let caption(body) = text(size: 8pt, tracking: 0.06em, fill: muted, weight: "semibold", upper(body))
#let lines(all) = all.map(text).join(linebreak())

#set document(title: doc.title + " " + doc.number, author: doc.seller.name)
#set text(font: "Libertinus Serif", size: 10.5pt, fill: ink, lang: "en", number-type: "lining", ligatures: false)
#set par(leading: 0.55em)
// A word that is wider than a column may break anywhere, or it would run over its neighbour.
#let may-break(body, wider-than) = {
  show regex("[!-~\p{Latin}\p{Cyrillic}\p{Greek}]{8,}"): word => context {
    if measure(word).width > wider-than { word.text.clusters().map(box).join() } else { word }
  }
  body
}
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 20mm, bottom: 26mm),
  background: place(top, rect(width: 100%, height: 2.5mm, fill: accent)),
  footer: context {
    set text(size: 8.5pt, fill: muted)
    line(length: 100%, stroke: 0.5pt + rule)
    v(-4pt)
    let simulated = if doc.simulated != "" [Simulated · ]
    grid(
      columns: (1fr, auto),
      column-gutter: 8mm,
      may-break(doc.seller.name, 70mm),
      [#simulated#doc.title #doc.number · Page #counter(page).display("1 of 1", both: true)],
    )
  },
)

#grid(
  columns: (auto, 1fr),
  column-gutter: 12mm,
  align: (left + bottom, right + bottom),
  text(size: 27pt, weight: "semibold", doc.title),
  text(size: 14pt, weight: "semibold", fill: accent, may-break(doc.seller.name, 65mm)),
)

#if doc.simulated != "" {
  v(2mm)
  block(width: 100%, inset: 8pt, radius: 3pt, fill: warn.lighten(90%), text(fill: warn, strong(doc.simulated)))
}
#v(7mm)

#let party(it) = {
  caption(it.role)
  block(above: 8pt, may-break(lines((strong(it.name), ..it.lines)), 47mm))
}
#grid(
  columns: (1fr, 1fr, 61mm),
  column-gutter: 7mm,
  party(doc.seller),
  party(doc.buyer),
  {
    caption("Details")
    block(above: 8pt, grid(
      columns: (auto, 1fr),
      gutter: 0.55em,
      align: (left, right),
      ..doc.facts.map(((label, value)) => (text(fill: muted, label), may-break(value, 36mm))).flatten(),
    ))
  },
)

#v(8mm)
#text(size: 16pt, weight: "semibold", doc.headline)
#v(1mm)

#let described(it) = {
  may-break(it.description, 70mm)
  if it.late {
    h(7pt)
    box(outset: 2.5pt, radius: 2pt, fill: warn.lighten(88%), text(size: 7pt, fill: warn, weight: "bold")[LATE])
  }
  if it.details != () { block(above: 5pt, text(size: 9pt, fill: muted, lines(it.details))) }
}
#let figures(it) = if doc.hours != "" { (it.quantity, it.price, it.amount) } else { (it.amount,) }
#let heads = figures((quantity: doc.hours, price: "Unit price", amount: "Amount"))
#set text(number-width: "tabular")
#set table.cell(breakable: false)
#table(
  columns: (1fr, ..heads.map(_ => auto)),
  align: (x, _) => if x == 0 { left } else { right },
  inset: (x, _) => (left: if x == 0 { 0pt } else { 10mm }, right: 0pt, y: 7pt),
  stroke: (_, y) => (bottom: if y == 0 { 0.8pt + ink } else { 0.5pt + rule }),
  table.header(..("Description", ..heads).map(caption)),
  ..doc.lines.map(it => (described(it), ..figures(it))).flatten(),
)

#block(breakable: false, above: 6pt, grid(
  columns: (1fr, 76mm),
  column-gutter: 12mm,
  if doc.payment != () {
    v(6pt)
    block(width: 100%, inset: 10pt, radius: 3pt, fill: accent.lighten(95%), {
      caption("How to pay")
      block(above: 8pt, text(size: 10pt, may-break(lines(doc.payment), 74mm)))
    })
  },
  table(
    columns: (1fr, auto),
    align: (left, right),
    inset: (x: 0pt, y: 5.5pt),
    stroke: (_, y) => if y > 0 and doc.totals.at(y).strong { (top: 0.8pt + ink) },
    ..doc.totals.map(it => (may-break(it.label, 45mm), it.amount).map(if it.strong { strong } else { text })).flatten(),
  ),
))

#v(4mm)
#for note in doc.notes { block(below: 8pt, text(size: 9.5pt, may-break(note, 170mm))) }
