/* A checkpoint's manifest, with its checksum made right, which is verified and resumed from. */
#include "base/json.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/writer/trial_files.h"
#include "support.h"

static void resume(const char *directory, const manifest_t *manifest)
{
    trial_files_setup_t setup = {.names = names_create(),
                                 .settings = &(settings_t){0},
                                 .world_size = 2,
                                 .start = {.step = 6, .manifest = manifest}};
    trial_files_t *files;
    REQUIRE(!trial_open(directory, "job", &setup.trial));
    if (trial_files_open(&setup, &files) == TRAIN_OK) {
        for (bool done = false; !done;)
            trial_files_finish(files, TRIAL_FINISHED, NULL, &done);
        trial_files_destroy(files);
    }
    trial_close(setup.trial);
    names_destroy(setup.names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *given;
    manifest_t unchecked = {0}, loaded = {0};
    if (json_parse_object((const char *)data, size, "it", &given) != TRAIN_OK)
        return 0;
    const char *directory = fuzz_trial();
    path_t checkpoint = path_join(directory, CHECKPOINT_PREFIX "000001");
    REQUIRE(!schema_read(&manifest_schema, &unchecked, given));
    REQUIRE(!checkpoint_publish(checkpoint.text, &unchecked, checkpoint.text));
    fuzz_read_trial(directory);
    if (manifest_load(checkpoint.text, &loaded) == TRAIN_OK)
        resume(directory, &loaded);
    manifest_clear(&loaded);
    manifest_clear(&unchecked);
    json_decref(given);
    return 0;
}
