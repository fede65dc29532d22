#include "supervisor/git/safe_patch.h"

#include "platform/process.h"

#define HEADING "diff --git "

/* From "a/NAME b/NAME". Empty for one that git has quoted. */
static path_t name_in(const char *heading, const char *end)
{
    const char *names = heading + strlen(HEADING),
               *newline = memchr(names, '\n', (size_t)(end - names));
    int length =
        newline && *names == 'a' ? (int)(newline - names - (ptrdiff_t)strlen("a/ b/")) / 2 : 0;
    return path_format("%.*s", MAX(length, 0), names + strlen("a/"));
}

static bool has_suffix_among(const char *name, const char *suffixes)
{
    const char *suffix = strrchr(path_base_name(name), '.');
    return suffix && strcasestr(suffixes, path_format(" %s ", suffix).text);
}

/* Under a umask of 077, every file is its owner's alone, and so is the patch. */
static bool is_private(const char *name, const char *path, mode_t usual_mode)
{
    struct stat facts;
    mode_t shared = S_IRGRP | S_IROTH;
    return !*name || text_starts_with(path_base_name(name), ".env.")
           || has_suffix_among(name, " .env .envrc .netrc .pgpass .pem .key ")
           || (lstat(path, &facts) == 0 && !(facts.st_mode & shared) && usual_mode & shared);
}

/* The patch may get another group than a file has, and then only what holds for others is safe. */
static mode_t mode_within_reach(path_t path)
{
    for (mode_t needed = S_IROTH;; path = path_parent(path.text), needed = S_IXOTH) {
        struct stat facts;
        if (lstat(path.text, &facts) == 0 && !(facts.st_mode & needed))
            return S_IRUSR | S_IWUSR;
        if (strlen(path.text) <= 1)
            return DEFFILEMODE;
    }
}

static mode_t usual_file_mode(void)
{
    char status[512];
    const char *line = kernel_file_read_heads("/proc/self/status", status, sizeof status)
                           ? strstr(status, "Umask:")
                           : NULL;
    return DEFFILEMODE & ~(mode_t)(line ? strtoul(line + strlen("Umask:"), NULL, 8) : 0);
}

mode_t patch_make_safe(char *text, size_t size, buffer_t *out)
{
    static const char code[] =
        " .py .c .h .cc .cpp .cxx .hpp .cu .cuh .f90 .js .ts .jl .rs .go .lua .r ";
    buffer_auto_t kept = {0};
    path_t top = git_top();
    mode_t usual_mode = usual_file_mode(), mode = usual_mode | S_IRUSR | S_IWUSR;
    for (char *at = text, *end = text + size, *next; at < end; at = next) {
        next = memmem(at, (size_t)(end - at), "\n" HEADING, strlen("\n" HEADING));
        next = next ? next + 1 : end;
        bool is_file = (size_t)(next - at) > strlen(HEADING) + 2 && text_starts_with(at, HEADING);
        path_t name = is_file ? name_in(at, next) : (path_t){""},
               path = path_join(top.text, name.text);
        if (is_file && is_private(name.text, path.text, usual_mode)) {
            buffer_printf(out, "libtrain: the changes to %s are left out, as it may be private\n",
                          *name.text ? name.text : "a file with an odd name");
            continue;
        }
        mode &= mode_within_reach(path);
        if (secrets_star_out(at, (size_t)(next - at),
                             has_suffix_among(name.text, code) ? TEXT_IS_CODE : TEXT_IS_PROSE))
            buffer_printf(
                out, "libtrain: a secret in %s is starred out, so apply this with git apply -C0\n",
                name.text);
        buffer_append(&kept, at, (size_t)(next - at));
    }
    buffer_append(out, kept.data, kept.size);
    return mode;
}
