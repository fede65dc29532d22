// Failures, also of attempts that were restarted; dead trials; and damage.
import { head } from "../data/trials.js";
import { troublesOf } from "../data/troubles.js";
import { html, withWholeNumbers } from "../dom.js";
import { badge, card, nothing, trialLink } from "../widgets.js";

/** @param {import("../data/trials.js").Trial} trial */
export const troubleList = (trial) =>
  troublesOf(trial).map(({ kind, text, details }) =>
    html("div", { class: "trouble" }, withWholeNumbers(html("p", {}, badge(kind), text)), details && html("pre", {}, details)),
  );

/** @type {import("../widgets.js").View} */
export const problemsView = {
  title: "Problems",
  body: ({ listed }) => {
    const cards = listed
      .filter((trial) => troublesOf(trial).length)
      .map((trial) => card(trialLink(trial), { "data-key": trial.key }, troubleList(trial)));
    if (head.unread.length) cards.unshift(card("Not in this report", { id: "unread" }, html("pre", {}, head.unread.join("\n"))));
    return cards.length ? cards : [nothing("Nothing went wrong in these trials.")];
  },
};
