// The states and values of controls.

import { FIELDS, isEditorInput, wordSet } from "./roles.js";
import { collapse, quote, shorten } from "./text.js";
import { nearest } from "./tree.js";

const LONGEST_VALUE = 500;
const MOST_OPTIONS = 25;
const CHECKABLE = wordSet("checkbox radio switch menuitemcheckbox menuitemradio");
const PLAIN_TYPES = wordSet("text search checkbox radio submit button reset image number range password");

/** Fields that have been password fields: pressing "show password" must not put one into a result. @type {WeakSet<Node>} */
export const passwordFields = new WeakSet();

/** @param {Element} element */
export function holdsPassword(element) {
  if (!(element instanceof HTMLInputElement)) return false;
  const masked = () => /disc|circle|square/.test(getComputedStyle(element).getPropertyValue("-webkit-text-security"));
  if (element.type === "password" || element.autocomplete.includes("-password") || masked()) passwordFields.add(element);
  return passwordFields.has(element);
}

/**
 * What a field holds. It is never a password.
 * @param {Element} element
 * @param {string} role
 */
export function valueOf(element, role) {
  if (holdsPassword(element)) return "";
  if (isEditorInput(element)) return "";
  if (element instanceof HTMLSelectElement) return [...element.selectedOptions].map((option) => option.label).join(", ");
  if (element instanceof HTMLInputElement && element.files) return [...element.files].map((file) => file.name).join(", ");
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) return FIELDS.has(role) ? element.value : "";
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement) return String(element.value);
  const stated = element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow");
  if (stated !== null) return stated;
  const text = FIELDS.has(role) && element instanceof HTMLElement ? element.innerText.trim() : "";
  return role === "combobox" ? text.split("\n", 1)[0] : text; // Its list may be inside it.
}

/**
 * Whether a control is ticked, or undefined if it is not the kind that can be.
 * @param {Element} element
 * @param {string} role
 * @returns {boolean | "mixed" | undefined}
 */
export function checkedState(element, role) {
  if (element instanceof HTMLInputElement && /^(checkbox|radio)$/.test(element.type)) {
    return element.indeterminate && element.type === "checkbox" ? "mixed" : element.checked;
  }
  const stated = element.getAttribute("aria-checked");
  if (stated === null && !CHECKABLE.has(role)) return undefined;
  return stated === "mixed" ? "mixed" : stated === "true";
}

/** @param {Element} element */
export function isDisabled(element) {
  const disabled = "button:disabled, input:disabled, select:disabled, textarea:disabled, option:disabled, [aria-disabled=true]";
  return nearest(element, (outer) => outer.matches(disabled)) !== null;
}

/** @param {Element} element */
export function isReadOnly(element) {
  return element.matches("input[readonly], textarea[readonly], [aria-readonly=true]");
}

/**
 * The part of a control's line that follows its ref: states in brackets, then its value.
 * @param {Element} element
 * @param {string} role
 * @param {boolean} inFull Whether to give a long value and a long list of options whole.
 */
export function statesOf(element, role, inFull) {
  const checked = checkedState(element, role);
  const expanded = element.localName === "summary" ? String(element.matches("[open] > *")) : element.getAttribute("aria-expanded");
  const states = [
    checked !== undefined && (checked === "mixed" ? checked : checked ? "checked" : "unchecked"),
    expanded === "true" ? "expanded" : expanded === "false" && "collapsed",
    element.matches("option:checked, [aria-selected=true]") && "selected",
    element.getAttribute("aria-pressed") === "true" && "pressed",
    (element.getAttribute("aria-current") ?? "false") !== "false" && "current",
    element.matches(":disabled, [aria-disabled=true]") && "disabled",
  ];
  if (role === "link" || (role === "button" && !(element instanceof HTMLInputElement))) return bracket(states);
  states.push(
    isReadOnly(element) && "read-only",
    element.matches(":required, [aria-required=true]") && "required",
    element.matches(":user-invalid, [aria-invalid=true]") && "invalid",
    element.matches("[multiple]") && "multiple",
  );
  if (element instanceof HTMLInputElement) states.push(...inputStates(element));
  const value = valueOf(element, role);
  const shown = value && ` value=${quote(inFull ? value : shorten(value, LONGEST_VALUE))}`;
  return bracket(states) + shown + (element instanceof HTMLSelectElement ? ` options=${listOptions(element, inFull)}` : "");
}

/** @param {HTMLInputElement} input */
function inputStates(input) {
  if (holdsPassword(input)) return ["password", input.value ? "filled" : "empty"];
  if (input.type === "range") return [`${Number(input.min || 0)} to ${Number(input.max || 100)}`];
  return PLAIN_TYPES.has(input.type) ? [] : [input.type];
}

/** @param {(string | false)[]} states */
function bracket(states) {
  const held = states.filter(Boolean);
  return held.length ? ` [${held.join(", ")}]` : "";
}

/**
 * @param {HTMLSelectElement} select
 * @param {boolean} inFull
 */
export function listOptions(select, inFull) {
  const options = [...select.options].filter((option) => !option.hidden);
  const listed = (inFull ? options : options.slice(0, MOST_OPTIONS)).map((option) => quote(shorten(collapse(option.label), 100)));
  if (listed.length < options.length) listed.push(`${options.length - listed.length} more: read this ref`);
  return `[${listed.join(", ")}]`;
}
