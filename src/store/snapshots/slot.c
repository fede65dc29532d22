#include "store/snapshots/slot.h"

#include "platform/gpu/device_memory.h"
#include "store/publish/count.h"
#include "store/snapshots/seal.h"

#include <sys/mman.h>

/* An older kernel refuses these, and is only slower. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum {
    HUGE_PAGE_BYTES = 2 << 20
};

static path_t directory_of(const slot_t *slot)
{
    return snapshot_slot_directory(slot->place->directory.text, slot->is_copy, slot->index);
}

static path_t path_of(const slot_t *slot)
{
    return state_file_path(directory_of(slot).text, slot->rank, slot->ranks);
}

uint64_t slot_stored_bytes(const slot_t *slot)
{
    struct stat facts;
    return lstat(path_of(slot).text, &facts) == 0 ? (uint64_t)facts.st_size : 0;
}

bool slot_is_ready(const slot_t *slot, size_t size)
{
    struct stat facts;
    return slot->memory && slot->size == size && fstat(slot->file.descriptor, &facts) == 0
           && facts.st_nlink && (size_t)facts.st_size == size;
}

static train_status_t open_private(file_t *file, const char *path, int flags)
{
    TRY(file_open(file, path, flags | O_CREAT));
    fchmod(file->descriptor, S_IRUSR | S_IWUSR);
    return TRAIN_OK;
}

/* On the boundary of a huge page, or it could get none. */
static char *map_aligned(const file_t *file, size_t size)
{
    size_t mapped = roundup(size, (size_t)sysconf(_SC_PAGESIZE));
    char *room =
        mmap(NULL, mapped + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = -(uintptr_t)room % HUGE_PAGE_BYTES;
    char *memory = mmap(room + before, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                        file->descriptor, 0);
    if (memory == MAP_FAILED) {
        munmap(room, mapped + HUGE_PAGE_BYTES);
        return NULL;
    }
    if (before)
        munmap(room, before);
    munmap(memory + mapped, HUGE_PAGE_BYTES - before);
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

/* Shared memory gets huge pages only by collapsing a range that has a page already. They take a
 * sixth of the time to make. Only the allocation is sure to tell of a lack of room. */
static train_status_t take_pages(const slot_t *slot)
{
    for (size_t at = 0; at + HUGE_PAGE_BYTES <= slot->size; at += HUGE_PAGE_BYTES)
        if (madvise(slot->memory + at, 1, MADV_POPULATE_WRITE) != 0
            || madvise(slot->memory + at, HUGE_PAGE_BYTES, MADV_COLLAPSE) != 0)
            break;
    do
        errno = posix_fallocate(slot->file.descriptor, 0, (off_t)slot->size);
    while (errno == EINTR);
    if (errno)
        return FAIL(errno_is_lack_of_room() || errno == ENOMEM ? TRAIN_ERR_MEMORY : TRAIN_ERR_IO,
                    "cannot make room for %s: %s", slot->file.path, strerror(errno));
    /* In parts, since the program's own calls of mmap wait for each. */
    for (size_t at = 0; at < slot->size; at += HUGE_PAGE_BYTES)
        madvise(slot->memory + at, MIN(slot->size - at, HUGE_PAGE_BYTES), MADV_POPULATE_WRITE);
    return TRAIN_OK;
}

static train_status_t map_anew(slot_t *slot)
{
    TRY(snapshot_place_make(slot->place));
    TRY(open_private(&slot->file, path_of(slot).text, O_RDWR));
    TRY(file_truncate(&slot->file, slot->size));
    if (!(slot->memory = map_aligned(&slot->file, slot->size)))
        return FAIL(TRAIN_ERR_MEMORY, "cannot map %s: %s", slot->file.path, strerror(errno));
    return take_pages(slot);
}

train_status_t slot_map(slot_t *slot, size_t size)
{
    slot_unmap(slot);
    slot->size = size;
    train_status_t status = map_anew(slot);
    if (status != TRAIN_OK)
        slot_unmap(slot);
    return status;
}

void slot_unmap(slot_t *slot)
{
    devices_unpin(slot->memory);
    if (slot->memory)
        munmap(slot->memory, slot->size);
    slot->memory = NULL;
    file_close(&slot->file, TRAIN_ERR_IO);
}

void slot_unseal(const slot_t *slot)
{
    unlink(snapshot_seal_path(directory_of(slot).text, slot->rank).text);
}

train_status_t slot_seal(const slot_t *slot, const buffer_t *seal)
{
    file_t file;
    if (!slot_is_ready(slot, slot->size) || !snapshot_directory_is_own(slot->place->directory.text))
        return FAIL(TRAIN_ERR_IO, "%s has been removed", path_of(slot).text);
    TRY(open_private(&file, snapshot_seal_path(directory_of(slot).text, slot->rank).text,
                     O_WRONLY | O_TRUNC));
    return file_close(&file, file_write(&file, seal->data, seal->size));
}
