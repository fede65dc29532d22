/* The whole of result.json, or after a leading "s" of summaries.json, which is read and repaired.
 */
#include "store/file_names.h"
#include "store/views/views.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *directory = fuzz_trial();
    bool is_summaries = size && *data == 's';
    trial_t *trial;
    fuzz_put(directory, is_summaries ? SUMMARIES_FILE : RESULTS_FILE, data + is_summaries,
             size - is_summaries);
    fuzz_read_trial(directory);
    REQUIRE(!trial_open(directory, "job", &trial));
    REQUIRE(!trial_repair(trial));
    trial_close(trial);
    return 0;
}
