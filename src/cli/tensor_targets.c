/* What a command that takes a checkpoint makes of its target. */
#include "api/reader/tensors.h"
#include "cli/catalog.h"
#include "store/checkpoint/checkpoint.h"
#include "store/choice/best.h"
#include "store/file_names.h"

/* An experiment is named after its program, so a word may well name a file or a folder too. */
static const char *target_with_tensors(const char *target)
{
    if (!target || !*target)
        return NULL;
    if (!path_is_directory(target))
        return safetensors_is_file_name(path_base_name(target))
                       || safetensors_is_index_name(path_base_name(target))
                       || (strchr(target, '/') && path_exists(target))
                   ? target
                   : NULL;
    path_t folder = path_absolute(target);
    if (path_is_checkpoint(folder.text))
        return target;
    json_auto_t *trials = storage_find_trials(folder.text, NULL);
    FOR_EACH_ITEM (trials, index, trial)
        if (path_exists(path_join(json_string_value(trial), TRIAL_FILE).text))
            return NULL;
    strings_auto_t names = {0};
    bool has_tensors = directory_list(folder.text, "", &names) != TRAIN_OK || strchr(target, '/');
    for (size_t i = 0; i < names.count; i++)
        has_tensors |= safetensors_is_file_name(names.all[i]);
    return has_tensors ? target : NULL;
}

/* `target` may be NULL. */
static catalog_t open_one(const command_line_t *given, const char *target)
{
    catalog_t catalog = catalog_open_target(given, target, true);
    path_t sweep, winner;
    const train_trial_t *trial = catalog.count ? catalog.entries->trial : NULL;
    if (!trial || !entry_is_meant_as_sweep(catalog.entries, target)
        || !sweep_of(trial->info.directory, &trial->record, &sweep))
        return catalog;
    catalog_close(&catalog);
    if (sweep_find_winner(sweep.text, &winner) != TRAIN_OK) {
        say("%s", train_last_error());
        return (catalog_t){0};
    }
    say("taking the sweep's winner, %s", path_base_name(winner.text));
    return catalog_open_target(given, winner.text, true);
}

bool catalog_open_tensors(const command_line_t *given, checkpoint_address_t *source,
                          catalog_t *catalog)
{
    const char *target = json_string_value(json_array_get(given->targets, 0));
    const char *selector = target ? address_find_selector(target) : NULL;
    path_t word = address_before_selector(target ? target : "", selector);
    bool is_sweep = path_is_sweep(path_absolute(word.text).text);
    bool is_path = !selector && !is_sweep && target_with_tensors(target);
    *source = (checkpoint_address_t){.path = path_format("%s", is_path ? target : "")};
    if (is_path)
        return true;
    *catalog = open_one(given, target ? word.text : NULL);
    if (!catalog->count || !selector)
        return catalog->count;
    if (address_select(catalog->entries->trial->info.directory, selector, source) != TRAIN_OK)
        return !complain(EXIT_BAD_TRIAL);
    if (*source->remark.text)
        say("%s", source->remark.text);
    return true;
}

bool target_is_checkpoint(const char *target)
{
    path_t path = path_absolute(target);
    return address_find_selector(target)
           || (text_starts_with(path_base_name(path.text), CHECKPOINT_PREFIX)
               && checkpoint_number(path_base_name(path.text)) >= 0 && path_is_directory(path.text)
               && path_exists(path_join(path_parent(path.text).text, TRIAL_FILE).text));
}

int catalog_find_checkpoint(const command_line_t *given, const char *target, path_t *path)
{
    if (!target || !target_is_checkpoint(target)) {
        say("name a checkpoint of a trial: its path, TRIAL@STEP, TRIAL@best or TRIAL@latest");
        return EXIT_USAGE;
    }
    const char *selector = address_find_selector(target);
    *path = path_absolute(target);
    if (!selector)
        return 0;
    path_t word = address_before_selector(target, selector);
    catalog_auto_t all = catalog_open_target(given, word.text, false);
    if (all.count && entry_is_meant_as_sweep(all.entries, word.text)) {
        catalog_close(&all);
        all = open_one(given, word.text);
    }
    if (all.count > 1)
        say("%s means %zu trials; give the id or the path of one", word.text, all.count);
    checkpoint_address_t address;
    if (all.count != 1)
        return EXIT_BAD_TRIAL;
    if (address_select(all.entries->trial->info.directory, selector, &address) != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    *path = address.path;
    return 0;
}
