#include "wrapper/last_words.h"

#include "process/spawn.h"
#include "rank/shared_status.h"
#include "site/slurm.h"

/* What comes before the type, with GNU's runtime and with LLVM's. */
static const char *const leads[] = {"terminate called after throwing an instance of '",
                                    "uncaught exception of type "};

static const char *after(const char *bytes, size_t size, const char *sign)
{
    const char *found = memmem(bytes, size, sign, strlen(sign));
    return found ? found + strlen(sign) : NULL;
}

void last_words_take(last_words_t *words, const char *bytes, size_t size, int64_t step)
{
    words->lacks_pmix |= after(bytes, size, "direct launched using \"srun\"") != NULL;
    words->has_other_library |= after(bytes, size, SHARED_STATUS_MISMATCH) != NULL;
    words->names_absent_gpu |= after(bytes, size, ABSENT_GPU_WORDS) != NULL;
    const char *from = words->is_in_exception ? bytes : NULL;
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        const char *type = after(bytes, size, leads[i]);
        if (type) {
            *words->exception = '\0';
            words->is_in_exception = true;
            words->step = step;
            from = type;
        }
    }
    size_t room = sizeof words->exception - 1 - strlen(words->exception);
    if (from)
        strncat(words->exception, from, MIN((size_t)(bytes + size - from), room));
}

path_t last_words_cause(const last_words_t *words, int exit_status, int64_t step)
{
    static const char what[] = "'\n  what():  ";
    if (words->lacks_pmix)
        return path_format(SRUN_LACKS_PMIX);
    /* Otherwise it was a process that the program had started, and has outlived. */
    if (!*words->exception || exit_status != EXIT_SIGNAL_BASE + SIGABRT || step != words->step)
        return (path_t){""};
    const char *type = words->exception, *end = type + strcspn(type, "\n");
    end -= end > type && end[-1] == '\'';
    const char *text = text_starts_with(end, what) ? end + strlen(what) : "";
    text += strspn(text, " \n");
    /* Later lines are mostly a backtrace. */
    path_t cause = {""};
    path_t whole = path_format("uncaught %.*s%s%.*s", (int)(end - type), type, *text ? ": " : "",
                               (int)strcspn(text, "\n"), text);
    text_printable(cause.text, sizeof cause.text, whole.text, strlen(whole.text));
    return cause;
}
