#include "base/libraries/private_library.h"

#include <dlfcn.h>

static bool find_in(void *library, const library_function_t *functions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *address = library ? dlsym(library, functions[i].name) : NULL;
        if (!address)
            return false;
        memcpy(functions[i].pointer, &address, sizeof address);
    }
    return true;
}

static bool find_all(const char *path, bool is_apart, const library_function_t *functions,
                     size_t count)
{
    return find_in(is_apart ? dlmopen(LM_ID_NEWLM, path, RTLD_NOW)
                            : dlopen(path, RTLD_NOW | RTLD_LOCAL),
                   functions, count);
}

bool private_library_find_loaded(const char *name, const library_function_t *functions,
                                 size_t count)
{
    return find_in(dlopen(name, RTLD_LAZY | RTLD_NOLOAD), functions, count);
}

static bool load(const char *name, const char *directory, bool is_apart,
                 const library_function_t *functions, size_t count)
{
    int saved_errno = errno;
    bool found =
        find_all(name, is_apart, functions, count)
        || (directory && find_all(path_join(directory, name).text, is_apart, functions, count));
    if (!found && directory)
        say("cannot load %s: %s", name, dlerror());
    errno = saved_errno;
    return found;
}

bool private_library_load(const char *name, const char *directory,
                          const library_function_t *functions, size_t count)
{
    return load(name, directory, false, functions, count);
}

bool private_library_load_apart(const char *name, const char *directory,
                                const library_function_t *functions, size_t count)
{
    return load(name, directory, true, functions, count);
}
