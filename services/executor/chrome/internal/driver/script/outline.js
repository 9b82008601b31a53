// The outline of a page: one line for each thing that can be read or acted on, indented by what it is in.
//
// Whatever the page wrote is in quotes. Whatever is outside quotes is ours.

import { affordanceOf, findHoverTriggers, gesturesOf, guessName, hasParts, listensForClicks, nearbyLabel } from "./clickable.js";
import { frameIds, windowInto } from "./frames.js";
import { areasOf } from "./imagemap.js";
import { labelsOf, nameOf } from "./names.js";
import { refOf } from "./refs.js";
import { CELLS, CONTAINERS, FIELDS, isEditor, levelOf, NAMED_BY_CONTENT, roleOf, wordSet } from "./roles.js";
import { isShown, look, showsText, surroundingsOf, textInView } from "./sight.js";
import { statesOf, valueOf } from "./states.js";
import { collapse, quote, shorten } from "./text.js";
import { eachChild, nearest, onlyText } from "./tree.js";

/** @typedef {import("./sight.js").Sight} Sight */
/** @typedef {import("./sight.js").Box} Box */

/**
 * What an element takes over from its ancestors.
 * @typedef {object} Context
 * @property {string} cursor
 * @property {boolean} delegated An ancestor listens for the clicks on its many parts.
 * @property {boolean} inControl
 */

const LONGEST_NAME = 200;
const LONGEST_JOINED_LINE = 400;
/** Containers whose content goes on their own line when it is short. */
const ONE_LINERS = wordSet("heading row listitem alert status tooltip clickable hoverable");
/** Containers that are worth a line only if they have a name. */
const ONLY_IF_NAMED = wordSet("group region figure");
const OPAQUE = wordSet("canvas audio video progressbar meter img");

/** The lines of one container, while they are being gathered. */
class Lines {
  /** @type {string[]} */
  lines = [];
  /** Text that flows on, and is not a line yet. */
  run = "";
  /** The element in which the run's sought words lie. @type {Element | null} */
  owner = null;
  preformatted = false;
  /** All the text so far, if there has been nothing but text. @type {string | null} */
  plain = "";
  /** Whether some line has lines under it. */
  nested = false;
}

export class Outline {
  /** The frames to read, each at the line "@frame N". @type {{id: string, window: Box | null}[]} */
  frames = [];
  #out = new Lines();
  #hoverTriggers = findHoverTriggers();
  /** Elements that have been written ahead of their place. @type {Set<Element>} */
  #written = new Set();
  /** @type {Element | null} */
  #root = null;
  #urls;
  #sought;

  /**
   * @param {object} options
   * @param {boolean} [options.urls] Give the address of each link.
   * @param {string} [options.sought] Lower-case words. Text that holds them gets a ref.
   */
  constructor({ urls, sought }) {
    this.#urls = urls;
    this.#sought = sought;
  }

  /**
   * @param {Element} root
   * @param {Box | null} window
   */
  of(root, window) {
    this.#root = root;
    // A modal dialog is all that can be used, and it often comes last, where a short read would cut it off.
    const modals = window ? [...root.querySelectorAll("dialog:modal, [aria-modal=true]")].reverse() : [];
    for (const element of [...modals, root]) {
      const outer = surroundingsOf(element, window);
      if (outer) this.#visit(element, outer, { cursor: "auto", delegated: false, inControl: false });
      this.#written.add(element);
    }
    this.#flush();
    return this.#out.lines.join("\n");
  }

  /**
   * @param {Element} element
   * @param {Sight} outer
   * @param {Context} context
   */
  #visit(element, outer, context) {
    if (element.localName === "br") return this.#out.preformatted ? void (this.#out.run += "\n") : this.#flush();
    const sight = this.#written.size && this.#written.has(element) ? null : look(element, outer);
    if (!sight) return;
    const role = roleOf(element, sight.attributes);
    if (sight.shown) {
      if (element instanceof HTMLLabelElement && this.#label(element, sight, context)) return;
      if (NAMED_BY_CONTENT.has(role)) return this.#control(sight, role, context);
      if (FIELDS.has(role) || element instanceof HTMLSelectElement) return this.#field(sight, role, context);
      if (role === "iframe" || frameIds.has(element)) return this.#frame(sight);
      const affordance = context.inControl ? "" : affordanceOf(sight, context, this.#hoverTriggers);
      if (OPAQUE.has(role) && !(role === "img" && element.firstElementChild && listensForClicks(element))) {
        return this.#opaque(element, role, affordance !== "", context);
      }
      if (CONTAINERS.has(role)) return this.#container(sight, role, affordance !== "", context);
      if (sight.scrolls) return this.#container(sight, "scrollable", true, context);
      if (affordance) return this.#clickable(sight, affordance, context);
    }
    this.#content(sight, context);
  }

  /**
   * Writes what is in an element, on lines of its own if the element is a block.
   * @param {Sight} sight
   * @param {Context} context
   */
  #content(sight, context) {
    if (sight.traits.flowsInline) return this.#children(sight, context);
    if (sight.traits.display.startsWith("inline")) {
      this.#out.run += " ";
      this.#children(sight, context);
      this.#out.run += " ";
      return;
    }
    this.#flush();
    this.#children(sight, context);
    this.#flush();
  }

