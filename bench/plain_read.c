/* The baseline for `trainctl ls`: one thread reads the named files of every trial below a storage,
 * as cat would, and does nothing with them.
 *   plain_read STORAGE NAME... */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static size_t files, bytes;

static void read_file(const char *trial, const char *name)
{
    static char block[128 << 10];
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", trial, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    for (ssize_t count; (count = read(descriptor, block, sizeof block)) > 0;)
        bytes += (size_t)count;
    close(descriptor);
    files++;
}

static void walk(const char *directory, int depth, char **names)
{
    for (char **name = names; !depth && *name; name++)
        read_file(directory, *name);
    DIR *listing = depth ? opendir(directory) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", directory, entry->d_name);
        if (entry->d_name[0] != '.')
            walk(path, depth - 1, names);
    }
    closedir(listing);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    walk(argv[1], 2, argv + 2);
    printf("{\"files\": %zu, \"bytes\": %zu}\n", files, bytes);
    return 0;
}
