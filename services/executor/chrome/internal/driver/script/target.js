// Finding the element that a command names, and a point at which a mouse would hit it.

import { guessName } from "./clickable.js";
import { ownerOf, placeOf } from "./frames.js";
import { placeOfArea } from "./imagemap.js";
import { labelsOf, nameOf } from "./names.js";
import { elementOf, refOf } from "./refs.js";
import { FIELDS, isControl, isEditorInput, roleOf } from "./roles.js";
import { intersection, isShown, viewportBox } from "./sight.js";
import { isDisabled } from "./states.js";
import { collapse, Problem, quote, shorten } from "./text.js";
import { elementAt, encloses, nearest, queryDeep } from "./tree.js";
import { isMoving } from "./watch.js";

/** @typedef {{ref?: number, selector?: string}} Target */
/** @typedef {{x: number, y: number}} Point */

/** Where in a box to try, as fractions of its size, from the middle outwards. */
const SPOTS = [0.5, 0.25, 0.75, 0.05, 0.95];
/** Each new attempt scrolls to another place, since a sticky bar may cover the last. @type {ScrollLogicalPosition[]} */
const ALIGNMENTS = ["center", "end", "start"];

/**
 * The elements that match a selector: those of the document, or if it has none, those of its shadow trees.
 * @param {string} selector
 */
export function matchesOf(selector) {
  try {
    const found = [...document.querySelectorAll(selector)];
    return found.length ? found : queryDeep(selector);
  } catch {
    throw new Problem(`/selector is not a valid CSS selector: ${quote(selector)}`, "invalid");
  }
}

/**
 * A selector has to mean one element. Hidden matches do not count against a visible one.
 * @param {Target} target
 */
export function resolve({ ref, selector = "" }) {
  if (ref !== undefined) return elementOf(ref);
  const all = matchesOf(selector);
  if (!all.length) throw new Problem(`no element matches ${quote(selector)}`, "absent");
  const shown = all.length > 1 ? all.values().filter(isShown).take(5).toArray() : all;
  if (shown.length > 1) {
    throw new Problem(`${all.length} elements match ${quote(selector)}: name one by its ref, such as ${shown.map(describe).join(", ")}`);
  }
  return shown[0] ?? all[0];
}

/**
 * An element as the outline would show it.
 * @param {Element} element
 */
export function describe(element) {
  const role = roleOf(element);
  const shownText = !FIELDS.has(role) && element instanceof HTMLElement ? collapse(element.innerText.slice(0, 200)) : "";
  const name = nameOf(element, isControl(role) && !FIELDS.has(role)) || shownText || guessName(element);
  const id = element.getAttribute("id") ?? "";
  const tag = /^[a-z][\w-]{0,40}$/.test(element.localName) ? element.localName : "element";
  const line = `${role || tag} ${quote(shorten(name, 60))} ${refOf(element)}`;
  return !role && id && id !== name ? `${line} id=${quote(shorten(id, 40))}` : line;
}

/**
 * Finds a point at which a click reaches an element, or says why there is none.
 * @param {Element} element
 * @param {object} options
 * @param {boolean} [options.enabled] The element must not be disabled.
 * @param {boolean} [options.anywhere] It need not be still or uncovered.
 * @param {Point} [options.offset] From the element's top left corner.
 * @param {number} [options.scroll] Above zero, scroll to the element first: the number of the attempt.
 * @returns {Promise<Point & {surface: Element}>}
 */
