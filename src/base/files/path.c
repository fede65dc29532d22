#include "base/files/file.h"
#include "base/text.h"

#include <sys/stat.h>
#include <unistd.h>

path_t path_format(const char *format, ...)
{
    path_t path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

path_t path_join(const char *directory, const char *name)
{
    return path_format("%s/%s", text_equals(directory, "/") ? "" : directory, name);
}

path_t path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return path_format(".");
    return path_format("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

path_t path_absolute(const char *path)
{
    path_t result = path_format("/"), resolved;
    const char *home = getenv("HOME");
    if (home && (text_equals(path, "~") || text_starts_with(path, "~/"))) {
        result = path_format("%s", home);
        path++;
    } else if (*path != '/' && !getcwd(result.text, sizeof result.text)) {
        return path_format("%s", path);
    }
    while (*(path += strspn(path, "/"))) {
        int length = (int)strcspn(path, "/");
        path_t part = path_format("%.*s", length, path);
        if (text_equals(part.text, ".."))
            result = path_parent(result.text);
        else if (!text_equals(part.text, "."))
            result = path_join(result.text, part.text);
        if (realpath(result.text, resolved.text))
            result = resolved;
        path += length;
    }
    return result;
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

train_status_t path_refuse_url(const char *path, const char *origin)
{
    const char *at = path;
    while (is_alphanumeric(*at) || (at > path && *at && strchr("+-._", *at)))
        at++;
    if (at == path || !text_starts_with(at, "://"))
        return TRAIN_OK;
    return FAIL(TRAIN_ERR_SETTING,
                "%s: %.200s is a URL, but a path is needed. Use a local or mounted file system, "
                "and copy to or from it with that service's own tool",
                origin, path);
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool path_is_directory(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool path_is_link(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode);
}