  /**
   * @param {Sight} sight
   * @param {Context} outer
   */
  #children(sight, outer) {
    const { element } = sight;
    /** @type {Context | undefined} */
    let context;
    const out = this.#out;
    const wasPreformatted = out.preformatted;
    if (!sight.traits.flowsInline) out.preformatted = sight.traits.preformatted;
    const owner = outer.inControl ? null : element;
    const alone = sight.flow.window ? null : onlyText(element);
    if (alone === null) {
      eachChild(element, (child) => {
        if (child instanceof Element) {
          context ??= sight.traits.cursor === outer.cursor ? outer : { ...outer, cursor: sight.traits.cursor };
          this.#visit(child, sight, context);
        } else if (child instanceof Text) {
          this.#text(!showsText(sight) ? " " : sight.flow.window ? textInView(child, sight) : child.data, owner);
        }
      });
    } else if (alone && showsText(sight)) {
      this.#text(alone, owner);
    }
    if (out.preformatted !== wasPreformatted) this.#flush();
    out.preformatted = wasPreformatted;
  }

  /**
   * @param {string} text
   * @param {Element | null} parent It is null inside a control, which has a ref already.
   */
  #text(text, parent) {
    const out = this.#out;
    out.run += text;
    if (!this.#sought || !parent || out.owner) return;
    if (collapse(text).toLowerCase().includes(this.#sought)) {
      out.owner = parent;
    } else if (
      collapse(out.run.slice(-text.length - 4 * this.#sought.length))
        .toLowerCase()
        .includes(this.#sought)
    ) {
      out.owner =
        nearest(parent, (outer) =>
          collapse(outer.textContent)
            .toLowerCase()
            .includes(this.#sought ?? ""),
        ) ?? parent;
    }
  }

  /** Ends the run of text. */
  #flush() {
    const out = this.#out;
    if (!out.run) return;
    const text = out.preformatted ? out.run.replace(/^\s*\n|\s+$/g, "") : collapse(out.run);
    if (text) {
      out.lines.push(out.owner ? `text ${quote(this.#excerpt(text))} ${refOf(out.owner)}` : quote(text));
      if (out.owner) out.plain = null;
      if (out.plain !== null) out.plain += out.plain ? ` ${text}` : text;
    }
    out.run = "";
    out.owner = null;
  }

  /**
   * The sought words with a little of what is around them.
   * @param {string} text
   */
  #excerpt(text) {
    const AROUND = 80;
    const flat = collapse(text);
    const start = Math.max(0, flat.toLowerCase().indexOf(this.#sought ?? "") - AROUND);
    return (start ? "…" : "") + shorten(flat.slice(start), 2 * AROUND + (this.#sought?.length ?? 0));
  }

  /**
   * @param {string} line
   * @param {string[]} under
   */
  #write(line, under = []) {
    this.#flush();
    const out = this.#out;
    out.plain = null;
    out.nested ||= under.length > 0;
    out.lines.push(line);
    for (const inner of under) out.lines.push(` ${inner}`);
  }

  /**
   * Adds lines that have been gathered, at the present depth.
   * @param {Lines} inner
   */
  #splice(inner) {
    for (const line of inner.lines) this.#write(line);
    this.#out.nested ||= inner.nested;
  }

  /**
   * Returns the lines that a function writes, without adding them to the outline.
   * @param {() => void} write
   */
  #gather(write) {
    const outer = this.#out;
    const inner = (this.#out = new Lines());
    write();
    this.#flush();
    this.#out = outer;
    return inner;
  }

  /**
   * A button, link or the like. What it shows follows only if its name does not already say it.
   * @param {Sight} sight
   * @param {string} role
   * @param {Context} context
   */
  #control(sight, role, context) {
    const { element, attributes } = sight;
    const name = shorten(nameOf(element, true), LONGEST_NAME);
    const stateless = role === "link" && !attributes.some((attribute) => attribute.startsWith("aria-"));
    let line = `${role} ${quote(name)} ${refOf(element)}${stateless ? "" : statesOf(element, role, false)}`;
    if (!name) line += ` hint=${quote(guessName(element))}`;
    if (this.#urls && element instanceof HTMLAnchorElement) line += ` url=${quote(shorten(element.href, 2000))}`;
    const inner = this.#gather(() => this.#children(sight, { ...context, inControl: true }));
    const said = inner.plain !== null && (name === inner.plain || squeeze(name).includes(squeeze(inner.plain)));
    this.#write(line, said ? [] : inner.lines);
  }

  /**
   * @param {Sight} sight
   * @param {string} role
   * @param {Context} context
   */
  #field(sight, role, context) {
    const { element } = sight;
    const name = shorten(nameOf(element, false), LONGEST_NAME);
    let line = `${role} ${quote(name)} ${refOf(element)}${statesOf(element, role, element === this.#root)}`;
    const placeholder = collapse(element.getAttribute("placeholder") ?? "");
    if (placeholder && placeholder !== name && element.matches(":placeholder-shown"))
      line += ` placeholder=${quote(shorten(placeholder, LONGEST_NAME))}`;
    if (!name) line += ` hint=${quote(nearbyLabel(element) || guessName(element))}`;
    if (element.matches("input, select, textarea")) return this.#write(line);
    const inner = this.#gather(() => this.#children(sight, { ...context, inControl: true }));
    const cutShort = isEditor(element) && line.includes('…"');
    this.#write(line, inner.plain === null || cutShort ? inner.lines : []);
  }

  /**
   * A label adds nothing to the control that it names, and stands in for one that is hidden.
   * @param {HTMLLabelElement} label
   * @param {Sight} sight
   * @param {Context} context
   * @returns {boolean} Whether the label has been dealt with.
   */
  #label(label, sight, context) {
    const control = label.control;
    if (!control || labelsOf(control)[0] !== label) return false;
    const role = roleOf(control);
    const name = nameOf(control, false);
    const standsIn = control.matches("[type=checkbox], [type=radio], [type=file]") && !isShown(control);
    if (!standsIn && !control.checkVisibility()) return false;
    if (standsIn) this.#write(`${role} ${quote(shorten(name, LONGEST_NAME))} ${refOf(control)}${statesOf(control, role, false)}`);
    const inner = this.#gather(() => this.#children(sight, { ...context, inControl: true }));
    const repeatsName = (/** @type {string} */ line) =>
      line.startsWith('"') && name.length <= LONGEST_NAME && squeeze(name).includes(squeeze(JSON.parse(line)));
    inner.lines = inner.lines.filter((line) => !repeatsName(line));
    this.#splice(inner);
    return true;
  }

  /** @param {Sight} sight */
  #frame({ element, flow: { window } }) {
    if (element.clientWidth <= 1 || element.clientHeight <= 1) return;
    const id = frameIds.get(element);
    const name = shorten(nameOf(element, false) || (element.getAttribute("name") ?? ""), LONGEST_NAME);
    const line = `iframe ${quote(name)} ${refOf(element)}`;
    if (!id) return this.#write(`${line} [not loaded]`);
    this.#write(line, [`@frame ${this.frames.push({ id, window: window && windowInto(element, window) }) - 1}`]);
  }

  /**
   * A picture, player or gauge.
   * @param {Element} element
   * @param {string} role
   * @param {boolean} actionable
   * @param {Context} context
   */
  #opaque(element, role, actionable, context) {
    const name = shorten(nameOf(element, false), LONGEST_NAME);
    for (const area of areasOf(element)) this.#write(`link ${quote(shorten(nameOf(area, false), LONGEST_NAME))} ${refOf(area)}`);
    if (role !== "img") {
      const value = valueOf(element, role);
      this.#write(`${role} ${quote(name)} ${refOf(element)}${value && ` value=${quote(value)}`}`);
    } else if (actionable) {
      this.#write(`clickable ${quote(name || guessName(element))} ${refOf(element)}${gesturesOf(element)}`);
    } else if (name && !context.inControl) {
      this.#write(`img ${quote(name)}`);
    }
  }

  /**
   * An element that can be acted on although it has no role.
   * @param {Sight} sight
   * @param {string} role
   * @param {Context} context
   */
  #clickable(sight, role, context) {
    const { element } = sight;
    const inner = this.#gather(() => this.#children(sight, this.#inside(sight, context)));
    if (!inner.lines.length && element instanceof HTMLElement && !(element.offsetWidth && element.offsetHeight)) return;
    // A wrapper that shows nothing but things with refs of their own adds nothing to them.
    const hasOwnRef = (/** @type {string} */ line) => line.startsWith(" ") || /^\w+ "(?:[^"\\]|\\.)*" @e\d/.test(line);
    if (inner.lines.length && inner.lines.every(hasOwnRef) && role === "clickable" && !gesturesOf(element)) return this.#splice(inner);
    const short = inner.plain !== null && inner.plain.length <= LONGEST_NAME;
    const name = short ? inner.plain || guessName(element) : shorten(nameOf(element, false), LONGEST_NAME);
    const line = `${role} ${quote(name)} ${refOf(element)}${gesturesOf(element)}${statesOf(element, "button", false)}`;
    this.#write(line, short ? [] : inner.lines);
  }

  /**
   * @param {Sight} sight
   * @param {Context} context
   * @returns {Context}
   */
  #inside({ element, traits }, context) {
    const delegates = listensForClicks(element) && traits.cursor !== "pointer" && hasParts(element);
    return { ...context, delegated: delegates || context.delegated };
  }

  /**
   * @param {Sight} sight
   * @param {string} role
   * @param {boolean} actionable
   * @param {Context} context
   */
  #container(sight, role, actionable, context) {
    const { element } = sight;
    if (actionable && role === "listitem" && !sight.scrolls) return this.#clickable(sight, "clickable", context);
    const name = ONE_LINERS.has(role) ? "" : shorten(nameOf(element, false), LONGEST_NAME);
    const hasRef = actionable || sight.scrolls || !ONE_LINERS.has(role);
    if (!actionable && !sight.scrolls && !name && ONLY_IF_NAMED.has(role)) return this.#content(sight, context);

    const inside = actionable ? this.#inside(sight, context) : context;
    const inner = this.#gather(() => (role === "row" ? this.#cells(sight, inside) : this.#children(sight, inside)));
    if (!inner.lines.length && !actionable) return;
    if (name && inner.lines[0] === quote(name)) inner.lines.shift();
    const tail = (hasRef ? ` ${refOf(element)}` : "") + containerStates(sight, role);
    const joined = ONE_LINERS.has(role) && !inner.nested && inner.lines.join(" ");
    if (joined === false || joined.length > LONGEST_JOINED_LINE) {
      this.#write((name ? `${role} ${quote(name)}` : role) + tail, inner.lines);
    } else if (role === "listitem" && inner.lines.length === 1) {
      this.#write(inner.plain === null ? joined : `${role} ${joined}`);
    } else if (inner.plain !== null) {
      this.#write(`${role} ${quote(inner.plain)}${tail}`);
    } else {
      this.#write(`${role}${tail} ${joined}`);
    }
  }

  /**
   * Writes a row's cells with a bar between them. An empty cell keeps its place, so that columns can be counted.
   * @param {Sight} row
   * @param {Context} outer
   */
  #cells(row, outer) {
    const out = this.#out;
    const context = { ...outer, cursor: row.traits.cursor };
    // Cells to the side of the view are kept too, for the same reason.
    const whole = row.flow.window
      ? { ...row, flow: { ...row.flow, window: { ...row.flow.window, left: -Infinity, right: Infinity } } }
      : row;
    let cells = 0;
    out.plain = null;
    eachChild(row.element, (child) => {
      if (child instanceof Text && showsText(row)) this.#text(child.data, row.element);
      if (!(child instanceof Element)) return;
      const inner = this.#gather(() => this.#visit(child, whole, context));
      const isCell =
        (child instanceof HTMLTableCellElement || CELLS.has(roleOf(child))) && (inner.lines.length > 0 || child.checkVisibility());
      if (isCell && !inner.lines.length) inner.lines.push('""');
      if (isCell && cells++) inner.lines[0] = `| ${inner.lines[0]}`;
      for (const line of inner.lines) out.lines.push(line);
      out.nested ||= inner.nested;
    });
  }
}

