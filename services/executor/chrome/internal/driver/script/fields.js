// Putting values into fields. The events that a page sees are Chrome's own: these functions only prepare for the host's keys.

import { isEditor, isEditorInput, roleOf, wordSet } from "./roles.js";
import { checkedState, holdsPassword, isReadOnly, listOptions, valueOf } from "./states.js";
import { describe } from "./target.js";
import { collapse, Problem } from "./text.js";
import { encloses, focusedElement, nearest } from "./tree.js";
import { steering } from "./watch.js";

const TYPED_INPUTS = wordSet("text search email url tel password number");
const FORMATS = new Map(
  Object.entries({
    date: "a date like 2030-12-31",
    time: "a time like 23:59",
    "datetime-local": "a date and time like 2030-12-31T23:59",
    month: "a month like 2030-12",
    week: "a week like 2030-W52",
    color: "a colour like #1f6f54",
    range: "a number",
    number: "a number",
  }),
);

/**
 * The field being changed, and what to do if the host's key leads to no event.
 * @type {{field: Element, before: string, fallBack?: () => void} | null}
 */
let editing = null;

/**
 * A label stands for its control, and a wrapper for the one field in it.
 * @param {Element} element
 * @param {string} selector
 */
export function fieldOf(element, selector) {
  if (element.matches(selector)) return element;
  const labelled = element.closest("label")?.control;
  if (labelled?.matches(selector)) return labelled;
  const inside = (element.shadowRoot ?? element).querySelectorAll(selector);
  return inside.length === 1 && (element.shadowRoot || element.hasAttribute("role")) ? inside[0] : element;
}

/** @param {Element} field */
function rawValue(field) {
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) return field.value;
  return valueOf(field, "textbox");
}

/**
 * Gives an element the keyboard, and makes sure that it has it.
 * @param {Element} element
 */
export function focusOn(element) {
  const editor = nearest(element, isEditor);
  const taker = /** @type {HTMLElement} */ (element.matches("input, textarea, select, button") ? element : (editor ?? element));
  taker.focus({ preventScroll: true });
  if (!encloses(taker, focusedElement())) throw new Problem(`${describe(element)} does not take the keyboard focus`, "passing");
}

/**
 * Says why a value cannot go into an element, if it cannot.
 * @param {Element} field
 * @param {string} value
 */
export function checkFillable(field, value) {
  const isInput = field instanceof HTMLInputElement && (TYPED_INPUTS.has(field.type) || FORMATS.has(field.type));
  if (
    !isInput &&
    !isEditorInput(field) &&
    !(field instanceof HTMLTextAreaElement) &&
    !(field instanceof HTMLElement && field.isContentEditable)
  ) {
    throw new Problem(`${describe(field)} is not a field that takes text: use select, check, upload or click`);
  }
  if (isReadOnly(field)) throw new Problem(`${describe(field)} is read-only`, "passing");
  if (!(field instanceof HTMLInputElement) || !FORMATS.has(field.type)) return;
  const trial = document.createElement("input");
  trial.type = field.type === "range" ? "number" : field.type;
  trial.value = value;
  const valid = field.type === "color" ? trial.value === value.toLowerCase() : trial.value !== "" || (!value && field.type !== "range");
  if (!valid) throw new Problem(`${describe(field)} takes ${FORMATS.get(field.type)}`);
}

/**
 * Prepares a field for a new value. It returns the keys that the host must press, and whether to insert the text then.
 * @param {Element} field
 * @param {string} value
 */
export function prepareFill(field, value) {
  focusOn(field);
  editing = { field, before: rawValue(field) };
  if (field instanceof HTMLInputElement && !TYPED_INPUTS.has(field.type)) return { keys: steerInput(field, value), insert: false };
  /** @type {string[]} */
  const keys = [];
  // An editor may keep only a part of its text in the page.
  if (isEditor(field) || isEditorInput(field)) keys.push("ControlOrMeta+a");
  else if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) field.select();
  else getSelection()?.selectAllChildren(field);
  return { keys: value ? keys : [...keys, "Backspace"], insert: value !== "" };
}

/**
 * No text can be inserted into a date, a slider or a list, and the keys that would reach a value depend on the locale.
 * So any key that changes the widget is pressed, and when Chrome fires its input event, the wanted value is put in
 * before the page's listeners run.
 * @param {Element} field
 * @param {() => void} apply
 */
