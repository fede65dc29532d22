
#include "platform/process.h"

enum {
    MAX_PACKED_REFS_BYTES = 16 << 20
};

/* Empty if it cannot be read. */
static path_t first_line(const char *directory, const char *name)
{
    path_t line = {""};
    kernel_file_read(path_join(directory, name).text, line.text, sizeof line.text);
    line.text[strcspn(line.text, "\r\n")] = '\0';
    return line;
}

static path_t relative_to(const char *directory, const char *path)
{
    return *path == '/' ? path_format("%s", path) : path_join(directory, path);
}

static path_t commit_at(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return path_format("%.*s", length == 40 || length == 64 ? (int)length : 0, text);
}

static path_t packed_commit(const char *repository, const char *reference)
{
    buffer_auto_t packed = {0};
    file_load(path_join(repository, "packed-refs").text, MAX_PACKED_REFS_BYTES, &packed);
    const char *text = buffer_text(&packed);
    const char *at = strstr(text, path_format(" %s\n", reference).text);
    while (at && at > text && at[-1] != '\n')
        at--;
    return commit_at(at ? at : "");
}

path_t git_top(void)
{
    path_t top = path_absolute(".");
    while (!path_exists(path_join(top.text, ".git").text)) {
        if (strlen(top.text) <= 1)
            return (path_t){""};
        top = path_parent(top.text);
    }
    return top;
}

path_t git_commit(void)
{
    path_t top = git_top();
    if (!*top.text)
        return top;
    /* In a worktree or a submodule, .git is a file that points elsewhere. */
    path_t pointer = first_line(top.text, ".git");
    path_t own = relative_to(top.text, text_starts_with(pointer.text, "gitdir: ") ? pointer.text + 8
                                                                                  : ".git");
    path_t head = first_line(own.text, "HEAD");
    if (!text_starts_with(head.text, "ref: "))
        return commit_at(head.text);
    path_t common = relative_to(own.text, first_line(own.text, "commondir").text);
    path_t loose = first_line(common.text, head.text + 5);
    return loose.text[0] ? commit_at(loose.text) : packed_commit(common.text, head.text + 5);
}
