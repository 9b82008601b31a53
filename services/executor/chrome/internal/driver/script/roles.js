// Roles, as HTML-AAM maps them and Chrome computes them.

import { nearest, parentOf } from "./tree.js";

/** @param {string} list */
export const wordSet = (list) => new Set(list.trim().split(/\s+/));

/** Controls that are named by what they contain. */
export const NAMED_BY_CONTENT = wordSet("button link checkbox radio switch tab option menuitem menuitemcheckbox menuitemradio treeitem");
/** Controls that hold a value. */
export const FIELDS = wordSet("textbox searchbox combobox spinbutton slider scrollbar");
/** Roles that give the outline its shape. */
export const CONTAINERS = wordSet(`
  alert alertdialog application article banner complementary contentinfo dialog figure form grid group heading listbox listitem log
  main menu menubar navigation radiogroup region row search status table tablist tabpanel toolbar tooltip tree treegrid`);
export const CELLS = wordSet("cell gridcell columnheader rowheader");
const OTHER_ROLES = wordSet("img progressbar meter separator list rowgroup generic paragraph note document");

const ROLE_OF_TAG = new Map(
  Object.entries({
    article: "article",
    aside: "complementary",
    button: "button",
    canvas: "canvas",
    dialog: "dialog",
    fieldset: "group",
    figure: "figure",
    form: "form",
    frame: "iframe",
    h1: "heading",
    h2: "heading",
    h3: "heading",
    h4: "heading",
    h5: "heading",
    h6: "heading",
    iframe: "iframe",
    li: "listitem",
    main: "main",
    meter: "meter",
    nav: "navigation",
    optgroup: "group",
    option: "option",
    output: "status",
    progress: "progressbar",
    search: "search",
    table: "table",
    td: "cell",
    textarea: "textbox",
    th: "columnheader",
    tr: "row",
    audio: "audio",
    video: "video",
  }),
);

const ROLE_OF_INPUT = new Map(
  Object.entries({
    button: "button",
    checkbox: "checkbox",
    file: "button",
    image: "button",
    number: "spinbutton",
    radio: "radio",
    range: "slider",
    reset: "button",
    search: "searchbox",
    submit: "button",
  }),
);

/** @param {string} role */
export const isControl = (role) => NAMED_BY_CONTENT.has(role) || FIELDS.has(role);

/** @param {Element} heading */
export const levelOf = (heading) => Number(heading.getAttribute("aria-level") ?? heading.localName[1]) || 2;

/**
 * Whether an element is the outermost of an editable region.
 * @param {Element} element
 */
export function isEditor(element) {
  if (!(element instanceof HTMLElement) || !element.isContentEditable) return false;
  return element === document.body || element.parentElement?.isContentEditable !== true;
}

/**
 * Whether an element is the speck through which a code editor takes keys, while it draws its text elsewhere.
 * @param {Element} element
 */
export function isEditorInput(element) {
  if (!(element instanceof HTMLTextAreaElement)) return Boolean(Reflect.get(element, "editContext"));
  const sizes = [element.offsetWidth, element.offsetHeight, element.parentElement?.offsetWidth ?? 0];
  return sizes.some((size) => size > 0 && size <= 3);
}

/**
 * An element's role, or "" if it has none that matters.
 * @param {Element} element
 * @param {string[]} [attributes] The names of its attributes, if the caller has them.
 * @returns {string}
 */
export function roleOf(element, attributes = element.getAttributeNames()) {
  const declared = attributes.includes("role") ? element.getAttribute("role") : null;
  if (declared === null) return nativeRole(element, attributes);
  for (const word of declared.toLowerCase().split(/\s+/)) {
    if (word === "none" || word === "presentation")
      return isControl(nativeRole(element, attributes)) ? nativeRole(element, attributes) : "";
    if (word === "image") return "img";
    if (/^doc-(backlink|biblioref|glossref|noteref)$/.test(word)) return "link";
    if (isControl(word) || CONTAINERS.has(word) || CELLS.has(word) || OTHER_ROLES.has(word)) return word;
  }
  return nativeRole(element, attributes);
}

/**
 * @param {Element} element
 * @param {string[]} attributes
 */
function nativeRole(element, attributes) {
  const tag = element.localName;
  switch (tag) {
    case "a":
    case "area":
      return attributes.includes("href") || attributes.includes("xlink:href") ? "link" : "";
    case "input":
      return inputRole(/** @type {HTMLInputElement} */ (element));
    case "select": {
      const select = /** @type {HTMLSelectElement} */ (element);
      return select.size > 1 || (select.multiple && select.size !== 1) ? "listbox" : "combobox";
    }
    case "img":
      return element.getAttribute("alt") === "" && !element.hasAttribute("title") ? "" : "img";
    case "svg":
      return element.hasAttribute("aria-label") || element.querySelector(":scope > title") ? "img" : "";
    case "summary":
      return element.parentElement?.localName === "details" ? "button" : "";
    case "section":
      return element.hasAttribute("aria-label") || element.hasAttribute("aria-labelledby") ? "region" : "";
    case "header":
    case "footer":
      if (nearest(parentOf(element), (outer) => outer.matches("article, aside, main, nav, section"))) return "";
      return tag === "header" ? "banner" : "contentinfo";
    default:
      if ((tag === "body" || attributes.includes("contenteditable")) && isEditor(element)) return "textbox";
      return ROLE_OF_TAG.get(tag) ?? "";
  }
}

/** @param {HTMLInputElement} input */
function inputRole(input) {
  if (input.list && /^(text|search|email|tel|url|number)$/.test(input.type)) return "combobox";
  if (input.type === "checkbox" && input.hasAttribute("switch")) return "switch";
  return ROLE_OF_INPUT.get(input.type) ?? "textbox";
}
