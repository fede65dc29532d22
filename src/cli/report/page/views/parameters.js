// The parameters against the score: all together, and one at a time.
import { CHART_HEIGHT } from "../charts/frame.js";
import { PARALLEL_HEIGHT, parallelPlot } from "../charts/parallel.js";
import { scatterPlot } from "../charts/scatter.js";
import { differingParams, trials } from "../data/trials.js";
import { html } from "../dom.js";
import { percentText } from "../format.js";
import { lazily } from "../lazy.js";
import { card, nothing, toggle } from "../widgets.js";
import { byInfluence } from "./overview.js";

/** @type {import("../widgets.js").View} */
export const parametersView = {
  title: "Parameters",
  controls: () => [toggle("log", "Log scale"), toggle("outliers", "Outliers")],
  body: ({ ranked, selected, goal }) => {
    if (!goal) return [nothing("These trials logged no metrics.")];
    const [all, scored] = [trials, ranked].map((among) => among.filter((trial) => goal.score(trial) !== undefined));
    const names = differingParams(all);
    if (!names.length) return [nothing(`No parameter differs among the trials that have ${goal.metric.name}.`)];
    const wide = html("div", { class: "wide", style: `min-height: ${PARALLEL_HEIGHT}px` });
    return [
      card(
        ["All parameters", html("span", { class: "unit" }, "Drag along an axis to filter. Stronger lines are better trials.")],
        { id: "parallel" },
        lazily(wide, (width) => wide.append(parallelPlot(names, all, scored, goal, Math.floor(width)))),
      ),
      html("div", { class: "heading" }, html("h2", {}, `The ${goal.point} ${goal.metric.name}, by parameter`)),
      html(
        "div",
        { class: "cards" },
        byInfluence(scored, goal).map(({ name, influence }) => {
          const holder = html("div", { class: "holder", style: `height: ${CHART_HEIGHT}px` });
          const share =
            !Number.isNaN(influence) && html("span", { class: "unit" }, `explains ${percentText(influence)} of the spread`);
          return card(
            [html("span", { class: "name", title: name }, name), share],
            { "data-param": name },
            lazily(holder, (width) => holder.append(...scatterPlot(name, scored, selected, goal, width))),
          );
        }),
      ),
    ];
  },
};
