#include "platform/process.h"

#include <link.h>
#include <sys/auxv.h>

/* From the kernel's note of the program's headers, which needs no lock of the loader's. */
bool text_is_constant(const char *text)
{
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR); /* NOLINT(performance-*) */
    size_t count = segments ? getauxval(AT_PHNUM) : 0;
    if (!count || segments[0].p_type != PT_PHDR)
        return false;
    uintptr_t address = (uintptr_t)text - ((uintptr_t)segments - segments[0].p_vaddr);
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr < segments[i].p_filesz)
            return !(segments[i].p_flags & PF_W);
    return false;
}
