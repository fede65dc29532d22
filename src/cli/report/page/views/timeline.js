// Each trial's attempts and checkpoints, from its first start to its end, and where that time went.
import { failureText, resumptionText } from "../data/troubles.js";
import { html, withWholeNumbers } from "../dom.js";
import { countText, dateText, durationText, percentText } from "../format.js";
import { lazily } from "../lazy.js";
import { badges, nothing, trialLink } from "../widgets.js";

/** @typedef {import("../data/trials.js").Trial} Trial */

const MOST_RESTARTS = 10; // the latest
const PARTS = ["training", "starting", "saving", "lost", "down"];

/**
 * One that could not record its end lasted until the last sign of life.
 * @param {Trial} trial
 */
const spansOf = (trial) =>
  trial.attempts.map((attempt, index) => {
    const [start, next] = [attempt.started ?? 0, trial.attempts[index + 1]];
    const lastSign = Math.max(
      trial.updated ?? 0,
      (trial.attempts[0].started ?? 0) + trial.seconds,
      ...trial.checkpoints.map(({ created }) => created),
    );
    return {
      attempt,
      start,
      end: Math.max(attempt.ended || (next?.started ?? lastSign), start),
      status: next ? attempt.status : trial.status,
    };
  });

/** @param {Trial} trial */
function attemptsBar(trial) {
  const spans = spansOf(trial);
  const [start, end] = [spans[0]?.start ?? 0, spans.at(-1)?.end ?? 0];
  /** @param {number} seconds */
  const share = (seconds) => `${Math.min(Math.max((100 * seconds) / (end - start || 1), 0), 100)}%`;
  const attempts = spans.map(({ attempt: { first_step: step, world_size: ranks, failure }, ...span }, index) =>
    html("span", {
      class: "attempt",
      "data-status": span.status,
      style: `left: ${share(span.start - start)}; width: ${share(span.end - span.start)}`,
      title: [
        `Attempt ${index + 1}: ${span.status}`,
        `${durationText(span.end - span.start)} on ${countText(ranks ?? 0, "rank")}`,
        typeof step === "number" && step >= 0 && `from step ${step}`,
        failure && failureText(failure),
      ]
        .filter(Boolean)
        .join(", "),
    }),
  );
  const checkpoints = trial.checkpoints.map(({ name, next_step: step, bytes, created }) =>
    html("span", {
      class: "checkpoint",
      style: `left: ${share(created - start)}`,
      title: `${name}: resumes at step ${step}, ${bytes.toLocaleString("en")} bytes`,
    }),
  );
  const counts = `${countText(spans.length, "attempt")}, ${countText(checkpoints.length, "checkpoint")}`;
  return html(
    "div",
    {},
    html("div", { class: "track" }, attempts, checkpoints),
    html("p", {}, spans.length ? `${counts}, ${durationText(end - start)} from ${dateText(start)}` : counts),
    spans
      .slice(0, -1)
      .map(({ status }, index) => `Attempt ${index + 1}: ${status}. ${resumptionText(trial, index)}`)
      .slice(-MOST_RESTARTS)
      .map((text) => withWholeNumbers(html("p", { class: "restart" }, text))),
  );
}

/** @param {Trial} trial */
function goodputBar({ goodput }) {
  const parts = PARTS.map((part) => ({ part, seconds: goodput?.[part] ?? 0 })).filter(({ seconds }) => seconds > 0);
  const whole = parts.reduce((sum, { seconds }) => sum + seconds, 0);
  return html(
    "div",
    { class: "goodput" },
    html(
      "div",
      { class: "track" },
      parts.map(({ part, seconds }) =>
        html("span", {
          "data-part": part,
          style: `width: ${(100 * seconds) / whole}%`,
          title: `${part}: ${durationText(seconds)}`,
        }),
      ),
    ),
    html("p", {}, whole ? `${percentText((goodput?.training ?? 0) / whole)} was training` : "No goodput was recorded"),
    html("p", { class: "parts" }, parts.map(({ part, seconds }) => `${part} ${durationText(seconds)}`).join(", ")),
  );
}

/** @param {Trial} trial */
export function timelineRow(trial) {
  const row = html("div", { class: "timeline", "data-key": trial.key });
  return lazily(row, () =>
    row.append(html("div", {}, trialLink(trial), html("p", {}, badges(trial))), attemptsBar(trial), goodputBar(trial)),
  );
}

export const timelineKey = () =>
  html(
    "div",
    { class: "key" },
    html("span", {}, html("span", { class: "checkpoint" }), "checkpoint that is kept"),
    PARTS.map((part) => html("span", {}, html("span", { class: "swatch", "data-part": part }), part)),
  );

/** @type {import("../widgets.js").View} */
export const timelineView = {
  title: "Timeline",
  body: ({ listed }) => [
    listed.length
      ? html("section", { class: "card" }, timelineKey(), listed.map(timelineRow))
      : nothing("No trial passes the filter."),
  ],
};
