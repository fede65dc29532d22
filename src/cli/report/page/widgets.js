// The small parts that the views share.
import { trials } from "./data/trials.js";
import { troublesOf } from "./data/troubles.js";
import { html, withWholeNumbers } from "./dom.js";
import { addressWith, change, state } from "./state.js";

/** @typedef {import("./state.js").Key} Key */
/** @typedef {import("./data/trials.js").Trial} Trial */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./dom.js").Attributes} Attributes */
/** @typedef {import("./state.js").Change} Change */
/**
 * A tab. Its controls are made when it opens and then follow the state, so that typing goes on. Its body is made anew
 * after each change.
 * @typedef {{title: string, controls?: () => Child[], body: (scope: import("./data/scope.js").Scope) => Child[]}} View
 */

/**
 * @template {HTMLElement} Control
 * @param {Control} control
 * @param {(control: Control) => void} show
 */
function following(control, show) {
  control.toggleAttribute("data-follows");
  control.addEventListener("follow", () => show(control));
  return control;
}

export function showStateInControls() {
  for (const control of document.querySelectorAll("[data-follows]")) control.dispatchEvent(new Event("follow"));
}

/** @type {(key: Key, label: string) => HTMLElement} */
export const searchBox = (key, label) =>
  following(
    html("input", {
      id: key,
      type: "search",
      placeholder: label,
      "aria-label": label,
      autocomplete: "off",
      spellcheck: "false",
      input: (event) => change({ [key]: event.target.value }, key),
    }),
    (box) => {
      if (box.value !== state[key]) box.value = state[key];
    },
  );

/**
 * `values` are the state's for unchecked and for checked.
 * @type {(key: Key, label: string, values?: string[]) => HTMLElement}
 */
export const toggle = (key, label, values = ["", "on"]) =>
  html(
    "label",
    { class: "toggle" },
    following(
      html("input", {
        id: key,
        type: "checkbox",
        autocomplete: "off",
        change: (event) => change({ [key]: values[Number(event.target.checked)] }),
      }),
      (box) => {
        box.checked = Boolean(state[key]) === Boolean(values[1]);
      },
    ),
    label,
  );

/** @type {(key: Key, label: string, most: number) => HTMLElement} */
export const slider = (key, label, most) =>
  html(
    "label",
    { class: "toggle" },
    label,
    following(
      html("input", {
        id: key,
        type: "range",
        min: 0,
        max: most,
        step: 0.01,
        autocomplete: "off",
        input: (event) => change({ [key]: Number(event.target.value) ? event.target.value : "" }, key),
      }),
      (range) => {
        range.value = state[key] || "0";
      },
    ),
    following(html("output"), (output) => {
      output.value = state[key] || "0";
    }),
  );

/**
 * @param {Key} key
 * @param {string} label
 * @param {string[][]} options each a value and its text
 * @param {{current?: () => string, also?: Change}} more
 */
export const menu = (key, label, options, { current = () => state[key], also = {} } = {}) =>
  following(
    html(
      "select",
      { id: key, "aria-label": label, autocomplete: "off", change: (event) => change({ ...also, [key]: event.target.value }) },
      options.map(([value, text]) => html("option", { value }, text)),
    ),
    (select) => {
      select.selectedIndex = Math.max(
        options.findIndex(([value]) => value === current()),
        0,
      );
    },
  );

/** @type {(text: string, changes: Change, attributes?: Attributes) => HTMLElement} */
export const button = (text, changes, attributes = {}) =>
  html("button", { type: "button", ...attributes, click: () => change(changes) }, text);

/** @type {(changes: Change, attributes: Attributes, ...children: Child[]) => HTMLElement} */
export const link = (changes, attributes, ...children) =>
  html(
    "a",
    {
      ...attributes,
      href: addressWith(changes),
      click: (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        change(changes);
        scrollTo(0, 0);
      },
    },
    ...children,
  );

/**
 * A long name is cut in its middle, since those of a sweep differ at their ends.
 * @param {Trial} trial
 */
export function trialLink({ key, label }) {
  const parts = label.match(/^(.{8,})(.{8})$/su)?.slice(1) ?? [label];
  return link({ view: "trial", trial: key }, { class: "name", title: label }, ...parts.map((part) => html("span", {}, part)));
}

/** @param {string} colour */
export const swatch = (colour) => html("span", { class: "swatch", style: `background: ${colour}` });

/** @param {string} status */
export const badge = (status) => html("span", { class: "badge", "data-status": status }, status);

/**
 * Its status, and what that does not tell.
 * @param {Trial} trial
 */
export const badges = (trial) => [...new Set([trial.status, ...troublesOf(trial).map(({ kind }) => kind)])].map(badge);

/** @param {Trial} trial */
export const tagChips = (trial) => trial.tags.map((tag) => html("span", { class: "tag" }, tag));

/** @type {(trial: Trial, selected: Set<string>, where: string) => HTMLElement} */
export const chartBox = (trial, selected, where) =>
  html("input", {
    id: `${where}-${trial.key}`,
    type: "checkbox",
    checked: selected.has(trial.key),
    "aria-label": `Chart ${trial.label}`,
    style: `accent-color: ${trial.colour}`,
    change: (event) => {
      const mates = trials.filter((other) => other === trial || (state.seeds && other.seedGroup === trial.seedGroup));
      const others = [...selected].filter((key) => !mates.some((mate) => mate.key === key) && key !== "none");
      change({ show: (event.target.checked ? [...others, trial.key] : others).join("_") || "none" });
    },
  });

/** @type {(title: Child | Child[], attributes: Attributes, ...children: (Child | Child[])[]) => HTMLElement} */
export const card = (title, attributes, ...children) =>
  html("section", { class: "card", ...attributes }, html("h3", {}, title), ...children);

/** @param {string} text */
export const nothing = (text) => html("p", { class: "nothing" }, text);

/** @type {(headings: string[], rows: Child[][]) => HTMLElement} */
export const plainTable = (headings, rows) =>
  html(
    "div",
    { class: "plain" },
    html(
      "table",
      {},
      headings.length > 0 &&
        html(
          "thead",
          {},
          html(
            "tr",
            {},
            headings.map((text) => html("th", {}, text)),
          ),
        ),
      html(
        "tbody",
        {},
        rows.map((cells) =>
          html(
            "tr",
            {},
            cells.map((cell) => withWholeNumbers(html("td", {}, cell))),
          ),
        ),
      ),
    ),
  );

/** @param {import("./data/trials.js").Metric} metric */
export const metricTitle = ({ name, unit, description }) => [
  html("span", { class: "name", title: description || name }, name),
  unit && html("span", { class: "unit" }, unit),
];

/** @param {Trial[]} chosen */
export function highlight(chosen) {
  const keys = new Set(chosen.map(({ key }) => key));
  const marks = [...document.querySelectorAll("[data-trial]")];
  const lit = new Set(marks.filter((mark) => keys.has(mark.getAttribute("data-trial") ?? "")));
  for (const mark of marks) mark.classList.toggle("lit", lit.has(mark));
  document.body.classList.toggle("highlighting", lit.size > 0);
}

/**
 * Listeners that pick these trials out in every chart, while the pointer is on an element.
 * @param {Trial[]} chosen
 */
export const highlighting = (chosen) => ({ pointerenter: () => highlight(chosen), pointerleave: () => highlight([]) });
