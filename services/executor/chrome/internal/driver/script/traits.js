// The few computed styles that reading depends on. Asking for them is most of what a read costs.

/** From this many elements on in one call, those that are written alike and sit alike share their traits. */
const LARGE_PAGE = 3000;
/** Attributes that a style sheet hardly ever tells elements apart by. */
const NEUTRAL_ATTRIBUTES = new Set(["class", "href", "title", "type", "colspan", "rowspan", "headers", "scope"]);

let looked = 0;

/** Must be called whenever the page may have changed. */
export function forgetTraits() {
  looked = 0;
}

export class Traits {
  /** The shared traits of children, by how they are written. @type {Map<string, Traits> | undefined} */
  #children;
  /** @type {string | undefined} */
  #cursor;
  /** @type {boolean | undefined} */
  #legible;
  /** @type {boolean | undefined} */
  #preformatted;

  /** @param {Element} element */
  constructor(element) {
    this.style = getComputedStyle(element);
    this.display = this.style.display;
    /** Whether an element with these traits is simply where its parent is, and shows all that it holds. */
    this.ordinary = false;
  }

  get cursor() {
    return (this.#cursor ??= this.style.cursor);
  }

  get preformatted() {
    return (this.#preformatted ??= this.style.whiteSpaceCollapse !== "collapse");
  }

  /** Whether the style lets text be seen. */
  get legible() {
    return (this.#legible ??= isLegible(this.style, this.display));
  }

  /** Whether content continues the line that the element is in. */
  get flowsInline() {
    return this.display === "inline" || this.display === "contents" || this.display === "ruby";
  }

  /**
   * The traits of a child. Only ordinary ones are ever shared, so sharing cannot hide anything; and whether the child
   * is displayed, visible and opaque is still asked of each.
   * @param {Element} child
   * @param {string[]} attributes The names of its attributes.
   */
  of(child, attributes) {
    if (++looked < LARGE_PAGE || !attributes.every((name) => NEUTRAL_ATTRIBUTES.has(name))) return new Traits(child);
    const tag = child.localName;
    const column = tag === "td" ? /** @type {HTMLTableCellElement} */ (child).cellIndex : "";
    const key = attributes.length ? `${tag}${column} ${attributes} ${child.getAttribute("class")}` : tag + column;
    let traits = this.#children?.get(key);
    if (traits) return traits;
    traits = new Traits(child);
    if (isOrdinary(traits)) {
      traits.ordinary = true;
      (this.#children ??= new Map()).set(key, traits);
    }
    return traits;
  }
}

/**
 * @param {CSSStyleDeclaration} style
 * @param {string} display
 */
function isLegible(style, display) {
  const color = style.color;
  if (style.fontSize === "0px" || (color.startsWith("rgba") && color.endsWith(", 0)") && style.backgroundClip !== "text")) return false;
  return display === "inline" || (style.contentVisibility !== "hidden" && !(parseFloat(style.textIndent) < -500));
}

/** @param {Traits} traits */
function isOrdinary({ style, display, legible }) {
  if (!legible || display === "none" || display === "contents" || style.position !== "static") return false;
  if (display === "inline") return true;
  return (
    style.overflow === "visible" && style.transform === "none" && style.clipPath === "none" && !(parseFloat(style.marginLeft) < -500)
  );
}
