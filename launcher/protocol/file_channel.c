#include "protocol/report.h"
#include "store/file_names.h"

#define BATCH_PREFIX "from-"

path_t file_channel_path(const char *trial_dir, const char *attempt_id)
{
    return path_format("%s/" REPORTS_PREFIX "%s", trial_dir, attempt_id);
}

void file_channel_open(const char *channel)
{
    directory_remove_prefixed(path_parent(channel).text, REPORTS_PREFIX);
    directory_create(channel, false);
}

void file_channel_read(const char *channel,
                       void (*take)(void *data, int rank, const json_t *report), void *data)
{
    strings_auto_t batches = {0};
    directory_list(channel, BATCH_PREFIX, &batches);
    for (size_t i = 0; i < batches.count; i++) {
        path_t path = path_join(channel, batches.all[i]);
        json_t *batch = NULL;
        json_load_object(path.text, &batch);
        FOR_EACH_ITEM (json_object_get(batch, "reports"), index, report)
            take(data, (int)json_get_int(batch, "rank", -1), report);
        json_decref(batch);
        path_remove(path.text);
    }
}

bool file_channel_send(const char *channel, int rank, json_t *reports)
{
    /* Names sort by time, which is how the first failure is told from those that it caused. */
    path_t path =
        path_format("%s/" BATCH_PREFIX "%018.6f-%d", channel, clock_seconds(CLOCK_REALTIME), rank);
    json_auto_t *batch = json_pack("{si sO}", "rank", rank, "reports", reports);
    bool posted = json_store(path.text, batch, false) == TRAIN_OK;
    if (posted)
        json_array_clear(reports);
    return posted;
}
