
#include "config/values.h"
#include "formats/row.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/record/record.h"
#include "store/rows/line_reader.h"

typedef struct candidate {
    size_t age_order;
    double merit; /* higher is better; NaN if it has none */
} candidate_t;

typedef struct score_search {
    line_reader_t lines;
    names_t *names;
    row_t line, merged;
    int world_size;
} score_search_t;

/* Merges the lines that carry `name`. On another axis, the latest step with a value wins. */
static train_status_t merge_step(score_search_t *search, int64_t step, const char *name)
{
    for (;;) {
        line_t line;
        row_head_t head;
        TRY(line_reader_next(&search->lines, &line));
        bool readable = line.text && row_parse_head(&head, line.text, line.size) == TRAIN_OK;
        if (!line.text || (readable && head.at_step > step && !head.late))
            return TRAIN_OK;
        if (!readable || head.at_step != step)
            continue;
        TRY(row_parse(&search->line, line.text, line.size, search->names, search->world_size));
        const name_t *known = names_find(search->names, name, strlen(name));
        if (!known || !row_find(&search->line, known))
            continue;
        if (search->merged.head.step != head.step)
            search->merged.count = 0;
        search->merged.head = head;
        TRY(row_merge(&search->merged, &search->line, search->world_size));
    }
}

/* The value of `name` that was logged in the step in which the checkpoint was committed. */
static train_status_t checkpoint_score(const char *trial_dir, const manifest_t *manifest,
                                       const char *name, double *score, bool *found)
{
    file_t results;
    TRY(file_open(&results, path_join(trial_dir, RESULTS_FILE).text, O_RDONLY));
    int64_t offset = json_get_int(manifest->rows, "step_offset", 0);
    score_search_t search = {
        .lines = {.file = &results, .next = (uint64_t)offset, .end = UINT64_MAX},
        .names = names_create(),
        .world_size = MAX(manifest->world_size, 1),
    };
    train_status_t status =
        search.names ? merge_step(&search, manifest->step, name) : FAIL_MEMORY();
    *found = status == TRAIN_OK && search.merged.count;
    *score = *found ? row_find(&search.merged, names_find(search.names, name, strlen(name)))->value
                    : NAN;
    line_reader_free(&search.lines);
    row_free(&search.line);
    row_free(&search.merged);
    names_destroy(search.names);
    return file_close(&results, status);
}

static train_status_t read_ranking(const char *trial_dir, const char *keep_by, ranking_t *ranking)
{
    record_auto_t record = {0};
    *ranking = ranking_parse(keep_by);
    if (ranking->direction)
        return TRAIN_OK;
    TRY(record_load(trial_dir, &record));
    ranking->direction = record_describe_metric(&record, keep_by).direction;
    return TRAIN_OK;
}

static train_status_t read_merit(const char *trial_dir, const char *checkpoint,
                                 const ranking_t *ranking, double *merit)
{
    manifest_auto_t manifest = {0};
    bool found;
    train_status_t status = manifest_load(path_join(trial_dir, checkpoint).text, &manifest);
    if (status == TRAIN_OK)
        status = checkpoint_score(trial_dir, &manifest, ranking->metric.text, merit, &found);
    if (ranking->direction == TRAIN_LOWER_IS_BETTER)
        *merit = -*merit;
    /* What is damaged has no score; but a passing failure to read must not cost the best one. */
    return status == TRAIN_ERR_FORMAT ? TRAIN_OK : status;
}

/* Best first; among equals, newest first. */
static int compare_candidates(const void *left, const void *right)
{
    const candidate_t *a = left, *b = right;
    if (isnan(a->merit) != isnan(b->merit))
        return isnan(a->merit) ? 1 : -1;
    if (!isnan(a->merit) && a->merit != b->merit)
        return a->merit > b->merit ? -1 : 1;
    return a->age_order > b->age_order ? -1 : 1;
}

static train_status_t prune(retention_t *retention, const char *trial_dir, const strings_t *names,
                            candidate_t *candidates, bool trial_has_ended)
{
    size_t count = names->count - (retention->keep_by && !trial_has_ended);
    ranking_t ranking = {0};
    if (retention->keep_by)
        TRY(read_ranking(trial_dir, retention->keep_by, &ranking));
    for (size_t i = 0; i < count; i++) {
        candidates[i] = (candidate_t){i, NAN};
        if (ranking.direction)
            TRY(read_merit(trial_dir, names->all[i], &ranking, &candidates[i].merit));
    }
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    if (retention->keep_by && isnan(candidates[0].merit)) {
        if (!retention->warned)
            say("--keep-by %s: %s, so none is deleted", retention->keep_by,
                ranking.direction
                    ? "no checkpoint has such a value in the step in which it was committed"
                    : "without :min, :max or a described direction, checkpoints cannot be ranked");
        retention->warned = true;
        return TRAIN_OK;
    }
    for (size_t place = (size_t)retention->keep; place < count; place++)
        if (candidates[place].age_order != names->count - 1)
            TRY(checkpoint_delete(trial_dir, names->all[candidates[place].age_order]));
    return TRAIN_OK;
}

train_status_t retention_apply(retention_t *retention, const char *trial_dir, bool trial_has_ended)
{
    strings_auto_t names = {0};
    TRY(retention->keep ? checkpoint_list(trial_dir, &names) : TRAIN_OK);
    if (names.count <= (size_t)retention->keep)
        return TRAIN_OK;
    AUTO_FREE candidate_t *candidates = memory_zeroed(names.count, sizeof *candidates);
    return candidates ? prune(retention, trial_dir, &names, candidates, trial_has_ended)
                      : FAIL_MEMORY();
}
