#include "process/preload.h"

#include "process/own_files.h"
#include "tools/memory.h"

static const char *value_of(const char *variable)
{
    const char *value = getenv(variable);
    return value ? value : "";
}

/* The variable has no way to quote some characters. The descriptor stays open for as long as we
 * live. */
static path_t plain_path(const char *library)
{
    static int directory = -1;
    path_t path = own_library_file(library);
    if (!strpbrk(path.text, " :$"))
        return path;
    if (directory < 0)
        directory = open(own_library_file("").text, O_PATH | O_CLOEXEC);
    return path_format("/proc/%d/fd/%d/%s", (int)getpid(), directory, library);
}

bool preload_variables(const char *library, strings_t *variables)
{
    path_t path = plain_path(library);
    const char *libraries = value_of("LD_PRELOAD"), *options = value_of("ASAN_OPTIONS");
    if (!path_exists(path.text))
        return false;
    words_add(variables, "LD_PRELOAD=%s%s%s", libraries, *libraries ? ":" : "", path.text);
    /* AddressSanitizer would refuse to start behind it, though it replaces nothing of that one's.
     */
    words_add(variables, "ASAN_OPTIONS=verify_asan_link_order=0%s%s", *options ? ":" : "", options);
    return true;
}

void preload_add(const char *library)
{
    strings_auto_t variables = {0};
    preload_variables(library, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        char *equals = strchr(variables.all[i], '=');
        *equals = '\0';
        setenv(variables.all[i], equals + 1, true);
    }
}

void preload_remove(const char *library)
{
    buffer_auto_t kept = {0};
    AUTO_FREE char *words = or_die(string_copy(value_of("LD_PRELOAD")));
    for (char *rest = words, *word; (word = strtok_r(rest, ": ", &rest));)
        if (!strstr(word, library))
            buffer_printf(&kept, "%s%s", kept.size ? ":" : "", word);
    if (kept.size)
        setenv("LD_PRELOAD", buffer_text(&kept), true);
    else
        unsetenv("LD_PRELOAD");
}
