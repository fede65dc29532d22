
#include "store/file_names.h"
#include "store/rows/rewind.h"
#include "store/views/views.h"

train_status_t trial_repair(trial_t *trial)
{
    path_t params = path_join(trial->directory, PARAMS_FILE);
    const json_t *given = trial->record.given_params;
    if (given && !path_exists(params.text))
        TRY(json_store(params.text, given, false));
    results_tail_t tail;
    bool unchanged;
    TRY(results_rewind(trial->directory, INT64_MAX, NULL, &tail, &unchanged));
    TRY(views_claim(trial->directory, &trial->record));
    TRY(views_repair(trial->directory, &trial->record));
    trial->record.views_complete = true;
    return trial_save(trial);
}
