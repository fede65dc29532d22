#include "process/own_files.h"
#include "tools/memory.h"
#include "wrapper/program.h"

static void add_word(const char *variable, const char *word, bool in_front)
{
    const char *others = getenv(variable);
    bool has_others = others && *others;
    AUTO_FREE char *value = or_die(string_format("%s%s%s", in_front || !has_others ? word : others,
                                                 has_others ? ":" : "",
                                                 !has_others ? ""
                                                 : in_front  ? others
                                                             : word));
    setenv(variable, value, true);
}

void preload_mpi_spans(void)
{
    path_t library = own_library_file(MPI_SPANS_LIBRARY);
    if (!path_exists(library.text))
        return;
    /* The variable has no way to quote these. The descriptor stays open for as long as we live. */
    if (strpbrk(library.text, " :$"))
        library =
            path_format("/proc/%d/fd/%d", (int)getpid(), open(library.text, O_RDONLY | O_CLOEXEC));
    add_word("LD_PRELOAD", library.text, false);
    /* AddressSanitizer would refuse to start behind it, though it replaces nothing of that one's.
     */
    add_word("ASAN_OPTIONS", "verify_asan_link_order=0", true);
}
