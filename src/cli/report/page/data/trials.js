// The trials and their metrics. Whatever is keyed by a user's name is a Map, since a name may be "constructor".
import { numberText } from "../format.js";

/** @typedef {import("./types.js").Head["metrics"][0] & {place: number}} Metric */
/** @typedef {{last: number, lastStep: number, low: number, lowStep: number, high: number, highStep: number}} Result */
/** @typedef {{text: string, exact: string, number?: number, unread?: boolean}} Cell of a parameter or another column */
/**
 * @typedef {Omit<import("./types.js").Facts, "params" | "results"> & {index: number, key: string, label: string,
 *   colour: string, params: Map<string, Cell>, results: Map<string, Result>, seedGroup: string}} Trial
 */

export const PALETTE_SIZE = 10;
const GOLDEN_ANGLE = 137.5;

/** @param {string} id */
const textOf = (id) => document.getElementById(id)?.textContent ?? "";

export const head = /** @type {import("./types.js").Head} */ (JSON.parse(textOf("data")));

/** @type {Map<string, Map<number, string>>} */
const blocks = new Map();

/**
 * Parses what the trial has in a block, if anything.
 * @type {(id: string, trial: Trial) => unknown}
 */
export function storedIn(id, trial) {
  if (!blocks.has(id)) {
    const lines = textOf(id).split("\n");
    blocks.set(id, new Map(lines.map((line) => [parseInt(line), line.slice(line.indexOf(" "))])));
  }
  return JSON.parse(blocks.get(id)?.get(trial.index) ?? "null");
}

/** @param {string} name */
export const isSeed = (name) => /(^|[^a-z])seed$/i.test(name) || /[a-z]Seed$/.test(name);

/** @param {Metric} metric */
export const isSystem = (metric) => metric.name.startsWith("system/");

/** @type {(number: number) => Cell} */
export const numberCell = (number) => ({ text: numberText(number), exact: String(number), number });

/** @type {(text: string) => Cell} */
export const textCell = (text) => ({ text, exact: text });

/** @param {string} json */
function paramCell(json) {
  const value = JSON.parse(json);
  if (typeof value !== "number") return textCell(typeof value === "string" ? value : json);
  return /^-?\d+$/.test(json) ? { text: json, exact: json, number: value } : numberCell(value);
}

/** @type {(texts: string[]) => (text: string) => boolean} */
function repeatedAmong(texts) {
  const counts = new Map();
  for (const text of texts) counts.set(text, counts.has(text));
  return (text) => counts.get(text);
}

const isSharedId = repeatedAmong(head.trials.map((facts) => facts.id));
const isSharedName = repeatedAmong(head.trials.map((facts) => facts.name));

/** @type {Trial[]} */
export const trials = head.trials.map((facts, index) => {
  /** @type {Map<string, Cell>} */
  const params = new Map(facts.params.map(([name, json]) => [name, { ...paramCell(json), unread: facts.unread.includes(name) }]));
  const key = isSharedId(facts.id) ? `${facts.id}.${index}` : facts.id; // a copy has its original's id
  const settled = [...params]
    .filter(([name]) => !isSeed(name))
    .map(([name, cell]) => [name, cell.exact])
    .sort();
  const hasSeed = settled.length < params.size;
  return {
    ...facts,
    index,
    key,
    label: isSharedName(facts.name) ? `${facts.name} ${key}` : facts.name,
    colour: "",
    params,
    results: new Map(
      facts.results.map(([place, last, lastStep, low, lowStep, high, highStep]) => [
        head.metrics[place].name,
        { last: Number(last), lastStep, low: Number(low), lowStep, high: Number(high), highStep },
      ]),
    ),
    seedGroup: hasSeed ? JSON.stringify([facts.experiment, facts.command, facts.world_size, settled]) : key,
  };
});

/** Those that have a best value come first, and the system's last. */
export const metrics = head.metrics
  .map((metric, place) => ({ ...metric, place }))
  .filter((metric) => trials.some((trial) => trial.results.has(metric.name)))
  .sort((a, b) => Number(isSystem(a)) - Number(isSystem(b)) || Math.abs(b.better) - Math.abs(a.better));

/** @type {(among: Trial[]) => string[]} */
export const paramNames = (among) => [...new Set(among.flatMap((trial) => [...trial.params.keys()]))];

/** @type {(among: Trial[]) => string[]} */
export const differingParams = (among) =>
  paramNames(among).filter((name) => among.some((trial) => trial.params.get(name)?.exact !== among[0].params.get(name)?.exact));

/**
 * The first get the palette, whose colours are the easiest to tell apart.
 * @param {number} place
 */
export const colourAt = (place) =>
  place < PALETTE_SIZE ? `var(--series-${place})` : `hsl(${(place * GOLDEN_ANGLE) % 360} 52% 56%)`;

/**
 * Numbers go before text.
 * @type {(a: Cell, b: Cell) => number}
 */
export function compareCells(a, b) {
  if (a.number === undefined && b.number === undefined) return a.text.localeCompare(b.text, "en", { numeric: true });
  if (a.number === undefined || b.number === undefined) return a.number === undefined ? 1 : -1;
  return Math.sign(a.number - b.number) || a.exact.localeCompare(b.exact);
}

/**
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf
 * @returns {Map<Key, Item[]>}
 */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
