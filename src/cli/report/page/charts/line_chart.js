// One metric's curves.
import { firstFrom, linesOf, smoothingWeight } from "../data/lines.js";
import { html, svg } from "../dom.js";
import { countText } from "../format.js";
import { lazily } from "../lazy.js";
import { changeEntry, entryOf, state } from "../state.js";
import { card, metricTitle, nothing } from "../widgets.js";
import { CHART_HEIGHT, frameFor, offMark, onDrag } from "./frame.js";
import { addReadout } from "./readout.js";
import { rangeOf, scaleOver, usualAmong } from "./scale.js";

/** @typedef {import("../data/lines.js").Line} Line */
/** @typedef {import("../data/lines.js").Point} Point */
/** @typedef {import("./frame.js").Frame} Frame */
/** @typedef {import("./scale.js").Scale} Scale */

const MOST_BANDS = 24; // more of them hide the lines, and are slow to paint
const MOST_DOTS = 24;
const STRAY_SHARE = 0.05;
const LARGE_HEIGHT = 480;
const [POINTS_PER_PX, FEWEST_POINTS] = [14, 20]; // for all of many curves, and for each

/** @param {number} value */
const isDrawable = (value) => !state.log || value > 0;

/** @param {string} name */
function zoomOf(name) {
  const range = entryOf("zoom", name).split("_").map(Number);
  return range.length === 2 && range.every(Number.isFinite) && range[0] < range[1] ? range : undefined;
}

/** @type {(name: string, range: number[]) => void} */
const zoomTo = (name, range) => changeEntry("zoom", name, range.map((x) => Number(x.toPrecision(12))).join("_"));

/**
 * With one more on each side, so that the line reaches the edges.
 * @type {(points: Point[], range: number[]) => Point[]}
 */
const within = (points, [low, high]) =>
  points.slice(
    Math.max(firstFrom(points, low) - 1, 0),
    firstFrom(points, high) + (points.at(-1)?.x === high ? points.length : 1),
  );

/** @type {(points: Point[]) => {point: Point, x: number, value: number}[]} */
const spikesOf = (points) =>
  points
    .filter(({ sample }) => sample?.spikes)
    .flatMap((point) =>
      (point.sample?.spikes ?? []).map(({ step, value }) => ({ point, x: state.x === "time" ? point.x : step, value })),
    );

/**
 * A test for those of a curve's values that the axis must reach. Only a few stray points may fail it.
 * @type {(points: Point[], range: number[], isUsual: (value: number) => boolean) => (value: number) => boolean}
 */
function bodyOf(points, [low, high], isUsual) {
  const inView = points.filter(({ x }) => x >= low && x <= high);
  const values = (inView.length ? inView : points).map(({ y }) => y);
  /** @param {(value: number) => boolean} test */
  const leavesOnlyStrays = (test) =>
    values.filter((value) => !test(value)).length <= Math.max(values.length * STRAY_SHARE, Number(values.length > 2));
  if (leavesOnlyStrays(isUsual)) return isUsual;
  const isUsualHere = usualAmong(
    values.map((value) => [value]),
    Boolean(state.log),
  );
  /** @param {number} value */
  const isEither = (value) => isUsual(value) || isUsualHere(value);
  return leavesOnlyStrays(isEither) ? isEither : () => true;
}

/** @type {(curves: Point[][], range: number[], withBands: boolean) => Scale} */
function verticalScale(curves, range, withBands) {
  const ends = curves.filter((points) => points.length).map((points) => rangeOf(points.map(({ y }) => y)));
  const isUsual = state.outliers ? () => true : usualAmong(ends, Boolean(state.log));
  let [least, greatest] = [Infinity, -Infinity];
  for (const points of curves) {
    const isOfBody = bodyOf(points, range, isUsual);
    /** @param {number} value */
    const include = (value) => {
      if ((value >= least && value <= greatest) || !isDrawable(value) || !isOfBody(value)) return;
      [least, greatest] = [Math.min(least, value), Math.max(greatest, value)];
    };
    for (const { y } of points) include(y);
    for (const { value } of spikesOf(points)) include(value);
    for (const { low, high } of withBands ? points : []) [low, high].forEach(include);
  }
  return scaleOver(least <= greatest ? [least, greatest] : [1, 1], { log: Boolean(state.log), margin: 0.05 });
}

