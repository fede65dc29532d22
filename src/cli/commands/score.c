/* trainctl score: gives a checkpoint results from outside its job. */
#include "cli/catalog.h"
#include "config/values.h"
#include "store/checkpoint/given_scores.h"
#include "store/choice/best.h"
#include "store/publish/retention.h"
#include "store/record/lock.h"
#include "store/views/views.h"
#include "tools/memory.h"

/* As a program prints it, which may be nan or inf, and with a line's end. */
static bool read_value(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end > text && !end[strspn(end, " \t\r\n")];
}

static train_status_t parse_score(const char *word, json_t *scores)
{
    const char *sign = strrchr(word, '=');
    double value;
    if (!sign || !read_value(sign + 1, &value))
        return FAIL(TRAIN_ERR_SETTING, "expected NAME=NUMBER, not '%.200s'", word);
    ranking_t named = ranking_parse(path_format("%.*s", (int)(sign - word), word).text);
    names_t *names = or_die(names_create());
    const name_t *name;
    train_status_t status =
        names_intern(names, named.metric.text, strlen(named.metric.text), &name);
    names_destroy(names);
    TRY(status);
    json_object_set_new(scores, named.metric.text,
                        or_die(given_score_make(value, named.direction)));
    return TRAIN_OK;
}

static train_status_t give(const char *checkpoint, json_t *scores)
{
    path_t trial_dir = path_parent(checkpoint);
    manifest_auto_t manifest = {0};
    strings_auto_t deleted = {0};
    json_auto_t *overview = overview_load(trial_dir.text);
    FOR_EACH_MEMBER (scores, name, score)
        if (json_object_get(json_object_get(overview, "metrics"), name))
            return FAIL(TRAIN_ERR_ARGUMENT,
                        "the trial logs \"%.200s\" itself; give the score another name", name);
    TRY(manifest_load(checkpoint, &manifest));
    TRY(given_scores_add(trial_dir.text, path_base_name(checkpoint), &manifest, scores));
    /* Otherwise its job does, at the next save or after the last hook. */
    if (!lock_is_held(trial_dir.text))
        TRY(retention_follow_scores(trial_dir.text, &deleted));
    if (deleted.count)
        say("the trial's --keep-by has deleted %s", strings_brief(&deleted).text);
    return TRAIN_OK;
}

static train_status_t print_scores(const char *checkpoint)
{
    json_auto_t *scores = NULL;
    buffer_auto_t text = {0};
    TRY(given_scores_load(path_parent(checkpoint).text, path_base_name(checkpoint), &scores));
    FOR_EACH_MEMBER (scores, name, score)
        buffer_printf(&text, "%s: %s %s\n", path_base_name(checkpoint), name,
                      number_brief(given_score_value(score)).text);
    print_lines(&text);
    return TRAIN_OK;
}

static int run(const command_line_t *given)
{
    json_auto_t *scores = or_die(json_object());
    FOR_EACH_ITEM (given->targets, index, word)
        if (index && parse_score(json_string_value(word), scores) != TRAIN_OK)
            return complain(EXIT_USAGE);
    path_t path;
    int exit_status =
        catalog_find_checkpoint(given, json_string_value(json_array_get(given->targets, 0)), &path);
    if (exit_status)
        return exit_status;
    return (!json_object_size(scores) || give(path.text, scores) == TRAIN_OK)
                   && print_scores(path.text) == TRAIN_OK
               ? 0
               : complain(EXIT_BAD_TRIAL);
}

static const flag_t flags[] = {{0}};

const command_t score_command = {
    "score", "CHECKPOINT [NAME[:min|max]=VALUE]...",
    "Give a checkpoint results, for --keep-by, @best and the charts, and print them", flags, run};
