// The answer: which trial was best, and what set it apart.
import { curveCard } from "../charts/line_chart.js";
import { axisForCells } from "../charts/scale.js";
import { groupsOf } from "../data/lines.js";
import { compareCells, differingParams, groupBy, head, isSeed } from "../data/trials.js";
import { troublesOf } from "../data/troubles.js";
import { fitted, html, withWholeNumbers } from "../dom.js";
import { countText, durationText, numberText, percentText } from "../format.js";
import { badges, button, card, link, nothing, searchBox, swatch, tagChips, trialLink } from "../widgets.js";
import { trialTable } from "./table.js";

/** @typedef {import("../data/trials.js").Trial} Trial */
/** @typedef {import("../data/scope.js").Goal} Goal */

const RUNNERS_UP = 2;
const MOST_PARAMS = 5;
const MOST_IN_STRIP = 300;
const WIDEST_VALUE_PX = 180;
const TROUBLE_TEXTS = new Map([
  ["failed", "failed"],
  ["dead", "died"],
  ["damaged", "damaged"],
  ["restarted", "restarted after a failure"],
  ["uneven", "had a rank that stood apart"],
]);

/**
 * Of all the trials in the page. Undefined if trainctl has not worked them out for this goal.
 * @param {Goal} goal
 */
const sharesFor = (goal) =>
  goal.better && head.scores_best === (goal.point !== "last") ? new Map(head.importance).get(goal.metric.name) : undefined;

/**
 * The parameters that differ, those with most influence first.
 * @type {(scored: Trial[], goal: Goal) => {name: string, influence: number}[]}
 */
export const byInfluence = (scored, goal) =>
  differingParams(scored)
    .map((name) => ({ name, influence: new Map(sharesFor(goal)).get(name) ?? NaN }))
    .sort((a, b) => Number(isSeed(a.name)) - Number(isSeed(b.name)) || (b.influence || 0) - (a.influence || 0));

/** @type {(among: Trial[], name: string) => string} */
function valuesText(among, name) {
  const cells = among.flatMap((trial) => trial.params.get(name) ?? []).sort(compareCells);
  const texts = [...new Set(cells.map(({ text }) => text))];
  const unset = cells.length < among.length ? ["not set"] : [];
  const isRange = cells.every(({ number }) => number !== undefined);
  const said = texts.length <= 2 ? texts : [isRange ? `${texts[0]} to ${texts.at(-1)}` : countText(texts.length, "value")];
  return [...said.map((text) => fitted(text, WIDEST_VALUE_PX)), ...unset].join(", ");
}

/**
 * Where the trials lie on the parameter's axis, with the leaders in colour.
 * @type {(scored: Trial[], leaders: number, name: string) => HTMLElement}
 */
function strip(scored, leaders, name) {
  const { place } = axisForCells(scored.flatMap((trial) => trial.params.get(name) ?? []));
  return html(
    "div",
    { class: "strip", "aria-hidden": "true" },
    scored
      .map((trial, rank) => {
        const cell = rank % Math.ceil(scored.length / MOST_IN_STRIP) === 0 && trial.params.get(name);
        return cell && html("i", { class: !rank ? "best" : rank < leaders && "leader", style: `left: ${100 * place(cell)}%` });
      })
      .reverse(),
  );
}

/** @type {(scored: Trial[], goal: Goal) => HTMLElement} */
function apartCard(scored, goal) {
  const params = byInfluence(scored, goal).filter(({ name }, index) => !index || !isSeed(name));
  const leaders = Math.ceil(scored.length / 5);
  const rows = params
    .slice(0, MOST_PARAMS)
    .map(({ name, influence }) =>
      html(
        "div",
        { class: "apart", "data-param": name },
        html(
          "div",
          { class: "setting" },
          html("span", { class: "name", title: name }, name),
          html(
            "b",
            { title: scored[0].params.get(name)?.exact, class: scored[0].unread.includes(name) && "unread" },
            scored[0].params.get(name)?.text ?? "not set",
          ),
        ),
        html(
          "div",
          {},
          strip(scored, leaders, name),
          html(
            "p",
            {},
            leaders > 1
              ? `Best ${leaders}: ${valuesText(scored.slice(0, leaders), name)} · all: ${valuesText(scored, name)}`
              : `The others: ${valuesText(scored.slice(1), name)}`,
          ),
        ),
        !Number.isNaN(influence) &&
          html(
            "div",
            { class: "influence", title: "How much of the differences between all the trials this parameter explains" },
            html("b", {}, percentText(influence)),
            "of the spread",
          ),
      ),
    );
  const more =
    params.length > MOST_PARAMS && link({ view: "parameters" }, { class: "quiet" }, `${params.length - MOST_PARAMS} more`);
  return card(
    ["What set it apart", more],
    { id: "apart" },
    rows.length ? rows : nothing("These trials have the same parameters."),
    differingParams(scored).length > 1 && sharesFor(goal)?.length === 0 &&
      html("p", { id: "too-few" }, "Too few trials to tell which mattered most."),
  );
}

