// The list of trials, which filters and selects them for every view.
import { quoted, termsOf } from "../data/filter.js";
import { CHARTED_AT_FIRST, currentGoal, currentScopeOfScore } from "../data/scope.js";
import { groupBy, metrics, trials } from "../data/trials.js";
import { html } from "../dom.js";
import { countText, numberText } from "../format.js";
import { drawWhatIsInView, withRows } from "../lazy.js";
import { state } from "../state.js";
import { button, chartBox, highlighting, menu, searchBox, trialLink } from "../widgets.js";

/** @typedef {import("../data/scope.js").Scope} Scope */

const LIST_ROW_HEIGHT = 28;

/** @type {(key: string, values: string[]) => HTMLElement[]} */
function chips(key, values) {
  const terms = termsOf(state.filter);
  return [...groupBy(values, (value) => value)].map(([value, all]) => {
    const term = `${key}=${quoted(value)}`;
    // A trial has one status, but any number of tags.
    const others = terms.filter((other) => other !== term && !(key === "status" && other.startsWith("status=")));
    const isOn = terms.includes(term);
    const chip = button(
      value,
      { filter: (isOn ? others : [...others, term]).join(" ") },
      {
        id: `chip-${term}`,
        class: key === "tag" ? "tag" : "badge",
        "data-status": key === "status" && value,
        "aria-pressed": String(isOn),
      },
    );
    chip.append(html("b", {}, String(all.length)));
    return chip;
  });
}

/** @param {Scope} scope */
function trialList({ listed, selected, goal }) {
  const body = html("div", { role: "list" });
  return withRows(html("div", { id: "list" }, body), body, {
    count: listed.length,
    height: LIST_ROW_HEIGHT,
    make: (index) => {
      const trial = listed[index];
      const score = goal?.score(trial);
      const flag = trial.damage.length ? "damaged" : trial.status !== "finished" && trial.status;
      return html(
        "div",
        { role: "listitem", ...highlighting([trial]) },
        chartBox(trial, selected, "list"),
        trialLink(trial),
        flag && html("span", { class: "flag", "data-status": flag, title: flag }),
        html("span", { class: "score" }, score !== undefined && numberText(score)),
      );
    },
  });
}

function rankingControls() {
  const names = metrics.map(({ name }) => [name, name]);
  const direction = () => ["min", "", "max"][(currentGoal()?.better ?? 0) + 1];
  return html(
    "div",
    { class: "ranking" },
    html("label", { for: "goal" }, "Rank by"),
    menu("goal", "Metric to rank by", names, { current: () => currentGoal()?.metric.name ?? "", also: { better: "" } }),
    menu(
      "better",
      "Which way is better",
      [
        ["", "which way?"],
        ["max", "highest"],
        ["min", "lowest"],
      ],
      { current: direction },
    ),
    menu(
      "point",
      "Which value counts",
      [
        ["last", "last value"],
        ["best", "best value"],
      ],
      { current: currentScopeOfScore },
    ),
  );
}

/** @param {Scope} scope */
function selectionButtons({ goal }) {
  /** @type {(text: string, show: string) => HTMLElement} */
  const choice = (text, show) =>
    button(text, { show }, { id: `show-${show || "best"}`, "aria-pressed": String(state.show === show) });
  return html(
    "div",
    { class: "segments" },
    choice(`${goal?.better ? "Best" : "Newest"} ${CHARTED_AT_FIRST}`, ""),
    choice("All", "all"),
    choice("None", "none"),
  );
}

/** @returns {{element: HTMLElement, show: (scope: Scope) => void}} */
export function makeSidebar() {
  const [count, selected] = [html("span", { id: "count" }), html("span", { id: "selected" })];
  const [facets, choices] = [html("div", { class: "facets" }), html("div", { class: "choices" })];
  const wide = matchMedia("(min-width: 900px)");
  const summary = html("summary", {}, count, selected);
  const details = html(
    "details",
    { toggle: drawWhatIsInView },
    summary,
    html(
      "div",
      { class: "panel" },
      searchBox("filter", "Filter: a word, lr<0.1, tag=best"),
      facets,
      metrics.length > 0 && rankingControls(),
      choices,
    ),
  );
  const fit = () => {
    details.open = wide.matches;
    summary.tabIndex = wide.matches ? -1 : 0;
  };
  fit();
  wide.addEventListener("change", fit);
  /** @param {Scope} scope */
  const show = (scope) => {
    count.textContent =
      (scope.ranked.length < trials.length ? `${scope.ranked.length} of ` : "") + countText(trials.length, "trial");
    selected.textContent = `${scope.charted.length} selected`;
    facets.replaceChildren(
      ...scope.mistakes.map((text) => html("p", { class: "mistake", role: "alert" }, text)),
      ...chips(
        "status",
        trials.map(({ status }) => status),
      ),
      ...chips(
        "tag",
        trials.flatMap(({ tags }) => tags),
      ),
    );
    choices.replaceChildren(selectionButtons(scope), trialList(scope));
  };
  return { element: html("aside", {}, details), show };
}
