#include "stacks/waits.h"

#include <fnmatch.h>

static const struct {
    const char *pattern;
    const char *name; /* NULL for the symbol itself */
    bool only_in_main_thread;
} waits[] = {
    {"MPI_*", NULL, false},
    {"cu*Synchronize*", NULL, false},
    {"hip*Synchronize*", NULL, false},
    {"ncclGroupEnd", NULL, false},
    {"ncclCommInit*", NULL, false},
    {"nccl[A-Z]*", NULL, true},
    {"cu*Memcpy*", NULL, true},
    {"hipMemcpy*", NULL, true},
    {"cu*Query*", NULL, true},
    {"hip*Query*", NULL, true},
    {"_ZN4c10d*", "torch.distributed", true},
    {"_ZNK4c10d*", "torch.distributed", true},
    {"_ZN4gloo*", "gloo", true},
    {"_ZN3c104cuda*ynchronize*", "torch.cuda", true},
    {"_ZN3c103hip*ynchronize*", "torch.cuda", true},
};

/* Or any function of the program's with such a start, as in current_Query, would count. */
static bool starts_as_a_driver_s(const char *symbol)
{
    const char *rest = symbol + strlen(text_starts_with(symbol, "cuda") ? "cuda" : "cu");
    return !text_starts_with(symbol, "cu") || (*rest >= 'A' && *rest <= 'Z');
}

const char *wait_name_of(const char *symbol, bool is_main_thread)
{
    /* Each of these libraries has its functions under a second name, for profilers. */
    symbol += text_starts_with(symbol, "PMPI_") || text_starts_with(symbol, "pnccl");
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if ((is_main_thread || !waits[i].only_in_main_thread)
            && fnmatch(waits[i].pattern, symbol, 0) == 0 && starts_as_a_driver_s(symbol))
            return waits[i].name ? waits[i].name : symbol;
    return NULL;
}
