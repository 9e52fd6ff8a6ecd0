/** @typedef {Node | string | false | null | undefined | 0} Child */

/**
 * Makes an element. Strings become text nodes, so nothing recorded is ever parsed as markup.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | boolean | undefined | ((event: any) => void)>} attributes
 * @param {...Child} children
 */
function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/** @type {(element: Element, ...children: Child[]) => void} */
function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills an element only if its data has changed, so that focus and selection survive a live update.
 * @type {(element: Element, data: unknown, draw: () => Child[]) => void}
 */
function redraw(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) === key) return;
  drawnFrom.set(element, key);
  fill(element, ...draw());
}

/** @param {Fact[]} facts */
function factList(facts) {
  const known = facts.filter(fact => fact.value);
  return h("dl", { class: "facts" }, ...known.flatMap(fact => [h("dt", {}, fact.name), h("dd", {}, fact.value)]));
}

/** @type {Record<string, string>} */
const marks = { verified: "✓", failed: "✗", inconclusive: "?", pending: "…", live: "●" };

/** @param {string} state */
function badge(state) {
  return h("span", { class: `badge ${state}` }, marks[state] && h("span", { "aria-hidden": "true" }, marks[state]), state);
}

/** @param {number} ms */
function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}
