/* Saves a checkpoint whose manifest is over 64 MiB, or says that it was resumed. Each byte
 * of these names takes six in JSON. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <train/train.h>
#include <unistd.h>

enum {
    DEPTH = 14,
    NAME_BYTES = 250,
    FILES = 3300
};

int main(void)
{
    train_context_t *ctx = train_get_context();
    const char *directory;
    char path[4096];
    if (train_get_checkpoint(ctx, NULL)) {
        puts("resumed");
        return train_finalize() != TRAIN_OK;
    }
    if (train_checkpoint_begin(ctx, 1, &directory) != TRAIN_OK)
        return 1;
    size_t length = (size_t)snprintf(path, sizeof path, "%s", directory);
    for (int level = 0; level < DEPTH; level++) {
        path[length++] = '/';
        memset(path + length, '\1', NAME_BYTES);
        path[length += NAME_BYTES] = '\0';
        mkdir(path, 0777);
    }
    for (int number = 0; number < FILES; number++) {
        snprintf(path + length, sizeof path - length, "/%d", number);
        if (symlink("x", path) != 0) /* a link needs no sync */
            return 1;
    }
    return train_checkpoint_commit(ctx, true) == TRAIN_OK ? 3 : 1; /* to be resumed */
}
