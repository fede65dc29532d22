// Draws the report. Users' text only ever goes into the page as text nodes.
"use strict";

const COLOURS = ["#2f6fdb", "#e0701b", "#1f9d55", "#c9314b", "#8652cc", "#8a5a44", "#d64fa8", "#0f9bab", "#8f8f14", "#5d6878"];
const SHOWN_AT_FIRST = 20;
const MOST_IN_LEGEND = 8;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const trials = data.trials.map((trial, index) => ({
  ...trial.facts,
  series: trial.series,
  colour: COLOURS[index % COLOURS.length],
  shown: index >= data.trials.length - SHOWN_AT_FIRST,
}));
const plots = { curves: [], params: [] };
let order = { column: null, sign: 1 };

function element(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

// A user's name may be "constructor", which every object inherits.
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);
const finite = (value) => (typeof value === "number" ? value : null);

function lastValue(trial, name) {
  const value = own(trial.metrics, name)?.last;
  return value === undefined ? undefined : Number(value);
}

function brief(value) {
  if (value === undefined || value === null) return "";
  if (typeof value !== "number") return typeof value === "string" ? value : JSON.stringify(value);
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return String(value);
  const rounded = Number(value.toPrecision(5));
  return Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9 ? rounded.toExponential() : String(rounded);
}

function compare(a, b) {
  return typeof a === "number" && typeof b === "number" ? Math.sign(a - b) || 0 : brief(a).localeCompare(brief(b));
}

const columns = [
  ...["name", "id", "status", "steps"].map((key) => ({ title: key, value: (trial) => trial[key] })),
  { title: "seconds", value: (trial) => trial.time_total_s },
  ...data.params.map((name) => ({ title: name, value: (trial) => own(trial.params, name) })),
  ...data.metrics.map((name) => ({ title: name, value: (trial) => lastValue(trial, name) })),
];

function sortedTrials() {
  if (!order.column) return trials;
  const missing = (value) => value === undefined || Number.isNaN(value);
  return [...trials].sort((first, second) => {
    const [a, b] = [order.column.value(first), order.column.value(second)];
    return missing(a) || missing(b) ? missing(a) - missing(b) : order.sign * compare(a, b);
  });
}

function drawRows() {
  const body = byId("trials").tBodies[0];
  body.replaceChildren();
  for (const trial of sortedTrials()) {
    const row = element(body, "tr");
    const cell = element(row, "td");
    const box = Object.assign(element(cell, "input"), { type: "checkbox", checked: trial.shown, ariaLabel: `Chart ${trial.name}` });
    box.onchange = () => {
      trial.shown = box.checked;
      drawCurves();
    };
    Object.assign(element(cell, "span"), { className: "swatch" }).style.background = trial.colour;
    for (const column of columns) {
      const text = brief(column.value(trial));
      Object.assign(element(row, "td", text), { title: text, className: column === columns[2] ? trial.status : "" });
    }
  }
}

function drawHeadings() {
  const row = element(byId("trials").tHead, "tr");
  element(row, "th");
  for (const column of columns) {
    const heading = element(row, "th");
    element(heading, "button", column.title).onclick = () => {
      order = { column, sign: order.column === column ? -order.sign : 1 };
      for (const other of row.children) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
      drawRows();
    };
  }
}

// An exponential moving average, corrected for its start at zero.
function smooth(values, weight) {
  let [sum, total] = [0, 0];
  return values.map((value) => {
    if (value === null) return null;
    [sum, total] = [sum * weight + value, total * weight + 1];
    return sum / total;
  });
}

const tickTexts = (plot, ticks) => ticks.map(brief);

function addPlot(kind, title, options, tables, note = "") {
  const holder = element(byId(kind), "div");
  element(holder, "h3", title);
  const axes = [options.xAxis ?? { values: tickTexts }, { size: 70, values: tickTexts }];
  const plot = new uPlot({ width: holder.clientWidth, height: 260, axes, ...options }, uPlot.join(tables), holder);
  if (note) element(holder, "div", note).className = "hint";
  plots[kind].push(plot);
  return plot;
}

function clearPlots(kind) {
  for (const plot of plots[kind].splice(0)) plot.destroy();
  byId(kind).replaceChildren();
}

