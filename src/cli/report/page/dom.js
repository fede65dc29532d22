// Making elements. Users' text only ever goes into the page as text nodes and as values of attributes.

/** @typedef {Node | string | false | undefined | null} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes a function listens */

/** @type {(children: (Child | Child[])[]) => (Node | string)[]} */
export const present = (children) => /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function filled(element, attributes, children) {
  for (const name in attributes) {
    const value = attributes[name];
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) {
    if (Array.isArray(child)) filled(element, {}, child);
    else if (child) element.append(child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Long words break anywhere, so that they fit. This keeps the numbers among them on one line.
 * @template {Element} Made
 * @param {Made} element
 */
export function withWholeNumbers(element) {
  for (const parent of [element, ...element.querySelectorAll(":not(pre, svg *)")]) {
    for (const node of [...parent.childNodes].filter((child) => child instanceof Text)) {
      const parts = (node.textContent ?? "").split(/((?<![\w./-])-?\d[\d.]{0,22}(?:e-?\d{1,3})?(?![\w/]))/);
      if (parts.length < 2) continue;
      const marked = parts.map((part, index) => (index % 2 ? html("span", { class: "whole" }, part) : part));
      node.replaceWith(html("span", {}, marked));
    }
  }
  return element;
}

const ruler = document.createElement("canvas").getContext("2d");
const { fontFamily } = getComputedStyle(document.body);
let rulerSize = 0;

/** @type {(text: string, size?: number) => number} */
export function textWidth(text, size = 11) {
  if (!ruler) return text.length * size;
  if (size !== rulerSize) ruler.font = `${size}px ${fontFamily}`;
  rulerSize = size;
  return Math.ceil(ruler.measureText(text).width);
}

/** @type {(text: string, width: number) => string} */
export function fitted(text, width) {
  if (textWidth(text) <= width) return text;
  const kept = [...text].slice(0, Math.max(width / 3, 1));
  while (kept.length > 1 && textWidth(`${kept.join("")}…`) > width) kept.pop();
  return `${kept.join("")}…`;
}
