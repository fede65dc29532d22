#include "store/record/loans.h"

#include "store/file_names.h"
#include "store/record/record.h"

static path_t loan_path(const char *checkpoint, const char *borrower)
{
    return path_format("%s/" LOAN_PREFIX "%s-%s", path_parent(checkpoint).text,
                       path_base_name(checkpoint), path_base_name(borrower));
}

train_status_t loan_place(const char *checkpoint, const char *borrower)
{
    if (!text_starts_with(path_base_name(checkpoint), CHECKPOINT_PREFIX)
        || !path_exists(path_join(path_parent(checkpoint).text, TRIAL_FILE).text))
        return TRAIN_OK;
    return file_replace(loan_path(checkpoint, borrower).text, borrower, strlen(borrower), true);
}

void loan_end(const char *checkpoint, const char *borrower)
{
    unlink(loan_path(checkpoint, borrower).text);
}

/* One that cannot be looked into may still be in need. */
bool loan_has_lapsed(const char *borrower)
{
    strings_auto_t own = {0};
    record_auto_t record = {0};
    if (!path_exists(borrower))
        return errno == ENOENT;
    return (directory_list(borrower, CHECKPOINT_PREFIX, &own) == TRAIN_OK && own.count)
           || (record_load(borrower, &record) == TRAIN_OK
               && trial_status_is_success(record.status));
}

bool checkpoint_is_lent(const char *trial_dir, const char *name)
{
    strings_auto_t loans = {0};
    bool is_lent =
        directory_list(trial_dir, path_format(LOAN_PREFIX "%s-", name).text, &loans) != TRAIN_OK;
    for (size_t i = 0; i < loans.count; i++) {
        path_t path = path_join(trial_dir, loans.all[i]);
        buffer_auto_t borrower = {0};
        if (file_load(path.text, PATH_MAX, &borrower) == TRAIN_OK
            && loan_has_lapsed(buffer_text(&borrower)))
            unlink(path.text);
        else
            is_lent |= path_exists(path.text);
    }
    return is_lent;
}
