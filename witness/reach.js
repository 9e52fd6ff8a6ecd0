// These functions say whether an element is out of a person's sight, though it is displayed. They run with observe.js.

/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */

/**
 * Whether clip or clip-path leaves nothing of an element, as with text that is only for screen readers.
 * @param {CSSStyleDeclaration} style
 */
function isClippedAway(style) {
  const clipsAll = isOutOfFlow(style) && /^rect\((\d+px), \1, \1, \1\)$/.test(style.clip);
  return clipsAll || /^(inset\(([5-9]\d|100)%\)|inset\(.*\b100%|circle\(0(px|%)[ )])/.test(style.clipPath);
}

/** @param {CSSStyleDeclaration} style */
function isOutOfFlow(style) {
  return style.position === "absolute" || style.position === "fixed";
}

/**
 * Whether an element has been moved to where no scrolling reaches, as a toast or a drawer is until it slides in.
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function isParked(element, style) {
  const isTransformed = [style.transform, style.translate, style.scale].some(value => value !== "none");
  const isShifted = style.position !== "static" && (style.left !== "0px" || style.top !== "0px");
  const view = element.ownerDocument.defaultView;
  const isMoved = isTransformed || isShifted || isOutOfFlow(style);
  if (!isMoved || !view?.innerWidth) return false;
  const box = extentOf(element);
  const isFlat = box.right <= box.left || box.bottom <= box.top;
  if (isFlat) return isTransformed && /** @type {HTMLElement} */ (element).offsetHeight > 0;
  const screen = { left: 0, top: 0, right: view.innerWidth, bottom: view.innerHeight };

  for (let inner = /** @type {HTMLElement} */ (element); ;) {
    if (style.position === "fixed" && !inner.offsetParent) return isBeside(box, screen) || isAboveOrBelow(box, screen);
    const parent = inner.assignedSlot ?? inner.parentElement ?? /** @type {ShadowRoot | null} */ (inner.parentNode)?.host;
    const outer = /** @type {HTMLElement | null} */ (isOutOfFlow(style) ? inner.offsetParent : parent);
    if (!outer || outer.matches("html, body")) return isOffPage(box, view);
    style = getComputedStyle(outer);
    const frame = outer.getBoundingClientRect();
    const cutsSides = /hidden|clip/.test(style.overflowX), cutsEnds = /hidden|clip/.test(style.overflowY);
    if (cutsSides && isBeside(box, frame)) return true;
    if (cutsEnds && isAboveOrBelow(box, frame)) return true;
    if (/auto|scroll/.test(style.overflowX + style.overflowY)) return false;
    inner = outer;
  }
}

/**
 * Whether a box is before the start of a page that scrolls, or past a side at which the page is cut off.
 * @param {Box} box
 * @param {Window} view
 */
function isOffPage(box, view) {
  const { body, documentElement } = view.document;
  if (!body) return false;
  const styles = [documentElement, body].map(root => getComputedStyle(root));
  const [left, right] = [box.left, box.right].map(x => x + view.scrollX + body.scrollLeft);
  const [offLeft, offRight] = [right <= 0, left >= view.innerWidth];
  const [beforeStart, pastEnd] = styles[1].direction === "rtl" ? [offRight, offLeft] : [offLeft, offRight];
  const cutsSides = styles.some(style => /hidden|clip/.test(style.overflowX));
  const isAbove = box.bottom + view.scrollY + body.scrollTop <= 0;
  const isCutOff = pastEnd && cutsSides;
  return isAbove || beforeStart || isCutOff;
}

/**
 * The box around an element and what overflows it.
 * @param {Element} element
 * @returns {Box}
 */
function extentOf(element) {
  const own = element.getBoundingClientRect(), range = element.ownerDocument.createRange();
  if (own.width > 0 && own.height > 0) return own;
  range.selectNodeContents(element);
  return range.getBoundingClientRect();
}

/** @type {(box: Box, frame: Box) => boolean} */
function isBeside(box, frame) {
  return box.right <= frame.left || box.left >= frame.right;
}

/** @type {(box: Box, frame: Box) => boolean} */
function isAboveOrBelow(box, frame) {
  return box.bottom <= frame.top || box.top >= frame.bottom;
}
