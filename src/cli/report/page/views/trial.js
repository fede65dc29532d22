// All about one trial.
import { metrics, trials } from "../data/trials.js";
import { html } from "../dom.js";
import { dateText, durationText, numberText } from "../format.js";
import { state } from "../state.js";
import { badges, card, link, nothing, plainTable, swatch, tagChips } from "../widgets.js";
import { troubleList } from "./problems.js";
import { timelineKey, timelineRow } from "./timeline.js";

/** @type {(value: number, step: number) => HTMLElement | false} */
const valueWithStep = (value, step) =>
  step >= 0 &&
  html("span", {}, html("span", { title: String(value) }, numberText(value)), html("span", { class: "unit" }, ` at ${step}`));

/** @param {import("../data/trials.js").Trial} trial */
const resultsTable = (trial) =>
  plainTable(
    ["", "last", "lowest", "highest"],
    metrics.flatMap(({ name }) => {
      const own = trial.results.get(name);
      return own
        ? [
            [
              name,
              valueWithStep(own.last, own.lastStep),
              valueWithStep(own.low, own.lowStep),
              valueWithStep(own.high, own.highStep),
            ],
          ]
        : [];
    }),
  );

/** @type {import("../widgets.js").View} */
export const trialView = {
  title: "",
  body: () => {
    const trial = trials.find(({ key }) => key === state.trial);
    if (!trial) return [nothing("That trial is not in this report.")];
    const troubles = troubleList(trial);
    const facts = [
      ["id", trial.id],
      ["directory", trial.directory],
      ["command", trial.command],
      ["git commit", trial.git_commit],
      ["steps", `${trial.steps} in ${durationText(trial.seconds)}`],
      ["ranks", String(trial.world_size)],
      ["given, but unread", trial.unread.join(", ")],
    ];
    return [
      html(
        "section",
        { class: "card", id: "facts" },
        html(
          "p",
          { class: "winner" },
          swatch(trial.colour),
          html("span", { class: "name" }, trial.label),
          badges(trial),
          tagChips(trial),
          link({ view: "curves", show: trial.key, filter: "" }, { class: "action" }, "Its curves"),
          trials.length > 1 && link({ view: "compare", a: "", b: trial.key }, { class: "action" }, "Compare"),
        ),
        trial.notes.map(({ time, text }) =>
          html("p", { class: "note" }, text, html("span", { class: "unit" }, ` ${dateText(time)}`)),
        ),
        plainTable(
          [],
          facts.filter(([, text]) => text),
        ),
      ),
      troubles.length > 0 && card("Problems", {}, troubles),
      card("Timeline", {}, timelineKey(), timelineRow(trial)),
      trial.params.size > 0 &&
        card(
          "Parameters",
          { id: "settings" },
          plainTable(
            [],
            [...trial.params].map(([name, { exact, unread }]) => [name, html("span", { class: unread && "unread" }, exact)]),
          ),
        ),
      trial.results.size > 0 && card("Metrics", { id: "results" }, resultsTable(trial)),
    ];
  },
};
