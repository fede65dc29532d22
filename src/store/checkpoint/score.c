/* Rows are found by their steps, never by offsets, which a repair would move. */
#include "store/checkpoint/score.h"

#include "formats/row.h"
#include "store/checkpoint/given_scores.h"
#include "store/file_names.h"
#include "store/rows/line_reader.h"

#define INTERRUPTED "interrupted" /* in place of a stored score */

/* Below this, reading on is quicker than halving again. */
enum {
    SEARCH_DOWN_TO_BYTES = 16 << 10
};

typedef struct score_search {
    file_t file;
    line_reader_t lines;
    names_t *names;
    const name_t *metric;
    row_t line, merged;
} score_search_t;

static void search_close(score_search_t *search)
{
    file_close(&search->file, TRAIN_ERR_IO);
    line_reader_free(&search->lines);
    row_free(&search->line);
    row_free(&search->merged);
    names_destroy(search->names);
}

static train_status_t search_open(score_search_t *search, const scoring_t *scoring)
{
    if (!(search->names = names_create()))
        return FAIL_MEMORY();
    TRY(names_intern(search->names, scoring->metric, strlen(scoring->metric), &search->metric));
    TRY(file_open(&search->file, path_join(scoring->trial_dir, RESULTS_FILE).text, O_RDONLY));
    search->lines.file = &search->file;
    return file_size(&search->file, &search->lines.end);
}

/* Leaves line->text NULL at the end. */
static train_status_t next_row(score_search_t *search, line_t *line, row_head_t *head)
{
    do
        TRY(line_reader_next(&search->lines, line));
    while (line->text && row_parse_head(head, line->text, line->size) != TRAIN_OK);
    return TRAIN_OK;
}

/* A line that only names a checkpoint may be for any step that the program gave. */
static bool is_in_order(const row_head_t *head)
{
    return !head->late && !head->is_blank;
}

/* Moves to somewhere before the first line of `step`. */
static train_status_t seek_step(score_search_t *search, int64_t step)
{
    uint64_t low = 0;
    for (uint64_t high = search->lines.end; high > low + SEARCH_DOWN_TO_BYTES;) {
        uint64_t middle = low + (high - low) / 2;
        line_t line;
        row_head_t head;
        line_reader_seek(&search->lines, middle);
        TRY(line_reader_next(&search->lines, &line)); /* the rest of one */
        do
            TRY(next_row(search, &line, &head));
        while (line.text && line.offset < high && !is_in_order(&head));
        if (line.text && line.offset < high && head.at_step < step)
            low = line.offset;
        else
            high = middle;
    }
    line_reader_seek(&search->lines, low);
    return TRAIN_OK;
}

/* Keeps the metric's lines of the latest step, merged. On another axis, its latest step counts. */
static train_status_t take_line(score_search_t *search, line_t line, int world_size)
{
    row_t *row = &search->line, *merged = &search->merged;
    train_status_t status = row_parse(row, line.text, line.size, search->names, world_size);
    if (status != TRAIN_OK || !row_find(row, search->metric)
        || (merged->count && row->head.at_step < merged->head.at_step))
        return status == TRAIN_ERR_FORMAT ? TRAIN_OK : status;
    if (row->head.at_step != merged->head.at_step || row->head.step != merged->head.step)
        merged->count = 0;
    merged->head = row->head;
    return row_merge(merged, row, world_size);
}

/* No line of the checkpoint's steps comes after those of `closing_step`, however late it is. */
static train_status_t find_in_rows(score_search_t *search, const manifest_t *manifest,
                                   int64_t closing_step, score_t *score)
{
    int64_t since_step = MIN(manifest->since_step, manifest->step);
    TRY(seek_step(search, since_step));
    for (search->merged.count = 0;;) {
        line_t line;
        row_head_t head;
        TRY(next_row(search, &line, &head));
        score->has_later_row |= line.text && is_in_order(&head) && head.at_step > manifest->step;
        if (!line.text || (is_in_order(&head) && head.at_step > closing_step))
            break;
        if (head.at_step >= since_step && head.at_step <= manifest->step
            && memmem(line.text, line.size, search->metric->key, search->metric->key_length))
            TRY(take_line(search, line, MAX(manifest->world_size, 1)));
    }
    score->value = search->merged.count ? row_find(&search->merged, search->metric)->value : NAN;
    return TRAIN_OK;
}

/* A damaged one has no score. But a passing failure to read must not cost the best one its place.
 */
static train_status_t load_manifest(const scoring_t *scoring, const char *name,
                                    manifest_t *manifest)
{
    train_status_t status = manifest_load(path_join(scoring->trial_dir, name).text, manifest);
    if (status == TRAIN_ERR_FORMAT)
        manifest->step = -1;
    return status == TRAIN_ERR_FORMAT ? TRAIN_OK : status;
}