function drawCurve(name, index) {
  const log = byId("log").checked;
  const drawable = (value) => (log && value <= 0 ? null : finite(value));
  const [series, bands, tables, broken] = [[{ label: "step" }], [], [], []];
  const charted = trials.filter((trial) => trial.shown && trial.series[index].length);
  for (const trial of charted) {
    const points = trial.series[index];
    const field = (place) => points.map((point) => drawable(point[place]));
    const table = [points.map(([step]) => step), smooth(field(1), Number(byId("smoothing").value))];
    series.push({ label: trial.name, stroke: trial.colour, width: 1.5, value: (plot, value) => brief(value), points: { show: points.length < 30, size: 5 } });
    if (byId("bands").checked && points[0].length > 2) {
      table.push(field(3), field(2));
      bands.push({ series: [series.length, series.length + 1], fill: `${trial.colour}26` });
      const edge = () => ({ class: "edge", stroke: "transparent", points: { show: false } });
      series.push(edge(), edge());
    }
    tables.push(table);
    const first = points.find(([, value]) => finite(value) === null);
    if (first) broken.push(`${trial.name}: ${first[1]} at step ${first[0]}`);
  }
  if (!tables.length) return;
  const unit = own(data.described, name).unit;
  const options = { series, bands, legend: { show: charted.length <= MOST_IN_LEGEND }, scales: { x: { time: false }, y: { distr: log ? 3 : 1 } } };
  const plot = addPlot("curves", unit ? `${name} (${unit})` : name, options, tables, broken.join("; "));
  for (const row of plot.root.querySelectorAll(".u-legend .edge")) row.remove();
  plot.metric = name;
}

function drawCurves() {
  const isZoomed = ({ scales: { x }, data: [steps] }) => x.min > steps[0] || x.max < steps.at(-1);
  const zooms = new Map(plots.curves.filter(isZoomed).map((plot) => [plot.metric, { min: plot.scales.x.min, max: plot.scales.x.max }]));
  const scrolled = window.scrollY;
  clearPlots("curves");
  data.metrics.forEach(drawCurve);
  for (const plot of plots.curves) if (zooms.has(plot.metric)) plot.setScale("x", zooms.get(plot.metric));
  window.scrollTo(0, scrolled);
}

function drawParam(name, metric) {
  const scored = trials.filter((trial) => own(trial.params, name) !== undefined && Number.isFinite(lastValue(trial, metric)));
  if (!scored.length) return;
  const values = scored.map((trial) => trial.params[name]);
  const kinds = values.every((value) => typeof value === "number") ? null : [...new Set(values.map(brief))].sort();
  const places = kinds ? values.map((value) => kinds.indexOf(brief(value))) : values;
  const [least, greatest] = [Math.min(...places), Math.max(...places)];
  const log = !kinds && least > 0 && greatest / least >= 30;
  const margin = kinds ? 0.5 : (greatest - least || 1) / 20;
  addPlot("params", name, {
    series: [{}, ...scored.map((trial) => ({ stroke: trial.colour, paths: () => null, points: { show: true, size: 9, fill: trial.colour } }))],
    scales: { x: { time: false, distr: log ? 3 : 1, range: log ? [least / 1.5, greatest * 1.5] : [least - margin, greatest + margin] } },
    xAxis: kinds ? { splits: () => kinds.map((_, place) => place), values: () => kinds.map((kind) => kind.slice(0, 16)) } : undefined,
    legend: { show: false },
    cursor: { show: false },
  }, scored.map((trial, index) => [[places[index]], [lastValue(trial, metric)]]));
}

function drawParams() {
  clearPlots("params");
  for (const name of data.params) drawParam(name, data.metrics[byId("result").selectedIndex]);
}

function drawFailures() {
  const failed = trials.filter((trial) => trial.failure);
  byId("failures").hidden = !failed.length;
  for (const trial of failed) {
    element(byId("failures"), "h3", `${trial.name} (${trial.id})`);
    element(byId("failures"), "pre", trial.error ?? JSON.stringify(trial.failure, null, 2));
  }
}

const experiments = [...new Set(trials.map((trial) => trial.experiment))].join(", ");
document.title = byId("title").textContent = `${experiments}: ${trials.length} trial${trials.length === 1 ? "" : "s"}`;
for (const name of data.metrics) element(byId("result"), "option", name);
byId("params-section").hidden = !data.params.length || !data.metrics.length;
for (const id of ["smoothing", "log", "bands"]) byId(id).oninput = drawCurves;
byId("result").oninput = drawParams;
window.onresize = () => {
  for (const plot of [...plots.curves, ...plots.params]) plot.setSize({ width: plot.root.parentNode.clientWidth, height: 260 });
};
drawHeadings();
drawRows();
drawFailures();
drawCurves();
drawParams();
