#include "store/choice/address.h"

#include "formats/tensors/safetensors.h"
#include "store/choice/best.h"
#include "store/choice/lookup.h"
#include "store/file_names.h"
#include "store/record/sweep_member.h"

const char *address_find_selector(const char *word)
{
    const char *at_sign = strrchr(word, '@');
    int64_t step;
    bool is_one = at_sign && at_sign > word
                  && (!strcasecmp(at_sign, "@latest") || !strcasecmp(at_sign, "@best")
                      || (is_digit(at_sign[1]) && text_to_int(at_sign + 1, &step)));
    return is_one && !path_exists(path_absolute(word).text) ? at_sign : NULL;
}

path_t address_before_selector(const char *word, const char *selector)
{
    return path_format("%.*s", (int)(selector ? (size_t)(selector - word) : strlen(word)), word);
}

static bool has_gone(const char *path)
{
    return !path_is_link(path) && !path_exists(path);
}

/* `is_outdated` is set if one has gone meanwhile: what has taken its place may be the best. */
static train_status_t find_best(const char *trial_dir, const strings_t *names,
                                checkpoint_address_t *address, bool *is_outdated)
{
    record_auto_t record = {0};
    TRY(record_load(trial_dir, &record));
    ranking_t ranking = checkpoint_ranking(trial_dir, &record);
    if (!ranking.direction)
        return FAIL(TRAIN_ERR_SETTING,
                    "%s has no best checkpoint, as none of its metrics is known to have a best "
                    "value. Give @STEP or @latest",
                    trial_dir);
    AUTO_FREE score_t *scores = memory_zeroed(names->count, sizeof *scores);
    if (!scores)
        return FAIL_MEMORY();
    TRY(score_checkpoints(&(scoring_t){trial_dir, .metric = ranking.metric.text}, names, scores));
    for (size_t i = 0; i < names->count; i++)
        if (isnan(scores[i].value) && has_gone(path_join(trial_dir, names->all[i]).text))
            *is_outdated = true;
    size_t best = score_find_best(scores, names->count, ranking.direction);
    if (best == names->count)
        return FAIL(TRAIN_ERR_SETTING,
                    "no checkpoint of %s has a value of %s. Give @STEP or @latest", trial_dir,
                    ranking.metric.text);
    address->path = path_join(trial_dir, names->all[best]);
    address->remark = path_format("%s is the best by %s, with %s", names->all[best],
                                  ranking.metric.text, number_brief(scores[best].value).text);
    return TRAIN_OK;
}

static train_status_t find_step(const char *trial_dir, const strings_t *names, int64_t step,
                                checkpoint_address_t *address)
{
    strings_auto_t steps = {0};
    for (size_t i = names->count; i-- > 0;) {
        manifest_auto_t manifest = {0};
        address->path = path_join(trial_dir, names->all[i]);
        if (manifest_load(address->path.text, &manifest) != TRAIN_OK)
            continue;
        if (manifest.next_step == step)
            return TRAIN_OK;
        strings_add(&steps, "%" PRId64, manifest.next_step);
    }
    return FAIL(TRAIN_ERR_SETTING, "%s has no checkpoint whose next step is %" PRId64 "%s%s",
                trial_dir, step, steps.count ? "; it has " : "", strings_brief(&steps).text);
}

static train_status_t select_once(const char *trial_dir, const char *selector,
                                  checkpoint_address_t *address, bool *is_outdated)
{
    strings_auto_t names = {0};
    int64_t step;
    *address = (checkpoint_address_t){.is_newest = !selector || !strcasecmp(selector, "@latest")};
    TRY(checkpoint_list(trial_dir, &names));
    if (!names.count)
        return FAIL(TRAIN_ERR_SETTING, "the trial %s has no checkpoint", trial_dir);
    if (!address->is_newest)
        return text_to_int(selector + 1, &step)
                   ? find_step(trial_dir, &names, step, address)
                   : find_best(trial_dir, &names, address, is_outdated);
    address->path = path_join(trial_dir, names.all[names.count - 1]);
    return TRAIN_OK;
}

train_status_t address_select(const char *trial_dir, const char *selector,
                              checkpoint_address_t *address)
{
    for (int look = 1;; look++) {
        bool is_outdated = false;
        train_status_t status = select_once(trial_dir, selector, address, &is_outdated);
        if (!is_outdated || look == ADDRESS_MOST_LOOKS)
            return status;
    }
}

bool address_is_stale(const checkpoint_address_t *address, int look)
{
    return (address->is_newest || *address->remark.text) && look < ADDRESS_MOST_LOOKS
           && *address->path.text && has_gone(address->path.text);
}

train_status_t address_resolve(const settings_t *settings, const char *word,
                               checkpoint_address_t *address)
{
    const char *selector = address_find_selector(word);
    path_t trial = address_before_selector(word, selector), directory;
    *address = (checkpoint_address_t){.path = path_absolute(word)};
    /* In Hugging Face's cache it is a link, and its shards lie beside the link. */
    if (safetensors_is_index_name(path_base_name(word)))
        address->path =
            path_join(path_absolute(strchr(word, '/') ? path_parent(word).text : ".").text,
                      path_base_name(word));
    if (path_exists(address->path.text)
        && !path_exists(path_join(address->path.text, TRIAL_FILE).text)
        && !path_is_sweep(address->path.text))
        return TRAIN_OK;
    if (!selector && strchr(word, '/') && !path_exists(address->path.text))
        return FAIL(TRAIN_ERR_IO, "cannot open %s: %s", address->path.text, strerror(errno));
    train_status_t status = trial_find_source(settings, trial.text, &directory);
    if (status == TRAIN_ERR_SETTING && !selector && strchr(word, '@'))
        return FAIL(status, "%s. After an @ may come best, latest or a step", train_last_error());
    TRY(status);
    return address_select(directory.text, selector, address);
}

train_status_t address_resolve_by_default(const char *word, checkpoint_address_t *address)
{
    char *storage = getenv("TRAIN_STORAGE");
    train_status_t status = address_resolve(
        &(settings_t){.storage = storage && *storage ? storage : NULL}, word, address);
    /* For a file that is missing, the caller has its own error. */
    if (status != TRAIN_OK && !path_exists(path_absolute(word).text) && !address_find_selector(word)
        && (strchr(word, '/') || strchr(word, '.'))) {
        *address = (checkpoint_address_t){.path = path_absolute(word)};
        return TRAIN_OK;
    }
    return status == TRAIN_ERR_SETTING ? TRAIN_ERR_ARGUMENT : status;
}
