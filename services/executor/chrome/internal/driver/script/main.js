// What the host can call. Each function takes one JSON argument and answers {value} or {problem, kind}, with the number of refs so far.

import { listeners } from "./clickable.js";
import { checkFillable, fieldOf, finishKeys, focusOn, optionsFor, prepareFill, prepareSelect } from "./fields.js";
import { prepareTyping, readBack, tickOf } from "./fields.js";
import { adoptFrame, frameIds, placeOf } from "./frames.js";
import { Markdown } from "./markdown.js";
import { forgetNames } from "./names.js";
import { Outline } from "./outline.js";
import { forgetRows, refCount, refOf } from "./refs.js";
import { roleOf } from "./roles.js";
import { selectText } from "./selection.js";
import { intersection, isShown, viewportBox } from "./sight.js";
import { holdsPassword, isDisabled, isReadOnly } from "./states.js";
import { aimAt, describe, leaveFrame, matchesOf, resolve } from "./target.js";
import { collapse, Problem, quote, shorten } from "./text.js";
import { forgetTraits } from "./traits.js";
import { adoptClosedRoot, countClosedRoots, elementAt, encloses, focusedElement, queryDeep, shadowOf } from "./tree.js";
import { beyondView, drawMarks, restingPlace, scrollerOf } from "./view.js";
import { beginAction, endAction, expectPress, finishTransitions, install, nextFrame, nextTask } from "./watch.js";

/** @typedef {import("./target.js").Target} Target */
/** @typedef {import("./target.js").Point} Point */
/** @typedef {Target & Parameters<typeof aimAt>[1]} Aim */

/**
 * @typedef {object} Reading
 * @property {"outline" | "markdown" | "plain"} format
 * @property {boolean} [inView]
 * @property {import("./sight.js").Box} [window] The part of this frame that is in view.
 * @property {boolean} [urls]
 * @property {string} [sought]
 * @property {boolean} [calm] Let transitions end first.
 */

const TEXT_FIELDS = "input:not([type=hidden]), textarea, [contenteditable]:not([contenteditable=false])";
const TICK_BOXES = "input[type=checkbox], input[type=radio], [aria-checked], [aria-pressed]";

/** The element of the action in progress, for its later steps. @type {Element | null} */
let subject = null;

/** @param {Target} target */
const isNamed = (target) => target.ref !== undefined || Boolean(target.selector);

/** @type {(x: number, y: number) => boolean} */
const isEditableAt = (x, y) => Boolean(elementAt(x, y)?.closest(":read-write"));

/**
 * Checks that an element can be acted on, and begins the action.
 * @param {Element} element
 * @param {Aim & {press?: boolean}} aim
 */
async function approach(element, aim) {
  const { x, y, surface } = await aimAt(element, aim);
  beginAction((subject = element));
  if (aim.press) expectPress(surface);
  return {
    x,
    y,
    element: describe(element),
    editable: isEditableAt(x, y),
    hadFocus: document.hasFocus() && !frameIds.has(focusedElement() ?? element),
  };
}

