#include "platform/programs.h"

#include <strings.h>

path_t program_on_path(const char *word)
{
    const char *folders = strchr(word, '/') ? NULL : getenv("PATH");
    for (size_t size; folders && *folders; folders += size + (folders[size] == ':')) {
        size = strcspn(folders, ":");
        path_t path = path_format("%.*s/%s", size ? (int)size : 1, size ? folders : ".", word);
        if (access(path.text, X_OK) == 0 && !path_is_directory(path.text))
            return path;
    }
    return path_format("%s", word);
}

static bool runs_by_itself(const char *path)
{
    char start[2] = "";
    int descriptor = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    bool has_interpreter = descriptor >= 0 && read(descriptor, start, sizeof start) == sizeof start
                           && memcmp(start, "#!", sizeof start) == 0;
    if (descriptor >= 0)
        close(descriptor);
    return has_interpreter;
}

bool is_bare_python_script(const char *word)
{
    const char *suffix = strrchr(word, '.');
    if (!suffix || strcasecmp(suffix, ".py") != 0 || !path_exists(word) || path_is_directory(word))
        return false;
    path_t found = program_on_path(word);
    return !strchr(found.text, '/') || !runs_by_itself(found.text);
}
