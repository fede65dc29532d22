// Numbers and times, for a person.

const WHOLE_BELOW = 2 ** 64;

/** @param {number} value */
export const exponentText = (value) => value.toExponential().replace("e+", "e");

/**
 * A whole number has all its digits, since it may be a seed or a count. Others have five.
 * @param {number} value
 */
export function numberText(value) {
  if (!Number.isFinite(value) || (Number.isInteger(value) && Math.abs(value) < WHOLE_BELOW)) return String(value);
  if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9) return value.toExponential(4).replace(/\.?0*e\+?/, "e");
  return String(Math.abs(value) >= 1e5 ? Math.round(value) : Number(value.toPrecision(5)));
}

/** @param {number} seconds */
export function durationText(seconds) {
  if (seconds < 59.95) return `${Number(seconds.toPrecision(3))}s`;
  const [whole, minutes] = [Math.round(seconds), Math.round(seconds / 60)];
  /** @param {number} count */
  const rest = (count) => String(count % 60).padStart(2, "0");
  return whole < 3600 ? `${Math.floor(whole / 60)}m${rest(whole)}s` : `${Math.floor(minutes / 60)}h${rest(minutes)}m`;
}

/** @param {number} unixSeconds */
export const dateText = (unixSeconds) =>
  new Date(unixSeconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** @param {number} share */
export const percentText = (share) => `${Math.round(100 * share)}%`;

/** @type {(count: number, noun: string) => string} */
export const countText = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
