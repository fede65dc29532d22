#include "protocol/file_channel.h"

#include "base/clock.h"
#include "store/file_names.h"

#define LETTER_PREFIX "from-"

path_t mailbox_path(const char *trial_dir, const char *attempt_id)
{
    return path_format("%s/" REPORTS_PREFIX "%s", trial_dir, attempt_id);
}

void mailbox_open(const char *mailbox)
{
    path_t trial_dir = path_parent(mailbox);
    listing_t earlier;
    directory_list(trial_dir.text, REPORTS_PREFIX, &earlier);
    for (size_t i = 0; i < earlier.count; i++)
        path_remove(path_join(trial_dir.text, earlier.names[i]).text);
    listing_free(&earlier);
    directory_create(mailbox, false);
}

void mailbox_read(const char *mailbox, job_t *job)
{
    listing_t letters;
    directory_list(mailbox, LETTER_PREFIX, &letters);
    for (size_t i = 0; i < letters.count; i++) {
        path_t path = path_join(mailbox, letters.names[i]);
        json_t *letter = NULL, *report;
        json_load_object(path.text, &letter);
        int64_t rank = json_get_int(letter, "rank", -1);
        size_t index;
        json_array_foreach (json_object_get(letter, "reports"), index, report)
            if (rank >= 0 && rank < job->size)
                job_take_report(job, (int)rank, report);
        json_decref(letter);
        path_remove(path.text);
    }
    listing_free(&letters);
}

bool mailbox_post(const char *mailbox, int rank, json_t *reports)
{
    /* Names sort by time, which is how the first failure is told from those that it caused. */
    path_t path =
        path_format("%s/" LETTER_PREFIX "%018.6f-%d", mailbox, clock_seconds(CLOCK_REALTIME), rank);
    json_t *letter = json_pack("{si sO}", "rank", rank, "reports", reports);
    bool posted = json_store(path.text, letter, false) == TRAIN_OK;
    json_decref(letter);
    if (posted)
        json_array_clear(reports);
    return posted;
}
