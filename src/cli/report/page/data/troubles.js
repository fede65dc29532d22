// What went wrong with a trial, in sentences.

/** @typedef {import("./trials.js").Trial} Trial */
/** @typedef {{kind: string, text: string, details?: string}} Trouble `kind` is "damaged", "dead", "failed" or "restarted" */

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

/** @type {(trial: Trial) => Trouble[]} */
export function troublesOf(trial) {
  /** @type {Trouble[]} */
  const troubles = trial.damage.map((text) => ({ kind: "damaged", text }));
  for (const [index, { failure, status }] of trial.attempts.slice(0, -1).entries()) {
    if (!failure && status !== "dead" && status !== "failed") continue;
    const cause = failure ? failureText(failure) : status === "dead" ? "its job vanished" : "it failed";
    troubles.push({
      kind: "restarted",
      text: `Attempt ${index + 1} of ${trial.attempts.length}: ${cause}`,
      details: detailsOf(failure),
    });
  }
  if (trial.status === "dead") {
    troubles.push({ kind: "dead", text: `Its job vanished after ${trial.steps} steps, and could not record why.` });
  } else if (trial.failure || trial.status === "failed") {
    const text = trial.failure ? failureText(trial.failure).replace(/^./, (first) => first.toUpperCase()) : "It failed.";
    troubles.push({ kind: "failed", text, details: trial.error ?? detailsOf(trial.failure) });
  }
  return troubles;
}
