#include "store/record/sweep_member.h"

#include "store/file_names.h"

enum {
    SWEEP_INDEX_DIGITS = 5
};

bool is_index_in_sweep(const char *text, const char *end)
{
    return *text == '_' && text + 1 + strspn(text + 1, "0123456789") == end
           && end - text == 1 + SWEEP_INDEX_DIGITS;
}

bool is_of_sweep(const char *name, const char *sweep)
{
    return text_starts_with(name, sweep)
           && is_index_in_sweep(name + strlen(sweep), name + strlen(name));
}

bool path_is_sweep(const char *directory)
{
    return text_equals(strrchr(directory, '.'), SWEEP_SUFFIX)
           && path_exists(path_join(directory, SWEEP_FILE).text);
}

bool sweep_of(const char *directory, const trial_record_t *record, path_t *sweep)
{
    const char *name = record->name, *index = name ? strrchr(name, '_') : NULL;
    if (!index || !is_index_in_sweep(index, name + strlen(name)))
        return false;
    *sweep =
        path_format("%s/%.*s" SWEEP_SUFFIX, path_parent(directory).text, (int)(index - name), name);
    return path_is_directory(sweep->text);
}

/* A sweep silences its trials, and gives each what is left of its own time. */
void forget_settings_of_sweep(const char *directory, const trial_record_t *record, json_t *settings)
{
    path_t sweep;
    if (!sweep_of(directory, record, &sweep))
        return;
    json_object_del(settings, "quiet");
    json_object_del(settings, "show_ranks");
    json_object_del(settings, "time_limit");
}