/**
 * Text for comparing, without the spaces and the letter case that layout may change.
 * @param {string} text
 */
const squeeze = (text) => text.replace(/\s+/g, "").toLowerCase();

/**
 * @param {Sight} sight
 * @param {string} role
 */
function containerStates({ element, scrolls }, role) {
  if (role === "heading") return ` [level ${levelOf(element)}]`;
  if (scrolls) return ` [scrolls: ${describeScroll(element)}]`;
  if (role === "row") return element.getAttribute("aria-selected") === "true" ? " [selected]" : "";
  return element.matches(":modal, [aria-modal=true]") ? " [modal]" : "";
}

/**
 * How much of a scrolling element lies out of view.
 * @param {Element} element
 */
export function describeScroll(element) {
  const [scrollTop, scrollLeft] = [element.scrollTop, element.scrollLeft];
  const [spareY, spareX] = [element.scrollHeight - element.clientHeight, element.scrollWidth - element.clientWidth];
  // A box that grows backwards counts its offset down from zero.
  const [above, left] = [scrollTop < 0 ? spareY + scrollTop : scrollTop, scrollLeft < 0 ? spareX + scrollLeft : scrollLeft];
  return Object.entries({ above, below: spareY - above, "to the left": left, "to the right": spareX - left })
    .filter(([, pixels]) => pixels > 1)
    .map(([side, pixels]) => `${Math.round(pixels)} px ${side}`)
    .join(", ");
}
