// The stored curves, each decoded when it is first drawn.
import { storedIn } from "./trials.js";

/**
 * One logged value, or the mean of `count` of them. `floor` and `ceiling` are over the ranks too. `spikes` are the
 * extremes that the mean would hide, and that stand out from the curve's noise. A rank is -1 if none stood apart. For a value
 * that is not finite, `highRank` is the one that made it so.
 * @typedef {{seconds: number, step: number, lastStep: number, count: number, value: number, low: number, lowStep: number,
 *   high: number, highStep: number, floor: number, ceiling: number, lowRank: number, highRank: number,
 *   spikes?: {step: number, value: number}[]}} Sample
 */

const SPIKE_SPREADS = 3;
const STRETCH_FIELDS = 9;

/** @type {Map<string, {finite: Sample[], broken: Sample[], most: number}>} */
const decoded = new Map();

/** @type {(stored: import("./types.js").Value[]) => Sample} */
function sampleOf(stored) {
  const item = /** @type {number[]} */ (stored); // only the value can be a string
  const value = Number(stored[2]);
  const isStretch = item.length >= STRETCH_FIELDS;
  const band = isStretch ? STRETCH_FIELDS : 3;
  const hasBand = item.length > band + 1;
  const low = isStretch ? item[5] : value;
  const high = isStretch ? item[7] : value;
  return {
    seconds: item[0],
    step: item[1],
    lastStep: item[isStretch ? 3 : 1],
    count: isStretch ? item[4] : 1,
    value,
    low,
    lowStep: item[isStretch ? 6 : 1],
    high,
    highStep: item[isStretch ? 8 : 1],
    floor: hasBand ? item[band] : low,
    ceiling: hasBand ? item[band + 1] : high,
    lowRank: hasBand ? item[band + 2] : -1,
    highRank: item.length > band ? item[item.length - 1] : -1,
    spikes: undefined,
  };
}

/** @param {Sample[]} samples */
function markSpikes(samples) {
  const spreads = new Float64Array(samples.map(({ low, high }) => high - low)).sort();
  const usual = spreads[spreads.length >> 1] * SPIKE_SPREADS;
  samples.forEach((sample, index) => {
    const before = samples[Math.max(index - 1, 0)].value;
    const after = samples[Math.min(index + 1, samples.length - 1)].value;
    if (Math.min(before, sample.value, after) - sample.low > usual) sample.spikes = [{ step: sample.lowStep, value: sample.low }];
    if (sample.high - Math.max(before, sample.value, after) > usual) {
      sample.spikes = [...(sample.spikes ?? []), { step: sample.highStep, value: sample.high }];
    }
  });
}

/** @type {(into: Sample, next: Sample) => void} */
function absorb(into, next) {
  const share = next.count / (into.count + next.count);
  if (next.value !== into.value) into.value = into.value * (1 - share) + next.value * share;
  into.seconds += (next.seconds - into.seconds) * share;
  into.lastStep = next.lastStep;
  into.count += next.count;
  if (next.low < into.low) [into.low, into.lowStep, into.lowRank] = [next.low, next.lowStep, next.lowRank];
  if (next.high > into.high) [into.high, into.highStep, into.highRank] = [next.high, next.highStep, next.highRank];
  into.floor = Math.min(into.floor, next.floor);
  into.ceiling = Math.max(into.ceiling, next.ceiling);
}

/**
 * Neighbours are joined until about `most` are left. The first and the last stay as they are.
 * @type {(trial: import("./trials.js").Trial, place: number, most: number) => {finite: Sample[], broken: Sample[]}}
 */
export function samplesOf(trial, place, most) {
  const key = `${place} ${trial.index}`;
  const known = decoded.get(key);
  if (known?.most === most) return known;
  const stored = /** @type {?import("./types.js").StoredCurve} */ (storedIn(`curves-${place}`, trial)) ?? [];
  const joined = Math.max(Math.ceil((stored.length - 2) / most), 1);
  /** @type {Sample[][]} */
  const [finite, broken] = [[], []];
  stored.forEach((item, index) => {
    const sample = sampleOf(item);
    if (!Number.isFinite(sample.value)) broken.push(sample);
    else if (finite.length > 1 && (index - 1) % joined && index < stored.length - 1) absorb(finite[finite.length - 1], sample);
    else finite.push(sample);
  });
  markSpikes(finite);
  decoded.set(key, { finite, broken, most });
  return { finite, broken };
}
