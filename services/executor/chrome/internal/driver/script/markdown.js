// The visible text of a page as Markdown, for reading rather than acting.

import { frameIds } from "./frames.js";
import { levelOf, roleOf } from "./roles.js";
import { look, showsText, surroundingsOf } from "./sight.js";
import { collapse } from "./text.js";
import { eachChild } from "./tree.js";

/** @typedef {import("./sight.js").Sight} Sight */

export class Markdown {
  /** The frames to read, each at the line "@frame N". @type {{id: string, window: null}[]} */
  frames = [];
  #plain;
  #urls;

  /**
   * @param {object} options
   * @param {boolean} [options.plain] Only the words, without any markup.
   * @param {boolean} [options.urls] Give the address of each link.
   */
  constructor({ plain, urls }) {
    this.#plain = plain;
    this.#urls = urls;
  }

  /** @param {Element} root */
  of(root) {
    const outer = surroundingsOf(root, null);
    return outer ? tidy(this.#render(root, outer, false)).replaceAll(KEPT_SPACE, " ") : "";
  }

  /**
   * @param {Element} element
   * @param {Sight} outer
   * @param {boolean} verbatim Inside code, where nothing is markup.
   * @returns {string}
   */
  #render(element, outer, verbatim) {
    const tag = element.localName;
    if (tag === "br") return "\n";
    const sight = look(element, outer);
    if (!sight || tag === "textarea" || tag === "select") return "";
    const frame = frameIds.get(element);
    if (frame) return sight.shown ? `\n\n@frame ${this.frames.push({ id: frame, window: null }) - 1}\n\n` : "";
    const content = this.#children(sight, verbatim || tag === "pre" || tag === "code");
    const marked = this.#plain || verbatim || !sight.shown ? null : this.#markUp(element, content);
    if (marked !== null) return marked;
    if (sight.traits.flowsInline) return content;
    if (sight.traits.display.startsWith("inline") || sight.traits.display === "table-cell") return ` ${content} `;
    return verbatim ? `${content}\n` : `\n\n${content}\n\n`;
  }

  /**
   * @param {Sight} sight
   * @param {boolean} verbatim
   */
  #children(sight, verbatim) {
    let text = "";
    /** @type {boolean | undefined} */
    let readable;
    eachChild(sight.element, (child) => {
      if (child instanceof Element) text += this.#render(child, sight, verbatim);
      if (!(child instanceof Text) || !(readable ??= showsText(sight))) return;
      const preserved = sight.traits.preformatted;
      const words = preserved ? child.data.replaceAll(" ", KEPT_SPACE) : child.data.replace(/\s+/g, " ");
      text += words.replace(/@(?=e\d|frame|$)/g, "@\u2060");
    });
    return text;
  }

  /**
   * Returns null for an element that Markdown has no form for.
   * @param {Element} element
   * @param {string} content
   */
  #markUp(element, content) {
    switch (element.localName) {
      case "pre":
        return `\n\n${fence(content, 3)}\n${content.replace(/^\n+|\s+$/g, "")}\n${fence(content, 3)}\n\n`;
      case "code":
        return around(content, fence(content, 1));
      case "b":
      case "strong":
        return around(content, "**");
      case "i":
      case "em":
        return around(content, "*");
      case "del":
      case "s":
        return around(content, "~~");
      case "blockquote":
        return `\n\n${tidy(content).replace(/^/gm, "> ")}\n\n`;
      case "hr":
        return "\n\n---\n\n";
      default:
        return this.#markUpRole(element, content);
    }
  }

  /**
   * @param {Element} element
   * @param {string} content
   */
  #markUpRole(element, content) {
    switch (roleOf(element)) {
      case "heading":
        return `\n\n${"#".repeat(Math.min(6, Math.max(1, levelOf(element))))} ${collapse(content)}\n\n`;
      case "link":
        return this.#urls && element instanceof HTMLAnchorElement && content.trim() ? `[${collapse(content)}](<${element.href}>)` : null;
      case "img":
        return element.getAttribute("alt") ? `![${collapse(element.getAttribute("alt") ?? "").replaceAll("@", "@\u2060")}]` : null;
      case "listitem": {
        const marker = element.parentElement?.localName === "ol" ? `${ordinalOf(element)}. ` : "- ";
        return content.trim() ? `\n${marker}${tidy(content).replace(/\n+/g, `\n${KEPT_SPACE.repeat(marker.length)}`)}` : "";
      }
      case "cell":
      case "gridcell":
      case "columnheader":
      case "rowheader":
        return content.includes("\n@frame ") ? null : ` ${collapse(content).replaceAll("|", "\\|")} |`;
      case "row":
        return `\n|${content}`;
      case "table":
      case "grid":
        return `\n\n${withHeaderRule(tidy(content).replace(/\|\n+\|/g, "|\n|"))}\n\n`;
      default:
        return null;
    }
  }
}

/** Stands for a space that must outlive the tidying of white space. */
const KEPT_SPACE = "\ufdd0";

/** @param {string} text */
function tidy(text) {
  return text
    .replace(/ +/g, " ")
    .replace(/ ?\n ?/g, "\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}

/**
 * Puts marks around a phrase, inside the spaces at its ends.
 * @param {string} content
 * @param {string} mark
 */
function around(content, mark) {
  const core = content.trim();
  return !core || core.includes("\n") ? content : content.replace(core, () => mark + core + mark);
}

/**
 * A run of backticks longer than any in the content.
 * @param {string} content
 * @param {number} least
 */
function fence(content, least) {
  return "`".repeat((content.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** The number of each item that has been met, so that the next need not count from the start. @type {WeakMap<Element, number>} */
const ordinals = new WeakMap();

/** @param {Element} item */
function ordinalOf(item) {
  const previous = item.previousElementSibling && ordinals.get(item.previousElementSibling);
  const list = /** @type {HTMLOListElement} */ (item.parentElement);
  const ordinal = Number(item.getAttribute("value")) || (previous ? previous + 1 : list.start + [...list.children].indexOf(item));
  ordinals.set(item, ordinal);
  return ordinal;
}

/** @param {string} table */
function withHeaderRule(table) {
  return table.replace(/^\|.*$/m, (header) => `${header}\n|${" --- |".repeat(Math.max(1, header.split(/(?<!\\)\|/).length - 2))}`);
}