function steerTo(field, apply) {
  const state = /** @type {NonNullable<typeof editing>} */ (editing);
  state.fallBack = () => {
    apply();
    field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
    field.dispatchEvent(new Event("change", { bubbles: true }));
  };
  steering.listener = (event) => {
    if (!event.isTrusted) return;
    if (event.type !== "input") return event.stopImmediatePropagation();
    apply();
    state.fallBack = undefined;
  };
}

/**
 * @param {HTMLInputElement} input
 * @param {string} value
 */
function steerInput(input, value) {
  if (input.value === value) return [];
  steerTo(input, () => (input.value = value));
  if (input.type === "color") return []; // Only its picker changes it.
  if (input.type === "range") return [Number(value) > input.valueAsNumber ? "End" : "Home"];
  if (!value) return ["Backspace"];
  input.value ||= value; // A date that is only partly filled in fires nothing.
  return ["ArrowUp"];
}

/**
 * The options that values name, each by its value or else by its label.
 * @param {Element} select
 * @param {string[]} values
 */
export function optionsFor(select, values) {
  if (!(select instanceof HTMLSelectElement))
    throw new Problem(`${describe(select)} is not a list of options: click it, then the option`);
  if (values.length !== 1 && !select.multiple) throw new Problem(`${describe(select)} takes exactly one option`);
  return values.map((value) => {
    const all = [...select.options];
    const option = all.find((one) => one.value === value) ?? all.find((one) => collapse(one.label) === collapse(value));
    if (!option) throw new Problem(`${describe(select)} has no such option. It has ${listOptions(select, false)}`, "passing");
    if (option.matches(":disabled")) throw new Problem(`that option of ${describe(select)} is disabled`, "passing");
    return option;
  });
}

/**
 * Prepares a list for a new choice, and returns the keys that the host must press.
 * @param {HTMLSelectElement} select
 * @param {HTMLOptionElement[]} chosen
 */
export function prepareSelect(select, chosen) {
  focusOn(select);
  editing = { field: select, before: "" };
  const all = [...select.options];
  if (all.every((option) => option.selected === chosen.includes(option))) return [];
  steerTo(select, () => {
    if (select.multiple) for (const option of all) option.selected = chosen.includes(option);
    else chosen[0].selected = true;
  });
  // On a Mac these keys would open the menu.
  if (navigator.platform.startsWith("Mac")) return [];
  return [all.find((option) => !option.matches(":disabled") && !option.hidden)?.selected ? "End" : "Home"];
}

/** Notes the field that keys are about to go to. */
export function prepareTyping() {
  const field = focusedElement();
  editing = field && { field, before: rawValue(field) };
  return field;
}

/** Ends the steering of a widget, so that the page's own reaction can follow. */
export function finishKeys() {
  steering.listener = null;
  const fallBack = editing?.fallBack;
  if (editing) editing.fallBack = undefined;
  fallBack?.();
}

/**
 * What the field holds now.
 * @param {string | undefined} wanted
 */
export function readBack(wanted) {
  if (!editing) return null;
  const { field, before } = editing;
  editing = null;
  const now = rawValue(field);
  const isText = field.matches("input, textarea");
  const same = (/** @type {string} */ text) => (isText ? now === text.replace(/\r\n?/g, "\n") : collapse(now) === collapse(text));
  const role = roleOf(field);
  return {
    value: valueOf(field, role),
    secret: holdsPassword(field),
    length: now.length,
    exact: wanted === undefined || same(wanted),
    unchanged: now === before,
    gone: !field.isConnected,
    opaque: isEditorInput(field),
    takesText: isText || isEditor(field) || isEditorInput(field),
    chosen: field instanceof HTMLSelectElement ? [...field.selectedOptions].map((option) => option.index) : undefined,
  };
}

/**
 * Whether a control is ticked.
 * @param {Element} control
 */
export function tickOf(control) {
  const role = roleOf(control);
  const pressed = control.getAttribute("aria-pressed");
  const state = checkedState(control, role) ?? (pressed === null ? undefined : pressed === "true");
  if (state === undefined) throw new Problem(`${describe(control)} is not a checkbox, radio button or switch`);
  return { state: String(state), radio: role.endsWith("radio") };
}
