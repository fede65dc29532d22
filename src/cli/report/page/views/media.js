// Texts, images and histograms: for each name, a card for each selected trial, and one slider over the steps.
import { histogramPlot } from "../charts/histogram.js";
import { matchesSearch } from "../data/filter.js";
import { head, storedIn } from "../data/trials.js";
import { html } from "../dom.js";
import { numberText } from "../format.js";
import { drawWhatIsInView, lazily } from "../lazy.js";
import { changeEntry, entryOf, state } from "../state.js";
import { card, nothing, searchBox, swatch, trialLink } from "../widgets.js";

/** @typedef {import("../data/trials.js").Trial} Trial */
/** @typedef {import("../data/types.js").Summary} Summary */
/** @typedef {import("../data/types.js").StoredAlbum & {trial: Trial}} Album */

/** @type {Map<string, ?Album>} */
const parsed = new Map();

/** @type {(trial: Trial, place: number) => Album | null | undefined} */
function albumOf(trial, place) {
  const key = `${place} ${trial.index}`;
  if (!parsed.has(key)) {
    const stored = /** @type {?import("../data/types.js").StoredAlbum} */ (storedIn(`media-${place}`, trial));
    parsed.set(key, stored && { ...stored, trial });
  }
  return parsed.get(key);
}

/** @type {(name: string, summary: Summary, album: Album, width: number) => Element[]} */
function contentOf(name, { text, image, histogram }, { trial, kept }, width) {
  if (image)
    return [html("img", { src: `data:image/png;base64,${image.png}`, alt: name, class: image.width < width && "enlarged" })];
  if (!histogram) return [html("pre", {}, text)];
  const { count, min, max, sum, non_finite: broken } = histogram;
  const [least, mean, greatest] = [Number(min), Number(sum) / count, Number(max)].map(numberText);
  const totals = [count && `${count} values from ${least} to ${greatest}, mean ${mean}`, broken && `${broken} not finite`].filter(
    Boolean,
  );
  return [
    histogramPlot(
      name,
      histogram,
      kept.flatMap((other) => other.histogram ?? []),
      trial.colour,
      width,
    ),
    html("p", {}, totals.join("; ")),
  ];
}

/** @type {(name: string, album: Album, step: number) => HTMLElement} */
function albumCard(name, album, step) {
  const { trial, logged, kept } = album;
  const summary = kept.filter((one) => one.step <= step).pop();
  const holder = html("div", { class: "medium" });
  const absence = kept.length
    ? `Its first is at step ${kept[0].step}.`
    : "It was left out, to keep this file small. Report on fewer trials to see it.";
  const where = summary && `step ${summary.step}${kept.length < logged ? ` · ${kept.length} of ${logged} kept` : ""}`;
  return card(
    [swatch(trial.colour), trialLink(trial), html("span", { class: "unit" }, where)],
    {},
    lazily(holder, (width) => holder.append(...(summary ? contentOf(name, summary, album, width) : [nothing(absence)]))),
  );
}

/** @type {(name: string, place: number, charted: Trial[]) => HTMLElement | false} */
function mediaSection(name, place, charted) {
  const albums = charted.flatMap((trial) => albumOf(trial, place) ?? []);
  const steps = [...new Set(albums.flatMap(({ kept }) => kept.map(({ step }) => step)))].sort((a, b) => a - b);
  const wanted = Number(entryOf("steps", name) || Infinity);
  const first = Math.max(steps.filter((step) => step <= wanted).length - 1, 0);
  const [cards, label] = [html("div", { class: "cards" }), html("output")];
  /** @param {number} index */
  const show = (index) => {
    label.value = `step ${steps[index]}`;
    cards.replaceChildren(...albums.map((album) => albumCard(name, album, steps[index])));
  };
  show(first);
  // The state changes only when the slider is let go, since that makes the slider anew.
  const range = html("input", {
    id: `steps-${place}`,
    type: "range",
    max: steps.length - 1,
    value: first,
    "aria-label": `Step of ${name}`,
    input: (event) => {
      show(event.target.valueAsNumber);
      drawWhatIsInView();
    },
    change: (event) => changeEntry("steps", name, String(steps[event.target.valueAsNumber]), `steps-${place}`),
  });
  return (
    albums.length > 0 &&
    html(
      "section",
      { class: "group", "data-medium": name },
      html(
        "div",
        { class: "heading" },
        html("h2", {}, name),
        steps.length > 1 && html("label", { class: "toggle" }, range, label),
      ),
      cards,
    )
  );
}

/** @type {import("../widgets.js").View} */
export const mediaView = {
  title: "Media",
  controls: () => [searchBox("media", "Search texts, images and histograms")],
  body: ({ charted }) => {
    const sections = head.media.map((name, place) => matchesSearch(state.media, name) && mediaSection(name, place, charted));
    return sections.some(Boolean) ? sections : [nothing("No text, image or histogram was found in the selected trials.")];
  },
};
