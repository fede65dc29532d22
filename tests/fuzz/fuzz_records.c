/* trial.json, which also stands in for params.json and overview.json. It is only read: it names
 * the directories that a repair would write to. */
#include "store/file_names.h"
#include "store/views/views.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *directory = fuzz_trial();
    fuzz_put(directory, TRIAL_FILE, data, size);
    fuzz_put(directory, PARAMS_FILE, data, size);
    fuzz_put(directory, OVERVIEW_FILE, data, size);
    fuzz_read_trial(directory);
    json_decref(overview_load(directory));
    return 0;
}
