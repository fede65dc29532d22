// The filter of trials: words to search for, and conditions like those of `trainctl ls --where`.
import { columnCalled } from "./columns.js";
import { trials } from "./trials.js";

/** @typedef {import("./trials.js").Trial} Trial */
/** @typedef {(trial: Trial) => boolean} Test */

/** @type {Record<string, (order: number) => boolean>} */
const SIGNS = { "=": (o) => o === 0, "<": (o) => o < 0, "<=": (o) => o <= 0, ">": (o) => o > 0, ">=": (o) => o >= 0 };
const CONDITION = /^((?:"(?:[^"]|"")*"|[^"<>=!])+)(!=|<=|>=|==?|<|>)(.*)$/s;

/** @param {string} text */
const unquoted = (text) => text.replace(/"((?:[^"]|"")*)"?/g, (_, inner) => inner.replaceAll('""', '"'));

/** @param {string} text */
export const quoted = (text) => (/^[^\s"<>=!-][^\s"<>=!]*$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`);

/**
 * Spaces part the terms, except in quotes and beside a sign.
 * @param {string} filter
 * @returns {string[]}
 */
export const termsOf = (filter) => filter.match(/(?:"[^"]*"?|\s*(?:[<>!=]=|[<>=])\s*|[^\s"])+/g) ?? [];

/** @type {(term: string) => string | undefined} */
export const keyOfTerm = (term) =>
  term
    .match(CONDITION)
    ?.slice(1, 2)
    .map((key) => unquoted(key.trim()))[0];

/** @type {(text: string, part: string) => boolean} */
const holds = (text, part) => text.toLowerCase().includes(part.toLowerCase());

/** @type {(search: string, name: string) => boolean} */
export const matchesSearch = (search, name) => search.split(/\s+/).every((word) => holds(name, word));

/** @type {(word: string) => Test} */
const searchFor = (word) => (trial) =>
  [
    trial.name,
    trial.id,
    trial.experiment,
    trial.status,
    ...trial.tags,
    ...trial.notes.map((note) => note.text),
    ...[...trial.params.values()].filter((cell) => cell.number === undefined).map((cell) => cell.text),
  ].some((text) => holds(text, word));

/**
 * NaN if the two cannot be compared.
 * @type {(cell: import("./trials.js").Cell, text: string) => number}
 */
function orderOf(cell, text) {
  if (cell.exact === text) return 0;
  if (cell.number === undefined) return cell.exact < text ? -1 : 1;
  const areWhole = /^-?\d+$/.test(text) && /^-?\d+$/.test(cell.exact);
  return areWhole ? Number(BigInt(cell.exact) - BigInt(text)) : cell.number - Number(text);
}

/**
 * Returns what is wrong with it, if it cannot be a test.
 * @type {(key: string, sign: string, text: string) => Test | string}
 */
function condition(key, sign, text) {
  const column = columnCalled(key);
  if (sign === "!=") {
    const equal = condition(key, "=", text);
    return typeof equal === "string" ? equal : (trial) => !equal(trial);
  }
  if (column) {
    const cells = trials.flatMap((trial) => column.cell(trial) ?? []);
    if (cells.length && cells.every((cell) => cell.number !== undefined && cell.exact !== text) && Number.isNaN(Number(text)))
      return `“${key}” is a number, and “${text}” is none.`;
    return (trial) => {
      const cell = column.cell(trial);
      return cell !== undefined && SIGNS[sign](orderOf(cell, text));
    };
  }
  if (!/^(tag|note)s?$/.test(key)) return `No trial has a parameter or a metric “${key}”.`;
  if (sign !== "=") return `“${key}” takes = or !=.`;
  return key.startsWith("tag")
    ? (trial) => trial.tags.includes(text)
    : (trial) => trial.notes.some((note) => holds(note.text, text));
}

/**
 * A term that is wrong or unfinished holds no trial back.
 * @type {(filter: string) => {passes: Test, mistakes: string[]}}
 */
export function parseFilter(filter) {
  /** @type {{whole: string, test: Test}[]} */
  const tests = [];
  /** @type {string[]} */
  const mistakes = [];
  for (const whole of termsOf(filter)) {
    const term = whole.replace(/^-/, "");
    const [, key, sign, text] = term.match(CONDITION) ?? [];
    if (!term || (sign && !text.trim())) continue;
    const test = /^\s*[<>=]/.test(text ?? term)
      ? `“${term.trim()}” is no condition, such as lr<=0.1.`
      : sign
        ? condition(unquoted(key.trim()), sign.replace("==", "="), unquoted(text.trim()))
        : searchFor(unquoted(term));
    if (typeof test === "string") mistakes.push(test);
    else tests.push({ whole, test: term === whole ? test : (trial) => !test(trial) });
  }
  /** @type {Test} */
  const passes = (trial) => tests.every(({ test }) => test(trial));
  if (!trials.some(passes)) {
    const unmet = tests.find(({ test }) => !trials.some(test));
    mistakes.push(unmet ? `No trial meets “${unmet.whole}”.` : "No trial meets all of these terms.");
  }
  return { passes, mistakes };
}