export async function aimAt(element, { enabled, anywhere, offset, scroll = 0 }) {
  const area = element instanceof HTMLAreaElement ? placeOfArea(element) : null;
  const face = isEditorInput(element) ? nearest(element, (outer) => outer.clientWidth > 20 && outer.clientHeight > 10) : area?.picture;
  const surfaces = [face ?? element, ...labelsOf(element)].filter((surface) => boxesOf(surface).length);
  if (!surfaces.length) throw new Problem(`${describe(element)} is not visible`, "passing");
  if (enabled && isDisabled(element)) throw new Problem(`${describe(element)} is disabled`, "passing");
  if (scroll) {
    const surface = surfaces.find(isShown) ?? surfaces[0];
    surface.scrollIntoView({ block: ALIGNMENTS[(scroll - 1) % ALIGNMENTS.length], inline: "center", behavior: "instant" });
  }
  if (!anywhere && (await isMoving(surfaces[0]))) throw new Problem(`${describe(element)} keeps moving`, "passing");

  /** @type {Element | null} */
  let cover = null;
  /** A point on a control inside the element, for when there is no other. @type {Point & {surface: Element} | null} */
  let onInnerControl = null;
  for (const surface of surfaces) {
    for (const point of pointsOn(surface, offset ?? area?.middle)) {
      const hit = elementAt(point.x, point.y);
      if (area && hit === element) return { ...point, surface: element };
      if (anywhere && (scroll || encloses(surface, hit))) return { ...point, surface };
      if (area || !encloses(surface, hit)) cover ??= hit;
      else if (offset || [surface, element].includes(nearestControl(hit, surface))) return { ...point, surface };
      else onInnerControl ??= { ...point, surface };
    }
  }
  if (onInnerControl) return onInnerControl;
  throw new Problem(`${describe(element)} ${obstacle(element, cover)}`, "passing");
}

/**
 * @param {Element | null} hit
 * @param {Element} limit
 */
const nearestControl = (hit, limit) => nearest(hit, (outer) => outer === limit || isControl(roleOf(outer))) ?? limit;

/**
 * @param {Element} element
 * @param {Element | null} cover
 */
function obstacle(element, cover) {
  const modal = document.querySelector("dialog:modal");
  if (modal && !encloses(modal, element)) return `is behind the modal ${describe(modal)}`;
  if (nearest(element, (outer) => outer.hasAttribute("inert"))) return "is inert";
  if (getComputedStyle(element).pointerEvents === "none") return "does not take the pointer (pointer-events: none)";
  if (!cover || encloses(cover, element)) return "cannot be scrolled into view";
  return `is covered by ${describe(cover)}`;
}

/**
 * An element's boxes: one for each line of a link that wraps. One without a size has those of its content.
 * @param {Element} element
 */
function boxesOf(element) {
  const style = getComputedStyle(element);
  if (style.visibility !== "visible" || (style.display !== "contents" && !element.checkVisibility())) return [];
  const hasSize = (/** @type {DOMRect} */ box) => box.width > 0 && box.height > 0;
  const own = [...element.getClientRects()].filter(hasSize);
  if (own.length) return own;
  if (element instanceof SVGGeometryElement) return [...element.getClientRects()];
  const content = new Range();
  content.selectNodeContents(element);
  return [...content.getClientRects()].filter(hasSize);
}

/**
 * The points of an element that are worth trying, within the viewport.
 * @param {Element} element
 * @param {Point} [offset]
 * @returns {Generator<Point>}
 */
function* pointsOn(element, offset) {
  if (offset) {
    const { left, top } = element.getBoundingClientRect();
    yield { x: left + offset.x, y: top + offset.y };
    return;
  }
  for (const box of boxesOf(element).slice(0, 10)) {
    const { left, top, right, bottom } = intersection(box, viewportBox());
    if (left > right) continue;
    for (const y of SPOTS) for (const x of SPOTS) yield { x: left + (right - left) * x, y: top + (bottom - top) * y };
  }
  if (!(element instanceof SVGGeometryElement)) return;
  // A line or a ring hardly touches its own box.
  for (const along of SPOTS) {
    const { x, y } = element.getPointAtLength(element.getTotalLength() * along);
    const onScreen = new DOMPoint(x, y).matrixTransform(element.getScreenCTM() ?? undefined);
    yield { x: onScreen.x, y: onScreen.y };
  }
}

/**
 * Carries a point of a frame into this document, where the frame in turn must be still and uncovered.
 * @param {Point & {frame: string, anywhere?: boolean}} inner
 */
export async function leaveFrame({ frame, x, y, anywhere }) {
  const owner = ownerOf(frame);
  if (!anywhere && (await isMoving(owner))) throw new Problem(`the ${describe(owner)} keeps moving`, "passing");
  const place = placeOf(owner);
  const point = { x: place.x + x * place.scaleX, y: place.y + y * place.scaleY };
  const hit = elementAt(point.x, point.y);
  if (hit !== owner && !anywhere) throw new Problem(`the element's ${describe(owner)} ${obstacle(owner, hit)}`, "passing");
  return point;
}
