#include "protocol/survivors.h"

#include "store/file_names.h"

path_t survivors_open(const char *trial_dir, const char *attempt_id)
{
    path_t directory = path_format("%s/" SURVIVORS_PREFIX "%s", trial_dir, attempt_id);
    directory_remove_prefixed(trial_dir, SURVIVORS_PREFIX);
    return directory_create_alone(directory.text) == TRAIN_OK ? directory : (path_t){""};
}

bool survivors_read(const char *directory, bool *has_mark, int ranks)
{
    strings_auto_t names = {0};
    if (directory_list(directory, "", &names) != TRAIN_OK)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        int64_t rank;
        if (text_to_int(names.all[i], &rank) && rank >= 0 && rank < ranks)
            has_mark[rank] = true;
    }
    return true;
}

path_t survivor_mark_path(const char *directory, int rank)
{
    return directory && access(directory, W_OK) == 0 ? path_format("%s/%d", directory, rank)
                                                     : (path_t){""};
}

void survivor_leave_mark(const char *path)
{
    if (*path)
        close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
}
