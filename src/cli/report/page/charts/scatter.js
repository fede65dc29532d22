// One parameter against the score.
import { html, svg } from "../dom.js";
import { numberText } from "../format.js";
import { change, state } from "../state.js";
import { swatch } from "../widgets.js";
import { frameFor, offMark } from "./frame.js";
import { axisForCells, axisForScores } from "./scale.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("../data/trials.js").Trial} Trial */
/** @typedef {import("../data/scope.js").Goal} Goal */

/** @type {(scored: Trial[], goal: Goal) => ReturnType<typeof axisForScores>} */
export const scoreAxis = (scored, goal) =>
  axisForScores(
    scored.map((trial) => Number(goal.score(trial))),
    { log: Boolean(state.log), withOutliers: Boolean(state.outliers), better: goal.better },
  );

/**
 * Attributes for a trial's mark, which then tells its values and opens it.
 * @type {(trial: Trial, goal: Goal, names: string[]) => import("../dom.js").Attributes}
 */
export const markOf = (trial, goal, names) => ({
  "data-trial": trial.key,
  pointermove: (event) =>
    showTooltip(
      event,
      html("h4", {}, swatch(trial.colour), trial.label),
      html(
        "table",
        {},
        [
          ...names.map((name) => [name, trial.params.get(name)?.text ?? "–"]),
          [goal.metric.name, numberText(Number(goal.score(trial)))],
        ].map(([name, text]) => html("tr", {}, html("td", {}, name), html("td", { class: "value" }, text))),
      ),
    ),
  pointerleave: hideTooltip,
  click: () => change({ view: "trial", trial: trial.key }),
});

/** @type {(name: string, scored: Trial[], selected: Set<string>, goal: Goal, width: number) => Element[]} */
export function scatterPlot(name, scored, selected, goal, width) {
  const rows = scored.flatMap((trial) => {
    const cell = trial.params.get(name);
    return cell ? [{ trial, cell, score: Number(goal.score(trial)) }] : [];
  });
  const across = axisForCells(rows.map(({ cell }) => cell));
  const up = scoreAxis(scored, goal);
  const frame = frameFor(`${goal.metric.name} against ${name}`, { width }, across.scale, up.scale);
  for (const { trial, cell, score } of [...rows].reverse()) {
    const [x, y] = [frame.x(across.place(cell)), frame.y(up.place(score))];
    const mark = { ...markOf(trial, goal, [name]), style: `color: ${selected.has(trial.key) ? trial.colour : "var(--faint)"}` };
    frame.over.append(
      up.isOff(score)
        ? svg("path", { ...mark, class: "mark off", d: offMark(x, y, score, up.place(score) > 0) })
        : svg("circle", { ...mark, class: "mark", cx: x, cy: y, r: rows.length > 60 ? 3.5 : 5 }),
    );
  }
  const off = rows
    .filter(({ score }) => up.isOff(score))
    .map(({ trial, score }) => `${trial.label}: ${numberText(score)}`)
    .join("; ");
  return [frame.root, html("p", { class: "remarks", title: off }, off && `At the edge: ${off}`)];
}
