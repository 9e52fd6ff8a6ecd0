/** @param {Section} section */
function sectionView(section) {
  const text = h("pre", { tabindex: "0" }, section.text);
  section.runs?.forEach((run, i) => text.append(i % 2 ? h("mark", {}, run) : run));
  return h("div", { class: "part" },
    h("h3", {}, section.title),
    section.fields && factList(section.fields),
    section.image && h("img", { src: section.image, alt: "A screenshot of the agent's tab" }),
    (section.text || section.runs) && text,
    section.note && h("p", { class: "quiet" }, section.note));
}

/** @type {(sections: Section[] | undefined) => Child[]} */
function sectionViews(sections) {
  if (!sections?.length) return [h("p", { class: "quiet" }, "Nothing more about this record is at hand.")];
  const [before, after] = sections.filter(section => section.runs);
  return sections.filter(section => section !== after).map(section =>
    section === before ? h("div", { class: "compare" }, sectionView(before), sectionView(after)) : sectionView(section));
}
