// The stored curves, each decoded when it is first drawn.
import { block } from "./trials.js";

/**
 * One logged value, or the mean of `count` of them. `floor` and `ceiling` are over the ranks too. `spikes` are the
 * extremes that the mean would hide, and that stand out from the curve's noise.
 * @typedef {{seconds: number, step: number, lastStep: number, count: number, value: number, low: number, lowStep: number,
 *   high: number, highStep: number, floor: number, ceiling: number, spikes?: {step: number, value: number}[]}} Sample
 */

const SPIKE_SPREADS = 3;
const STRETCH_FIELDS = 9;

/** @type {Map<string, {finite: Sample[], broken: Sample[]}>} */
const decoded = new Map();

/** @type {(stored: import("./types.js").Value[]) => Sample} */
function sampleOf(stored) {
  const item = /** @type {number[]} */ (stored); // only the value can be a string
  const value = Number(stored[2]);
  const isStretch = item.length >= STRETCH_FIELDS;
  const band = isStretch ? STRETCH_FIELDS : 3;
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
    floor: item.length > band ? item[band] : low,
    ceiling: item.length > band ? item[band + 1] : high,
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

/** @type {(trial: import("./trials.js").Trial, place: number) => {finite: Sample[], broken: Sample[]}} */
export function samplesOf(trial, place) {
  const key = `${place} ${trial.index}`;
  let curve = decoded.get(key);
  if (!curve) {
    const stored = /** @type {import("./types.js").CurvesBlock} */ (block(`curves-${place}`));
    curve = { finite: [], broken: [] };
    for (const sample of (stored[trial.index] ?? []).map(sampleOf))
      curve[Number.isFinite(sample.value) ? "finite" : "broken"].push(sample);
    markSpikes(curve.finite);
    decoded.set(key, curve);
  }
  return curve;
}
