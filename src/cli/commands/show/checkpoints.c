/* The part of `show` that lists checkpoints, with their scores. */
#include "cli/catalog.h"
#include "store/checkpoint/holds.h"
#include "store/checkpoint/marks.h"
#include "store/choice/best.h"
#include "tools/memory.h"

/* A guard leaves the checkpoint from before its trip as the newest. */
static path_t describe_standing(const trial_record_t *record, const manifest_t *newest,
                                int64_t number, bool is_newest, const score_t *score)
{
    const mark_t *mark = marks_find_sparing(newest, number);
    const failure_t *failure = record->failure;
    if (mark)
        return path_format("kept: %s", mark_describe(mark).text);
    if (is_newest && failure_is_divergence(failure) && failure->message)
        return path_format("kept: the last good one before %s", failure->message);
    if (score->was_interrupted)
        return path_format("kept: the job ended before it had scored it");
    return path_format("%s", marks_call_interim(newest, number) ? "interim"
                             : score->is_awaited                ? "has no score yet"
                                                                : "");
}

static path_t describe_faults(const manifest_t *manifest)
{
    if (manifest->flaw)
        return path_format("flawed: %s", manifest->flaw);
    return manifest->nan_tensors.count
               ? path_format("has NaNs in %s", strings_brief(&manifest->nan_tensors).text)
               : (path_t){""};
}

static json_t *append_notes(buffer_t *out, path_t standing, const char *directory)
{
    manifest_auto_t manifest = {0};
    manifest_load(directory, &manifest);
    path_t faults = describe_faults(&manifest);
    json_t *list = or_die(json_array());
    const char *notes[] = {checkpoint_is_pinned(directory) ? "pinned" : "",
                           manifest.is_milestone ? "milestone" : "", standing.text, faults.text};
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        if (!*notes[i])
            continue;
        buffer_append_text(out, "; ");
        buffer_append_printable(out, notes[i], strlen(notes[i]));
        json_array_append_new(list, json_text(notes[i]));
    }
    return list;
}

json_t *show_checkpoints(train_trial_t *trial, buffer_t *out)
{
    strings_auto_t names = {0};
    const train_checkpoint_info_t *checkpoint;
    while (train_trial_checkpoint(trial, names.count, &checkpoint) == TRAIN_OK && checkpoint)
        words_add(&names, "%s", path_base_name(checkpoint->directory));

    ranking_t ranking = checkpoint_ranking(trial->info.directory, &trial->record);
    const char *metric = ranking.metric.text;
    AUTO_FREE score_t *scores = or_die(memory_zeroed(names.count, sizeof *scores));
    bool is_scored =
        *metric
        && score_checkpoints(&(scoring_t){trial->info.directory, .metric = metric}, &names, scores)
               == TRAIN_OK;
    size_t best = is_scored ? score_find_best(scores, names.count, ranking.direction) : names.count;

    manifest_auto_t newest = {0};
    int64_t newest_number;
    checkpoint_load_newest(trial->info.directory, &names, &newest, &newest_number);

    json_t *list = or_die(json_array());
    for (size_t i = 0; i < names.count; i++) {
        double score = is_scored ? scores[i].value : NAN;
        checkpoint = &trial->checkpoints[i];
        buffer_printf(out, "%s  %s: ", i ? "" : "\ncheckpoints\n", names.all[i]);
        if (checkpoint->next_step < 0)
            buffer_append_text(out, "its manifest is damaged");
        else
            buffer_printf(out, "next step %" PRId64 ", %s MB", checkpoint->next_step,
                          number_brief((double)checkpoint->bytes / 1e6).text);
        if (!isnan(score))
            buffer_printf(out, ", %s %s%s", metric, number_brief(score).text,
                          i == best ? " (best)" : "");
        int64_t number = checkpoint_number(names.all[i]);
        json_t *notes = append_notes(
            out,
            describe_standing(&trial->record, &newest, number, number == newest_number, &scores[i]),
            checkpoint->directory);
        buffer_append_char(out, '\n');
        json_array_append_new(list, json_pack("{so sI sI si so so sb so}", "directory",
                                              json_text(checkpoint->directory), "next_step",
                                              (json_int_t)checkpoint->next_step, "bytes",
                                              (json_int_t)checkpoint->bytes, "world_size",
                                              checkpoint->world_size, "metric",
                                              json_text(*metric ? metric : NULL), "score",
                                              isnan(score) ? json_null() : json_of_number(score),
                                              "best", i == best, "notes", notes));
    }
    return list;
}
