// The ranking of store/choice/standing.c, for any goal that the reader picks.
import { groupBy } from "./trials.js";

/** @typedef {import("./trials.js").Trial} Trial */
/** @typedef {import("./scope.js").Goal} Goal */

const [RUN, OPEN, STOPPED, FAILED, UNSCORED] = [0, 1, 2, 3, 4];

/** @type {(trial: Trial, goal: Goal) => number} */
function courseOf(trial, goal) {
  const last = trial.results.get(goal.metric.name)?.last;
  if (["failed", "dead"].includes(trial.status) || !Number.isFinite(last ?? 0)) return FAILED;
  if (last === undefined) return UNSCORED;
  return !trial.repeats || trial.status === "finished" ? RUN : trial.status === "stopped" ? STOPPED : OPEN;
}

/** @type {(a: number, b: number) => number} */
const higherFirst = (a, b) => Number(a < b) - Number(a > b);

/**
 * Best first. The seeds of a sweep's point stay together, after their median.
 * @type {(among: Trial[], goal: Goal) => Trial[]}
 */
export function inOrderOfMerit(among, goal) {
  /** @param {number} score */
  const meritOf = (score) => (Number.isNaN(score) ? -Infinity : goal.better * score);
  const points = [...groupBy(among, (trial) => trial.point)].map(([point, seeds]) => {
    const scores = seeds.map((trial) => Number(goal.score(trial))).filter((score) => !Number.isNaN(score));
    const sorted = [...seeds].sort((a, b) => higherFirst(meritOf(Number(goal.score(a))), meritOf(Number(goal.score(b)))));
    const median = sorted[Math.floor(seeds.length / 2)];
    const course = Math.max(seeds.length < median.repeats ? OPEN : RUN, ...seeds.map((trial) => courseOf(trial, goal)));
    return {
      point,
      course,
      steps: course === STOPPED ? Math.min(...seeds.map((trial) => trial.steps)) : 0,
      merit: meritOf(scores.reduce((sum, score) => sum + score, 0) / scores.length),
      trials: [median, ...seeds.filter((trial) => trial !== median)],
    };
  });
  points.sort((a, b) => a.course - b.course || b.steps - a.steps || higherFirst(a.merit, b.merit) || a.point - b.point);
  return points.flatMap(({ trials }) => trials);
}
