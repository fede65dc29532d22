// The difference between two trials.
import { metrics, paramNames, trials } from "../data/trials.js";
import { html } from "../dom.js";
import { numberText } from "../format.js";
import { state } from "../state.js";
import { card, menu, nothing, plainTable, toggle } from "../widgets.js";

/** @typedef {import("../data/trials.js").Trial} Trial */

/** @type {(a: Trial, b: Trial) => import("../dom.js").Child[][]} */
function settingRows(a, b) {
  const rows = [
    ...paramNames([a, b]).map((name) => [name, a.params.get(name)?.exact, b.params.get(name)?.exact]),
    ["(command)", a.command, b.command],
    ["(git commit)", a.git_commit ?? undefined, b.git_commit ?? undefined],
    ["(ranks)", String(a.world_size), String(b.world_size)],
  ];
  return rows
    .filter(([, first, second]) => state.same || first !== second)
    .map(([name, ...texts]) => [
      name,
      ...texts.map((text, side) =>
        html(
          "span",
          { class: texts[0] !== texts[1] && `side-${side}` },
          [a, b][side].unread.includes(String(name))
            ? html("span", { class: "unread" }, text)
            : (text ?? html("i", {}, "not set")),
        ),
      ),
    ]);
}

/** @type {(a: Trial, b: Trial, goal: import("../data/scope.js").Goal | undefined) => import("../dom.js").Child[][]} */
const resultRows = (a, b, goal) =>
  metrics.flatMap((metric) => {
    const values = [a, b].map((trial) => trial.results.get(metric.name)?.last);
    if (values.every((value) => value === undefined) || (!state.same && Object.is(values[0], values[1]))) return [];
    const gain = Number(values[1]) - Number(values[0]);
    const worth = gain * (metric === goal?.metric ? goal.better : metric.better);
    return [
      [
        metric.name,
        ...values.map((value) =>
          value === undefined ? html("i", {}, "not logged") : html("span", { title: String(value) }, numberText(value)),
        ),
        !Number.isNaN(gain) &&
          html("span", { class: worth > 0 ? "better" : worth < 0 && "worse" }, `${gain > 0 ? "+" : ""}${numberText(gain)}`),
      ],
    ];
  });

/** @type {import("../widgets.js").View} */
export const compareView = {
  title: "Compare",
  body: ({ ranked, goal }) => {
    if (trials.length < 2) return [nothing("It takes two trials to compare.")];
    const candidates = [...new Set([...ranked, ...trials])];
    const a = trials.find(({ key }) => key === state.a) ?? candidates[Number(candidates[0].key === state.b)];
    const b = trials.find(({ key }) => key === state.b) ?? candidates[Number(a === candidates[0])];
    const options = candidates.map(({ key, label }) => [key, label]);
    const [settings, results] = [settingRows(a, b), resultRows(a, b, goal)];
    return [
      html(
        "div",
        { class: "controls" },
        menu("a", "The first trial", options, { current: () => a.key, also: { b: b.key } }),
        "against",
        menu("b", "The second trial", options, { current: () => b.key, also: { a: a.key } }),
        toggle("same", "Also what is the same"),
      ),
      card(
        "Parameters",
        { id: "settings" },
        settings.length ? plainTable(["", a.label, b.label], settings) : nothing("They were run alike."),
      ),
      card(
        "Last values",
        { id: "results" },
        results.length ? plainTable(["", a.label, b.label, "change"], results) : nothing("None differs."),
      ),
    ];
  },
};