const calls = {
  /** @param {Target & Reading} request */
  async read(request) {
    if (request.calm) await finishTransitions(500);
    const root = isNamed(request) ? resolve(request) : document.documentElement;
    const window = request.inView ? intersection(request.window ?? viewportBox(), viewportBox()) : null;
    const writer = request.format === "outline" ? new Outline(request) : new Markdown({ ...request, plain: request.format === "plain" });
    const isPDF = document.contentType === "application/pdf";
    const text = isPDF ? "[This is a PDF: download it, or take a screenshot.]" : root ? writer.of(root, window) : "";
    return {
      text,
      frames: writer.frames,
      heading: `${quote(shorten(collapse(document.title), 150))} ${quote(shorten(location.href, 300))}`,
      beyond: root && window && self === top ? beyondView() : "",
      closedRoots: countClosedRoots(),
    };
  },

  /** @param {Target} target */
  html(target) {
    const root = isNamed(target) ? resolve(target) : document.documentElement;
    // A copy in a document without a window loads nothing and runs nothing.
    const copy = document.implementation.createHTMLDocument().importNode(root, true);
    const inputsOf = (/** @type {Element} */ tree) => [tree, ...tree.querySelectorAll("input")];
    const copies = inputsOf(copy);
    inputsOf(root).forEach((input, i) => holdsPassword(input) && copies[i].removeAttribute("value"));
    const shadow = shadowOf(root);
    const hasPassword = shadow && [...shadow.querySelectorAll("input")].some(holdsPassword);
    if (shadow && !hasPassword)
      return copy.outerHTML.replace(">", () => `><template shadowrootmode="${shadow.mode}">${shadow.innerHTML}</template>`);
    return copy.outerHTML;
  },

  closedRoots: countClosedRoots,

  /**
   * Puts a listener on every native control, or takes it off, so that the host can tell them among the nodes that Chrome lists.
   * @param {{on?: boolean}} request
   */
  tagControls({ on }) {
    const change = on ? EventTarget.prototype.addEventListener : EventTarget.prototype.removeEventListener;
    for (const control of document.querySelectorAll("a[href], button, input, select, textarea")) change.call(control, "ahcp", nextTask);
  },

  revealsPassword: () => queryDeep("input:not([type=password])").some((input) => holdsPassword(input) && input.checkVisibility()),

  /** @param {{selector: string}} request */
  countShown: ({ selector }) => matchesOf(selector).filter(isShown).length,

  /** @param {Target} target */
  locate(target) {
    return { frame: frameIds.get(resolve(target)) };
  },

  /** @param {Aim & {press?: boolean}} aim */
  aim: (aim) => approach(resolve(aim), aim),

  /** @param {Point} point */
  aimAtPoint({ x, y }) {
    const hit = elementAt(x, y);
    if (!hit) throw new Problem(`the point ${x}, ${y} is outside the viewport of ${innerWidth} by ${innerHeight}`);
    beginAction((subject = hit));
    const found = { element: describe(hit), editable: isEditableAt(x, y), ref: refOf(hit), frame: frameIds.get(hit) };
    if (!found.frame) return found;
    const place = placeOf(hit);
    return { ...found, x: (x - place.x) / place.scaleX, y: (y - place.y) / place.scaleY };
  },

  /** @param {Parameters<typeof leaveFrame>[0] & {press?: boolean}} inner */
  async leaveFrame(inner) {
    const point = await leaveFrame(inner);
    if (inner.press) expectPress(null);
    return point;
  },

  /** @param {Aim & {value: string}} aim */
  async aimToFill(aim) {
    const field = fieldOf(resolve(aim), TEXT_FIELDS);
    checkFillable(field, aim.value);
    const aimed = await approach(field, aim);
    return { ...aimed, ...prepareFill(field, aim.value), password: field.matches("input[type=password]") };
  },

  /** @param {Aim & {values: string[]}} aim */
  async aimToSelect(aim) {
    const select = fieldOf(resolve(aim), "select");
    const chosen = optionsFor(select, aim.values);
    const aimed = await approach(select, aim);
    const keys = prepareSelect(/** @type {HTMLSelectElement} */ (select), chosen);
    return { ...aimed, keys, chosen: [...new Set(chosen.map((option) => option.index))].sort((a, b) => a - b) };
  },

  /** @param {Aim & {checked: boolean}} aim */
  async aimToCheck(aim) {
    const control = fieldOf(resolve(aim), TICK_BOXES);
    const { state, radio } = tickOf(control);
    if (state === String(aim.checked)) return { element: describe(control), done: true };
    if (radio && !aim.checked) throw new Problem(`${describe(control)} cannot be unticked: tick another of its group`);
    return { ...(await approach(control, aim)), mixed: state === "mixed" };
  },

  tick: () => (subject?.isConnected ? tickOf(subject).state : "gone"),

  /** @param {Aim & {typing?: boolean}} aim */
  async aimToFocus(aim) {
    const element = aim.typing ? fieldOf(resolve(aim), TEXT_FIELDS) : resolve(aim);
    if (aim.typing && isReadOnly(element)) throw new Problem(`${describe(element)} is read-only`, "passing");
    const aimed = await approach(element, aim);
    const hadFocus = encloses(element, focusedElement());
    focusOn(element);
    return {
      ...aimed,
      password: holdsPassword(prepareTyping() ?? element),
      keys: aim.typing && !hadFocus && element.matches(TEXT_FIELDS) ? ["ControlOrMeta+End"] : [],
    };
  },

  /** Begins an action on whatever has the keyboard. If that is a frame, the host asks again there. */
  focus() {
    const field = prepareTyping();
    beginAction((subject = field));
    const isPage = !field || (field === document.body && roleOf(field) !== "textbox");
    return {
      element: isPage ? "the page" : describe(field),
      password: Boolean(field && holdsPassword(field)),
      frame: field ? frameIds.get(field) : undefined,
    };
  },

  /** @param {Aim & {text: string}} aim */
  async aimToSelectText(aim) {
    const element = resolve(aim);
    return { ...(await approach(element, aim)), selected: selectText(element, aim.text) };
  },

  /**
   * Finds the file input that a target stands for. Anything else has to be clicked.
   * @param {Target} target
   */
  fileInput(target) {
    const input = fieldOf(resolve(target), "input[type=file]");
    if (!(input instanceof HTMLInputElement) || input.type !== "file") return { element: describe(input) };
    if (isDisabled(input)) throw new Problem(`${describe(input)} is disabled`, "passing");
    beginAction((subject = input));
    return { element: describe(input), isInput: true, multiple: input.multiple };
  },

  /** @param {Target} target */
  kindOf(target) {
    const field = fieldOf(resolve(target), `${TEXT_FIELDS}, select, ${TICK_BOXES}`);
    if (field instanceof HTMLSelectElement) return "select";
    return field.matches(TICK_BOXES) ? "check" : "fill";
  },

  /** @param {{ofSubject: boolean, sideways: boolean}} request */
  scroller({ ofSubject, sideways }) {
    const box = scrollerOf(ofSubject ? subject : null, sideways);
    beginAction((subject = box));
    return { width: box.clientWidth, height: box.clientHeight };
  },

  /** @param {Point} delta */
  scrollBy: ({ x, y }) => subject?.scrollBy({ left: x, top: y, behavior: "instant" }),

  restingPlace: () => restingPlace(subject ?? document.documentElement),

  /** The size of the action's element. */
  size() {
    const { width, height } = /** @type {Element} */ (subject).getBoundingClientRect();
    return { x: width, y: height };
  },

  /** @param {{labels?: string[]}} request */
  mark: ({ labels }) => drawMarks(labels),

  /** @param {{wanted?: string, readBack?: boolean}} request */
  async end(request) {
    finishKeys();
    const { rejected, ...report } = await endAction();
    // Chrome focuses the field and shows a bubble, which is no part of the page.
    const field = /** @type {HTMLInputElement | null} */ (focusedElement());
    const invalid = field && field === rejected ? `${describe(field)}: ${quote(shorten(field.validationMessage, 200))}` : "";
    return { ...report, invalid, field: request.readBack ? readBack(request.wanted) : null };
  },

  /** Waits until what has changed is on the screen, from which Chrome works out the frame that input goes to. */
  async painted() {
    await nextFrame();
    await nextFrame();
  },
};

