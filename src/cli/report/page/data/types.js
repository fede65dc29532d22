// The JSON that trainctl puts in the page. A value that is not finite is a string there, such as "NaN".

/** @typedef {number | string} Value */

/**
 * The element "data". A metric's or a medium's place in its list is the number of its block.
 * @typedef {object} Head
 * @property {string} goal the metric to rank by, or ""
 * @property {boolean} scores_best a trial's best value counts, and not its last
 * @property {[string, [string, number][]][]} importance for some metrics, each parameter's share. None if trials are too few
 * @property {{name: string, unit: string, description: string, better: number}[]} metrics `better` is 1, -1, or 0 if unknown
 * @property {string[]} media the names of texts, histograms and images
 * @property {Facts[]} trials oldest first
 * @property {string[]} unread what trainctl said of trials that it could not open
 */

/**
 * docs/trial-directory.md defines the members that trial.json has too.
 * @typedef {object} Facts
 * @property {string} id
 * @property {string} name
 * @property {string} experiment
 * @property {string} status
 * @property {string} directory
 * @property {string} command
 * @property {number} world_size
 * @property {number} point equal in the trials of a sweep that differ only by its "repeat"
 * @property {number} repeats how many those should be; 0 outside a sweep
 * @property {number} steps
 * @property {number} seconds
 * @property {number} [updated]
 * @property {?string} [git_commit]
 * @property {[string, string][]} params each name, with its value as JSON
 * @property {string[]} unread the parameters that it was given, and has not read
 * @property {[number, Value, number, Value, number, Value, number][]} results a metric's place, and then its last,
 *   lowest and highest values, each with its step
 * @property {OddRank[]} odd_ranks
 * @property {Attempt[]} attempts
 * @property {{name: string, next_step: number, bytes: number, created: number}[]} checkpoints
 * @property {?Failure} [failure]
 * @property {string} [error] the file error.txt
 * @property {?Record<string, number>} [goodput]
 * @property {string[]} damage
 * @property {string[]} tags
 * @property {{time: number, text: string}[]} notes
 */

/**
 * A rank that stands apart in a metric. For the `kind` "broken" this is the first of `count` values that were not finite, and
 * for "spike" the greatest. For "highest" and "lowest" it was that in nearly all of `count` steps.
 * @typedef {{metric: string, kind: string, rank: number, step: number, value: Value, count: number}} OddRank
 */

/**
 * @typedef {object} Attempt
 * @property {number} [started]
 * @property {?number} [ended]
 * @property {string} [status]
 * @property {number} [world_size]
 * @property {?number} [first_step]
 * @property {?Failure} [failure]
 */

/**
 * @typedef {object} Failure
 * @property {?string} [kind]
 * @property {?number} [rank]
 * @property {?string} [host]
 * @property {?number} [step]
 * @property {number} [exit_status]
 * @property {string} [signal]
 * @property {string} [message]
 * @property {string} [backtrace]
 * @property {string[]} [last_lines]
 */

/**
 * An element "curves-N" has a line for each trial: its index, and its curve.
 * An item of a curve is one point, as [seconds, step, value],
 * or a stretch, as [seconds, first step, mean, last step, count, lowest, its step, highest, its step]. Either may end
 * with the least and the greatest value of any rank, and then the ranks that were lowest in its lowest point and highest in
 * its highest, or -1. A point that is not finite may end with the rank that made it so.
 * @typedef {Value[][]} StoredCurve
 */

/**
 * An element "media-N" has these in the same way.
 * @typedef {{logged: number, kept: Summary[]}} StoredAlbum
 * @typedef {{step: number, text?: string, image?: {width: number, height: number, png: string}, histogram?: Histogram}} Summary
 * @typedef {{count: number, min: Value, max: Value, sum: Value, non_finite: number, buckets: Value[][]}} Histogram
 */

export {};