/** @type {(frame: Frame, across: Scale, up: Scale, line: Line, points: Point[], withBand: boolean) => SVGElement} */
function drawLine(frame, across, up, line, points, withBand) {
  const snap = withBand ? Number : Math.round; // whole numbers are much quicker to write and to parse
  /** @type {(x: number, value: number) => string} */
  const at = (x, value) => `${snap(frame.x(across.place(x)))} ${snap(frame.y(up.place(value)))}`;
  /** @type {(kind: string, d: string | false) => SVGElement | false} */
  const path = (kind, d) => Boolean(d) && svg("path", { class: kind, d });
  const places = points.map(({ x, y }) => at(x, y));
  const hasBand = withBand && points.some(({ low, high }) => low < high);
  const isWhole =
    withBand && points.length > 0 && points.every(({ sample, isEstimate }) => (sample ? sample.count === 1 : !isEstimate));
  const isLogged = isWhole && smoothingWeight() > 0;
  const parts = [
    path(
      "band",
      hasBand &&
        `M${[...points.map(({ x, high }) => at(x, high)), ...points.map(({ x, low }) => at(x, low)).reverse()].join(" ")}z`,
    ),
    path("logged", isLogged && `M${points.map(({ x, y, sample }) => at(x, sample?.value ?? y)).join(" ")}`),
    path(
      "spikes",
      spikesOf(points)
        .map(({ point, x, value }) => `M${at(x, point.y)} ${at(x, value)}`)
        .join(""),
    ),
    path(places.length > frame.width ? "line dense" : "line", places.length > 1 && `M${places.join(" ")}`),
    path("dots", places.length <= (isWhole ? MOST_DOTS : 1) && places.map((place) => `M${place}h0`).join("")),
  ].flatMap((part) => part || []);
  const whole = parts.length === 1 ? parts[0] : svg("g", {}, parts); // hundreds of groups are slow to lay out
  whole.setAttribute("data-trial", line.members[0].key);
  whole.style.color = line.colour;
  return whole;
}

/**
 * Marks where the line leaves the chart, and where it was not finite.
 * @type {(frame: Frame, across: Scale, up: Scale, line: Line, points: Point[]) => string}
 */
function offMarks(frame, across, up, line, points) {
  /** @param {number} value */
  const isOff = (value) => isDrawable(value) && Math.abs(up.place(value) - 0.5) > 0.5;
  const leaving = points.filter(({ y }, index) => isOff(y) && !(index && isOff(points[index - 1].y)));
  const spikes = spikesOf(points)
    .filter(({ point, value }) => isOff(value) && !isOff(point.y))
    .map(({ x, value }) => ({ x, y: value }));
  // Of a run of values that are not finite, only the first.
  const gaps = line.broken.map(({ x }) => firstFrom(points, x));
  const broken = line.broken.filter((_, index) => gaps[index] !== gaps[index - 1]);
  return [...leaving, ...spikes, ...broken]
    .filter(({ x }) => Math.abs(across.place(x) - 0.5) <= 0.5)
    .map(({ x, y }) => {
      const isAbove = !(up.place(y) < 0);
      return offMark(frame.x(across.place(x)), frame.y(Number(isAbove)), y, isAbove);
    })
    .join("");
}