/**
 * @param {keyof calls} name
 * @param {object} argument The protocol leaves out an empty one.
 */
async function call(name, argument = {}) {
  forgetRows();
  forgetTraits();
  forgetNames();
  try {
    return { value: await calls[name](/** @type {never} */ (argument)), refs: refCount() };
  } catch (error) {
    if (error instanceof RangeError) return { problem: "the page's elements are nested too deeply to be read", kind: "excessive" };
    if (!(error instanceof Problem)) throw error;
    return { problem: error.message, kind: error.kind, refs: refCount() };
  }
}

/**
 * Takes in what only the DevTools protocol can see.
 * @param {(number | string | null)[]} facts For each node: its listener flags, its frame's id, or null for a closed root.
 * @param {Node[]} nodes
 */
function adopt(facts, ...nodes) {
  nodes.forEach((node, i) => {
    const fact = facts[i];
    if (typeof fact === "number") listeners.set(node, fact);
    else if (typeof fact === "string" && node instanceof Element) adoptFrame(fact, node);
    else if (node instanceof ShadowRoot) adoptClosedRoot(node);
  });
}

// A new tab's first page can take over the window of the blank page before it, and then this runs there twice.
const entry = Object.getOwnPropertyDescriptor(globalThis, "ahcp")?.value ?? {
  call,
  adopt,
  install,
  yield: nextTask,
  subject: () => subject,
};
Object.defineProperty(globalThis, "ahcp", { value: entry, configurable: true });
entry.install();
