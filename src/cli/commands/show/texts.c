/* The part of `show` that gives the latest text of each name. */
#include "cli/catalog.h"
#include "tools/memory.h"

enum {
    TEXTS_SHOWN = 20,
    LINES_SHOWN = 10
};

static train_status_t read_latest(const train_trial_t *trial, json_t *latest)
{
    train_summaries_t *summaries;
    const train_summary_t *summary;
    TRY(train_summaries_open(trial, &summaries));
    train_status_t status;
    while ((status = train_summaries_next(summaries, &summary)) == TRAIN_OK && summary)
        if (summary->text)
            json_object_set_new(latest, summary->name,
                                json_pack("{sI so}", "step", (json_int_t)summary->step, "text",
                                          json_text(summary->text)));
    train_summaries_close(summaries);
    return status;
}

json_t *show_texts(const train_trial_t *trial, buffer_t *out)
{
    json_t *latest = or_die(json_object());
    size_t count = 0;
    if (read_latest(trial, latest) != TRAIN_OK)
        complain(EXIT_BAD_TRIAL);
    FOR_EACH_MEMBER (latest, name, item) {
        if (count++ >= TEXTS_SHOWN)
            continue;
        buffer_printf(out, "%s  %s, at step %" PRId64 "\n", count > 1 ? "" : "\ntexts\n", name,
                      json_get_int(item, "step", 0));
        append_indented(out, json_get_text(item, "text", ""), LINES_SHOWN);
    }
    if (count > TEXTS_SHOWN)
        buffer_printf(out, "  and %zu more\n", count - TEXTS_SHOWN);
    return latest;
}