/** @param {Line[]} lines */
function remarks(lines) {
  const broken = lines
    .flatMap((line) => line.broken.slice(0, 1))
    .map(({ trial, y, sample }) => `${trial.label}: ${y} at step ${sample?.step}`);
  const hidden = lines.filter(({ points }) => points.some(({ y }) => !isDrawable(y))).length;
  return [
    ...broken,
    ...(hidden ? [`${countText(hidden, "curve")} with values of 0 or less, which a log scale cannot show`] : []),
  ].join("; ");
}

/** @type {(holder: HTMLElement, name: string, lines: Line[], size: {width: number, height: number}) => void} */
function drawChart(holder, name, lines, size) {
  const zoom = zoomOf(name);
  const range =
    zoom ??
    rangeOf(lines.flatMap(({ points, broken }) => [...points.slice(0, 1), ...points.slice(-1), ...broken].map(({ x }) => x)));
  const curves = lines.map(({ points }) => within(points, range).filter(({ y }) => isDrawable(y)));
  const withBands = lines.length <= MOST_BANDS;
  const across = scaleOver(range, { margin: zoom ? 0 : 0.01, whole: state.x !== "time", seconds: state.x === "time" });
  const up = verticalScale(curves, range, withBands);
  const frame = frameFor(name, size, across, curves.some((points) => points.length) ? up : null);
  frame.root.classList.add("curves", withBands ? "few" : "many");
  for (let index = lines.length - 1; index >= 0; index--) {
    // the best ends up on top
    frame.area.append(drawLine(frame, across, up, lines[index], curves[index], withBands));
    const d = offMarks(frame, across, up, lines[index], curves[index]);
    if (d) frame.over.append(svg("path", { class: "off", d, style: `color: ${lines[index].colour}` }));
  }
  addReadout(holder, frame, across, up, lines, (ends) => zoomTo(name, ends));
  const selection = frame.area.appendChild(svg("rect", { class: "selection", height: frame.height }));
  onDrag(
    frame.root,
    (event) => frame.pointer(event).x,
    (low, high, isDone) => {
      selection.setAttribute("x", String(low));
      selection.setAttribute("width", String(high - low));
      if (isDone) zoomTo(name, [across.valueAt(low / frame.width), across.valueAt(high / frame.width)]);
    },
  );
  frame.root.addEventListener("dblclick", () => zoomTo(name, []));
  const said = remarks(lines);
  holder.append(frame.root, html("p", { class: "remarks", title: said }, said));
}

/**
 * @param {import("../data/trials.js").Metric} metric
 * @param {import("../data/lines.js").Group[]} groups
 */
export function curveCard(metric, groups, usualHeight = CHART_HEIGHT) {
  const { name, place } = metric;
  const isLarge = Boolean(entryOf("large", name));
  const height = isLarge ? LARGE_HEIGHT : usualHeight;
  const holder = html("div", { id: `chart-${place}`, class: "holder", tabindex: 0, style: `height: ${height}px` });
  lazily(holder, (width) => {
    const count = groups.flatMap(({ members }) => members).length;
    const isCrowded = count > MOST_BANDS && !zoomOf(name);
    const most = isCrowded ? Math.max(Math.round((width * POINTS_PER_PX) / count), FEWEST_POINTS) : Infinity;
    const lines = linesOf(groups, metric, most);
    if (lines.length) drawChart(holder, name, lines, { width, height });
    else holder.append(nothing("No selected trial has this metric."));
  });
  const reset = zoomOf(name) && html("button", { class: "quiet", click: () => zoomTo(name, []) }, "Zoom out");
  const settings = [state.x === "time" && "by time", smoothingWeight() && "smoothed", state.log && "log scale"].filter(Boolean);
  const drawn = settings.length > 0 && html("span", { class: "unit name" }, settings.join(", "));
  const resize = html(
    "button",
    { id: `large-${place}`, class: "quiet", click: () => changeEntry("large", name, isLarge ? "" : "1") },
    isLarge ? "Shrink" : "Enlarge",
  );
  return card([...metricTitle(metric), drawn, reset, resize], { "data-metric": name, "data-large": isLarge }, holder);
}