/** @type {(scored: Trial[], goal: Goal) => HTMLElement} */
function bestCard(scored, goal) {
  const [best, ...others] = scored.slice(0, 1 + RUNNERS_UP);
  const seeds = scored.filter((trial) => trial.seedGroup === best.seedGroup).map((trial) => Number(goal.score(trial)));
  const note = best.notes.at(-1);
  return card(
    scored.length > 1 ? `Best of ${scored.length} trials` : "Result",
    { id: "best" },
    html("p", { class: "winner" }, swatch(best.colour), trialLink(best), badges(best), tagChips(best)),
    html(
      "p",
      { class: "figure" },
      html("b", { title: String(goal.score(best)) }, numberText(Number(goal.score(best)))),
      goal.metric.unit,
    ),
    html(
      "p",
      {},
      `${goal.point} `,
      html("b", {}, goal.metric.name),
      `, of ${countText(best.steps, "step")} in ${durationText(best.seconds)}`,
    ),
    seeds.length > 1 &&
      html(
        "p",
        { id: "over-seeds" },
        `Its ${seeds.length} seeds have a mean of `,
        html("b", {}, numberText(seeds.reduce((sum, score) => sum + score / seeds.length, 0))),
        `; the worst has ${numberText(goal.better > 0 ? Math.min(...seeds) : Math.max(...seeds))}`,
      ),
    note && html("p", { class: "note" }, note.text),
    html(
      "div",
      { id: "runners-up" },
      others.map((next) =>
        html(
          "p",
          {},
          swatch(next.colour),
          trialLink(next),
          html(
            "span",
            { class: "score" },
            goal.score(next) === goal.score(best) && "tied, ",
            numberText(Number(goal.score(next))),
          ),
          link({ view: "compare", a: best.key, b: next.key }, { class: "action" }, "Compare"),
        ),
      ),
    ),
  );
}

/** @type {(ranked: Trial[], goal: Goal) => import("../dom.js").Child[]} */
function answer(ranked, goal) {
  const scored = ranked.filter((trial) => goal.score(trial) !== undefined);
  if (!goal.better) {
    return [
      card(
        "Which way is better?",
        { id: "best" },
        html("p", {}, "Nothing says so for ", html("b", {}, goal.metric.name), "."),
        html("p", { class: "segments" }, button("Higher", { better: "max" }), button("Lower", { better: "min" })),
      ),
    ];
  }
  if (!scored.length || Number.isNaN(goal.score(scored[0])))
    return [card("No best trial", { id: "best" }, `None has a number for ${goal.metric.name}.`)];
  return [withWholeNumbers(bestCard(scored, goal)), scored.length > 1 && withWholeNumbers(apartCard(scored, goal))];
}

/** @param {Trial[]} ranked */
function warning(ranked) {
  const kinds = groupBy(
    ranked.flatMap((trial) => [...new Set(troublesOf(trial).map(({ kind }) => kind))]),
    (kind) => kind,
  );
  const parts = [...TROUBLE_TEXTS].flatMap(([kind, text]) => (kinds.has(kind) ? [`${kinds.get(kind)?.length} ${text}`] : []));
  if (head.unread.length) parts.push(`${head.unread.length} could not be read`);
  return (
    parts.length > 0 &&
    link(
      { view: "problems" },
      { id: "warning" },
      html("span", {}, `Of these trials, ${parts.join(", ")}.`),
      html("b", {}, "See why"),
    )
  );
}

const columnSearch = searchBox("search", "Search metrics");

/** @type {import("../widgets.js").View} */
export const overviewView = {
  title: "Overview",
  body: (scope) =>
    !scope.ranked.length
      ? [nothing("No trial passes the filter.")]
      : [
          scope.goal && html("div", { class: "answer" }, answer(scope.ranked, scope.goal)),
          warning(scope.ranked),
          scope.goal && curveCard(scope.goal.metric, groupsOf(scope.charted), 240),
          html("div", { class: "heading" }, html("h2", {}, "Trials"), columnSearch),
          trialTable(scope),
        ],
};
