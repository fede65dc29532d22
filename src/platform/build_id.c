#include "platform/process.h"

#include <link.h>

static size_t padded(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void search_notes(const char *notes, size_t size, size_t alignment, build_id_t *id)
{
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        size_t name_at = at + sizeof note, data_at = padded(name_at + note.n_namesz, alignment);
        if (data_at + note.n_descsz > size)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU
            && !memcmp(notes + name_at, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU))
            for (size_t i = 0; i < note.n_descsz && 2 * i + 2 < sizeof id->text; i++)
                snprintf(id->text + 2 * i, 3, "%02x", (unsigned char)notes[data_at + i]);
        at = padded(data_at + note.n_descsz, alignment);
    }
}

static int search_executable(struct dl_phdr_info *object, size_t unused, void *id)
{
    (void)unused;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_NOTE)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
            search_notes((const char *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz,
                         segment->p_align == 8 ? 8 : 4, id);
    return 1; /* the executable comes first */
}

build_id_t own_build_id(void)
{
    build_id_t id = {""};
    dl_iterate_phdr(search_executable, &id);
    return id;
}
