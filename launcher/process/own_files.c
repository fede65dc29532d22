#include "process/own_files.h"

path_t own_library_file(const char *name)
{
    path_t own = path_parent(path_absolute("/proc/self/exe").text);
    path_t installed = path_format("%s/" INSTALLED_LIBRARY_DIR "/%s", own.text, name);
    return path_absolute(path_exists(installed.text)
                             ? installed.text
                             : path_format("%s/../lib/%s", own.text, name).text);
}

path_t own_program(const char *name)
{
    return path_join(path_parent(path_absolute("/proc/self/exe").text).text, name);
}
