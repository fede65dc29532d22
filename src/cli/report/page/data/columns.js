// What can be said of a trial in one cell: for the table, for sorting and for the filter.
import { durationText } from "../format.js";
import { metrics, numberCell, paramNames, textCell, trials } from "./trials.js";

/** @typedef {import("./trials.js").Trial} Trial */
/** @typedef {import("./trials.js").Cell} Cell */
/** @typedef {{key: string, kind: string, name: string, cell: (trial: Trial) => Cell | undefined}} Column */

/** @type {(kind: string, name: string, cell: Column["cell"]) => Column} */
const column = (kind, name, cell) => ({ key: `${kind}:${name}`, kind, name, cell });

export const factColumns = [
  column("fact", "name", (trial) => textCell(trial.name)),
  column("fact", "id", (trial) => textCell(trial.id)),
  column("fact", "experiment", (trial) => textCell(trial.experiment)),
  column("fact", "status", (trial) => textCell(trial.status)),
  column("fact", "steps", (trial) => numberCell(trial.steps)),
  column("fact", "time", (trial) => ({ ...numberCell(trial.seconds), text: durationText(trial.seconds) })),
  column("fact", "world_size", (trial) => numberCell(trial.world_size)),
];

/** @param {string} name */
export const paramColumn = (name) => column("param", name, (trial) => trial.params.get(name));

/** @param {string} name */
export const metricColumn = (name) =>
  column("metric", name, (trial) => {
    const result = trial.results.get(name);
    return result && numberCell(result.last);
  });

export const annotationColumns = [
  column("annotation", "tags", (trial) => (trial.tags.length ? textCell(trial.tags.join(", ")) : undefined)),
  column("annotation", "notes", (trial) =>
    trial.notes.length ? textCell(trial.notes.map((note) => note.text).join("; ")) : undefined,
  ),
];

/** Of two with one name, a filter means the first. */
export const allColumns = [
  ...factColumns,
  ...paramNames(trials).map(paramColumn),
  ...metrics.map(({ name }) => metricColumn(name)),
  ...annotationColumns,
];

/**
 * What a filter's key means. It can be a column's own key, such as "param:steps", for one whose name is taken.
 * @param {string} text
 */
export const columnCalled = (text) =>
  allColumns.find(({ name, kind }) => name === text && kind !== "annotation") ?? allColumns.find(({ key }) => key === text);

/** @type {(kind: string, name: string) => string} */
export const filterKeyFor = (kind, name) => (columnCalled(name)?.kind === kind ? name : `${kind}:${name}`);
