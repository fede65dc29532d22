// Puts the page together, and draws it again whenever the state changes.
import { hideTooltip } from "./charts/tooltip.js";
import { currentScope } from "./data/scope.js";
import { head, trials } from "./data/trials.js";
import { troublesOf } from "./data/troubles.js";
import { html, present } from "./dom.js";
import { countText } from "./format.js";
import { drawWhatIsInView } from "./lazy.js";
import { followState, state } from "./state.js";
import { compareView } from "./views/compare.js";
import { curvesView } from "./views/curves.js";
import { mediaView } from "./views/media.js";
import { overviewView } from "./views/overview.js";
import { parametersView } from "./views/parameters.js";
import { problemsView } from "./views/problems.js";
import { makeSidebar } from "./views/sidebar.js";
import { timelineView } from "./views/timeline.js";
import { trialView } from "./views/trial.js";
import { highlight, link, menu, showStateInControls } from "./widgets.js";

const VIEWS = new Map([
  ["", overviewView],
  ["curves", curvesView],
  ["parameters", parametersView],
  ["compare", compareView],
  ["media", mediaView],
  ["timeline", timelineView],
  ["problems", problemsView],
  ["trial", trialView],
]);

const experiments = [...new Set(trials.map((trial) => trial.experiment))].join(", ");
const sidebar = makeSidebar();
const [tabs, controls, body] = [html("nav"), html("div", { class: "controls" }), html("div", { id: "view" })];
const main = html("main", { tabindex: -1 }, controls, body);
/** @type {import("./widgets.js").View | undefined} */
let shownView;
let shownWidth = 0;
const dark = matchMedia("(prefers-color-scheme: dark)");

/** @type {(current: import("./widgets.js").View, problems: number) => HTMLElement[]} */
const tabLinks = (current, problems) =>
  [...VIEWS]
    .filter(([, view]) => view.title && (view !== mediaView || head.media.length))
    .map(([name, view]) =>
      link(
        { view: name, trial: "" },
        { id: `tab-${name || "overview"}`, "aria-current": view === current && "page" },
        view.title,
        view === problemsView && problems > 0 && html("b", {}, String(problems)),
      ),
    );

function draw() {
  const [scope, view, focused] = [currentScope(), VIEWS.get(state.view) ?? overviewView, document.activeElement];
  document.documentElement.dataset.theme = state.theme || (dark.matches ? "dark" : "light");
  hideTooltip();
  highlight([]);
  tabs.replaceChildren(...tabLinks(view, head.unread.length + scope.ranked.filter((trial) => troublesOf(trial).length).length));
  sidebar.show(scope);
  if (view !== shownView) controls.replaceChildren(...present(view.controls?.() ?? []));
  body.replaceChildren(...present(view.body(scope)));
  showStateInControls();
  drawWhatIsInView();
  if (focused && focused !== document.activeElement) (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
  [shownView, shownWidth] = [view, innerWidth];
}

document.title = `${experiments}: ${countText(trials.length, "trial")}`;
document.body.append(
  html(
    "header",
    {},
    html("h1", { title: experiments }, experiments),
    tabs,
    menu("theme", "Colours", [
      ["", "Auto"],
      ["light", "Light"],
      ["dark", "Dark"],
    ]),
  ),
  html("button", { id: "skip", click: () => main.focus({ preventScroll: true }) }, "Skip the list of trials"),
  html("div", { class: "layout" }, sidebar.element, main),
);
// A phone's height changes as it scrolls, and that needs no new charts.
addEventListener("resize", () => (innerWidth === shownWidth ? drawWhatIsInView() : draw()));
dark.addEventListener("change", draw);
followState(draw);
