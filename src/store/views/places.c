/* Where a trial's views go. A rebuild deletes files, so a place outside the trial must be its own.
 */
#include "store/views/views.h"

#include "config/settings.h"
#include "store/file_names.h"

/* Two writers in one directory would erase each other's curves, so each gets one of its own. */
static train_status_t locate(char **place, const char *parent, const char *directory)
{
    return string_assign(place, parent && *parent == '/'
                                    ? path_join(parent, path_base_name(directory)).text
                                    : parent);
}

train_status_t views_locate(const char *directory, const json_t *monitors, trial_record_t *record)
{
    if (!record->views && !(record->views = schema_create(&view_places_schema, NULL)))
        return FAIL_MEMORY();
    TRY(locate(&record->views->tensorboard, deepspeed_tensorboard_directory(monitors, "."),
               directory));
    return locate(&record->views->csv_monitor, deepspeed_csv_directory(monitors), directory);
}

/* In seconds, or NaN where the file system does not keep it. */
static double birth_time(const char *path)
{
    struct statx facts;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME, &facts) != 0 || !(facts.stx_mask & STATX_BTIME))
        return NAN;
    return (double)facts.stx_btime.tv_sec + facts.stx_btime.tv_nsec * 1e-9;
}

/* Release 0.1 left no mark. It named the place for the trial, and made it after the trial's
 * directory, whereas a copy of the trial is younger than the place. */
static bool owns_unmarked(const char *directory, const char *id, const char *place)
{
    const char *suffix = strrchr(path_base_name(place), '_');
    double lead_s = birth_time(place) - birth_time(directory);
    if (!suffix || !text_equals(suffix + 1, id) || strlen(id) != ID_LENGTH || path_is_link(place)
        || path_exists(path_join(place, TRIAL_FILE).text))
        return false;
    return isnan(lead_s) ? text_equals(path_base_name(place), path_base_name(directory))
                         : lead_s >= 0;
}

static bool owns(const char *directory, const char *id, const char *place)
{
    path_t mark = path_join(place, OWNER_FILE);
    if (!path_exists(place))
        return text_equals(path_base_name(place), path_base_name(directory));
    if (text_equals(path_absolute(place).text, path_absolute(directory).text))
        return true;
    return path_exists(mark.text) ? !file_names_other_directory(mark.text, directory)
                                  : owns_unmarked(directory, id, place);
}

static train_status_t claim(const char *directory, const char *id, char **place,
                            const char *fallback)
{
    if (!*place || text_equals(*place, fallback))
        return TRAIN_OK;
    if (**place != '/' || !owns(directory, id, *place)) {
        say("%s is not this trial's, and is left alone%s", *place,
            fallback ? "; the event files go in the trial's directory" : "");
        return string_assign(place, fallback);
    }
    /* If the place cannot be written, its view will say so. */
    path_t identity = directory_identity(directory);
    if (directory_create(*place, false) == TRAIN_OK)
        file_replace(path_join(*place, OWNER_FILE).text, identity.text, strlen(identity.text),
                     true);
    return TRAIN_OK;
}

train_status_t views_claim(const char *directory, trial_record_t *record)
{
    if (!record->views)
        return TRAIN_OK;
    TRY(claim(directory, record->id, &record->views->tensorboard, "."));
    return claim(directory, record->id, &record->views->csv_monitor, NULL);
}