/* If this fails, the score is found again next time. */
static void store(const char *path, json_t *stored, const char *metric, const score_t *score,
                  bool found)
{
    json_auto_t *scores = stored ? json_incref(stored) : json_object();
    json_t *value = found ? json_of_number(score->value) : json_null();
    if (json_object_set_new(scores, metric, value) == 0)
        json_store(path, scores, false);
}

static train_status_t find_logged(const scoring_t *scoring, const strings_t *names, score_t *scores)
{
    AUTO(search_close) score_search_t search = {0};
    /* Of the later checkpoints that were read: the nearest one's step, and the nearest above that.
     */
    int64_t later_step = INT64_MAX, closing_step = INT64_MAX;
    for (size_t i = names->count; i-- > 0;) {
        path_t path = path_format("%s/%s/" SCORE_FILE, scoring->trial_dir, names->all[i]);
        json_auto_t *stored = NULL;
        if (path_exists(path.text))
            json_load_object(path.text, &stored);
        bool was_interrupted =
            text_equals(json_get_text(stored, scoring->metric, NULL), INTERRUPTED);
        scores[i] = (score_t){json_as_number(json_object_get(stored, scoring->metric)),
                              !was_interrupted, .was_interrupted = was_interrupted};
        if (json_object_get(stored, scoring->metric))
            continue;

        manifest_auto_t manifest = {0}, before = {0};
        TRY(load_manifest(scoring, names->all[i], &manifest));
        if (manifest.step < 0)
            continue;
        if (manifest.since_step < 0 && i) {
            TRY(load_manifest(scoring, names->all[i - 1], &before));
            manifest.since_step = before.step + 1;
        }
        closing_step = manifest.step < later_step ? later_step : closing_step;
        later_step = manifest.step;
        TRY(search.names ? TRAIN_OK : search_open(&search, scoring));
        TRY(find_in_rows(&search, &manifest, closing_step, &scores[i]));
        scores[i].is_final = scoring->trial_has_ended || closing_step < INT64_MAX;
        if (scores[i].is_final && scoring->stores && !path_is_link(path_parent(path.text).text))
            store(path.text, stored, scoring->metric, &scores[i], search.merged.count);
    }
    return TRAIN_OK;
}

static train_status_t find_given(const scoring_t *scoring, const strings_t *names, score_t *scores,
                                 bool *has_any)
{
    for (size_t i = 0; i < names->count; i++) {
        json_auto_t *given = NULL;
        TRY(given_scores_load(scoring->trial_dir, names->all[i], &given));
        const json_t *score = json_object_get(given, scoring->metric);
        scores[i] = (score_t){given_score_value(score), .is_final = score, .is_awaited = !score};
        *has_any |= scores[i].is_final;
    }
    return TRAIN_OK;
}

train_status_t score_checkpoints(const scoring_t *scoring, const strings_t *names, score_t *scores)
{
    bool are_given = false;
    TRY(given_scores_exist(scoring->trial_dir) ? find_given(scoring, names, scores, &are_given)
                                               : TRAIN_OK);
    return are_given ? TRAIN_OK : find_logged(scoring, names, scores);
}

train_status_t score_forget_if_repeated(const char *directory, const manifest_t *manifest)
{
    return manifest->next_step <= manifest->step && !path_is_link(directory)
               ? path_remove(path_join(directory, SCORE_FILE).text)
               : TRAIN_OK;
}

train_status_t score_note_if_interrupted(const char *directory, const manifest_t *manifest,
                                         const char *metric)
{
    path_t path = path_join(directory, SCORE_FILE), trial_dir = path_parent(directory);
    json_auto_t *given = NULL;
    TRY(given_scores_load_curves(trial_dir.text, &given));
    if (json_object_get(given, metric) || manifest->is_for_stop || manifest->is_interim
        || manifest->next_step <= manifest->step || path_is_link(directory)
        || path_exists(path.text) || !path_exists(path_join(trial_dir.text, RESULTS_FILE).text))
        return TRAIN_OK;
    AUTO(search_close) score_search_t search = {0};
    score_t score = {0};
    TRY(search_open(&search, &(scoring_t){trial_dir.text, .metric = metric}));
    TRY(find_in_rows(&search, manifest, manifest->step, &score));
    if (score.has_later_row
        || (search.merged.count && search.merged.head.at_step == manifest->step))
        return TRAIN_OK;
    say("the job ended in the step of %s before it had logged %s, so --keep-by cannot rank that "
        "checkpoint, and keeps it",
        path_base_name(directory), metric);
    json_auto_t *scores = json_pack("{ss}", metric, INTERRUPTED);
    return json_store(path.text, scores, true);
}
