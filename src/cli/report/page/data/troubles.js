// What went wrong with a trial, in sentences.
import { countText, numberText } from "../format.js";

/** @typedef {import("./trials.js").Trial} Trial */
/**
 * `kind` is "damaged", "dead", "failed", "restarted" or "uneven".
 * @typedef {{kind: string, text: string, details?: string}} Trouble
 */

const MOST_ODD_RANKS = 20;
const CAUSES = new Map([
  ["exit", "exited"],
  ["signal", "was killed"],
  ["oom", "ran out of memory"],
  ["hang", "hung"],
  ["host", "was lost with its host"],
  ["nan", "logged a guarded metric that was not finite"],
  ["spike", "logged a guarded metric that was beyond its bound"],
  ["mismatch", "was in another collective than the rest"],
  ["storage", "was stalled on its storage"],
]);

/** @param {import("./types.js").Failure} failure */
export function failureText(failure) {
  const { kind, rank, host, step, exit_status: status, signal, message } = failure;
  return [
    typeof rank === "number" ? `rank ${rank}` : "the job",
    host && ` on ${host}`,
    ` ${CAUSES.get(kind ?? "") ?? `failed (${kind})`}`,
    signal ? ` (${signal})` : status !== undefined && ` with status ${status}`,
    typeof step === "number" && ` at step ${step}`,
    message && `: ${message}`,
  ]
    .filter(Boolean)
    .join("");
}

/** @param {?import("./types.js").Failure} [failure] */
const detailsOf = (failure) => [failure?.last_lines?.join("\n"), failure?.backtrace].filter(Boolean).join("\n\n");

/**
 * What became of the steps of the attempt with that index. Empty if the next one never began.
 * @type {(trial: Trial, index: number) => string}
 */
export function resumptionText({ attempts }, index) {
  const [reached, resumed] = [attempts[index].failure?.step, attempts[index + 1]?.first_step];
  if (typeof resumed !== "number" || resumed < 0) return "";
  const lost = typeof reached === "number" ? `, and lost ${countText(Math.max(reached + 1 - resumed, 0), "step")}` : "";
  return `It resumed from step ${resumed}${lost}.`;
}

/** @param {import("./types.js").OddRank} odd */
export function oddRankText({ metric, kind, rank, step, value, count }) {
  const where = `${numberText(Number(value))} on rank ${rank} at step ${step}`;
  if (kind === "spike") return `${metric} spiked to ${where}${count > 1 ? `, the greatest of ${count} spikes` : ""}.`;
  if (kind === "broken") return `${metric} was ${where}${count > 1 ? `, the first of ${count} such steps` : ""}.`;
  return `Rank ${rank} had the ${kind} ${metric} in at least 95% of ${count} steps.`;
}

/** @type {(trial: Trial) => Trouble[]} */
export function troublesOf(trial) {
  /** @type {Trouble[]} */
  const troubles = trial.damage.map((text) => ({ kind: "damaged", text }));
  for (const [index, { failure, status }] of trial.attempts.slice(0, -1).entries()) {
    if (!failure && status !== "dead" && status !== "failed") continue;
    const cause = failure ? failureText(failure) : status === "dead" ? "its job vanished" : "it failed";
    troubles.push({
      kind: "restarted",
      text: `Attempt ${index + 1} of ${trial.attempts.length}: ${cause}. ${resumptionText(trial, index)}`,
      details: detailsOf(failure),
    });
  }
  if (trial.status === "dead") {
    troubles.push({ kind: "dead", text: `Its job vanished after ${trial.steps} steps, and could not record why.` });
  } else if (trial.failure || trial.status === "failed") {
    const text = trial.failure ? failureText(trial.failure).replace(/^./, (first) => first.toUpperCase()) : "It failed.";
    troubles.push({ kind: "failed", text, details: trial.error ?? detailsOf(trial.failure) });
  }
  const odd = trial.odd_ranks.slice(0, MOST_ODD_RANKS).map(oddRankText);
  if (trial.odd_ranks.length > odd.length) odd.push(`There are ${trial.odd_ranks.length - odd.length} more like these.`);
  return [...troubles, ...odd.map((text) => ({ kind: "uneven", text }))];
}
