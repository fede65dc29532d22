// All that the reader has chosen. It lives in the URL's fragment, and the page is drawn from it alone.

/** An empty string is each one's default. */
export const state = {
  view: "",
  trial: "",
  filter: "",
  search: "",
  media: "",
  show: "",
  sort: "",
  goal: "",
  better: "",
  point: "",
  x: "",
  smooth: "",
  log: "",
  ranks: "",
  seeds: "",
  outliers: "",
  zoom: "",
  large: "",
  closed: "",
  steps: "",
  a: "",
  b: "",
  same: "",
  theme: "",
};

/** @typedef {keyof typeof state} Key */
/** @typedef {Partial<typeof state>} Change */

const KEYS = /** @type {Key[]} */ (Object.keys(state));
let lastGesture = "";
/** @type {() => void} */
let draw;

/** @param {Change} changes */
export const addressWith = (changes) =>
  `#${new URLSearchParams(Object.entries({ ...state, ...changes }).filter(([, value]) => value))}`;

/**
 * Changes in a row with one gesture, such as typing, make one entry in the history.
 * @type {(changes: Change, gesture?: string) => void}
 */
export function change(changes, gesture = "") {
  const address = addressWith(changes);
  if (address === addressWith({})) return;
  Object.assign(state, changes);
  try {
    history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", address);
  } catch {
    // A sandboxed frame has no history, and Safari limits how fast it may change. The page works without.
  }
  lastGesture = gesture;
  draw();
}

/**
 * Some keys hold a value for each of many names.
 * @type {(key: Key, name: string) => string}
 */
export const entryOf = (key, name) => new URLSearchParams(state[key]).get(name) ?? "";

/** @type {(key: Key, name: string, value: string, gesture?: string) => void} */
export const changeEntry = (key, name, value, gesture) => {
  const entries = new URLSearchParams(state[key]);
  if (value) entries.set(name, value);
  else entries.delete(name);
  change({ [key]: String(entries) }, gesture);
};

/**
 * Calls `listener` now, and after each change.
 * @param {() => void} listener
 */
export function followState(listener) {
  const load = () => {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const key of KEYS) state[key] = given.get(key) ?? "";
    lastGesture = "";
    draw();
  };
  draw = listener;
  addEventListener("popstate", load);
  load();
}
