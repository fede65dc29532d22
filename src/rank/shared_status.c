#include "rank/shared_status.h"

#include "base/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static rank_page_t *map(int descriptor)
{
    void *page = mmap(NULL, sizeof(rank_page_t), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    /* cppcheck-suppress memleak ; a failed map is nothing to free */
    return page == MAP_FAILED ? NULL : page;
}

train_status_t page_create(bool supervised, rank_page_t **out, path_t *address)
{
    /* It has no name to leave behind, and the path through /proc survives a script that closes
     * descriptors on its way to the program. */
    int descriptor = memfd_create("libtrain-page", MFD_CLOEXEC);
    rank_page_t *page = NULL;
    if (descriptor < 0 || ftruncate(descriptor, sizeof *page) != 0 || !(page = map(descriptor)))
        return FAIL(TRAIN_ERR_MEMORY, "cannot share memory with the program: %s", strerror(errno));
    page->version = PAGE_VERSION;
    page->wrapper = getpid();
    page->supervised = supervised;
    atomic_store(&page->step, -1);
    *address = path_format("/proc/%d/fd/%d", (int)getpid(), descriptor);
    *out = page;
    return TRAIN_OK;
}

static rank_page_t *attach_shared(const char *address)
{
    int descriptor = open(address, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    bool fits = lseek(descriptor, 0, SEEK_END) == sizeof(rank_page_t);
    rank_page_t *page = fits ? map(descriptor) : NULL;
    close(descriptor);
    /* It belongs to the first process that asks, not to programs which that one starts. */
    int nobody = 0;
    if (page && page->version == PAGE_VERSION
        && atomic_compare_exchange_strong(&page->pid, &nobody, getpid()))
        return page;
    if (!page || page->version != PAGE_VERSION)
        say("trainrun and libtrain are of different versions; its reports will lack detail");
    if (page)
        munmap(page, sizeof *page);
    return NULL;
}

rank_page_t *page_attach(void)
{
    static rank_page_t own;
    atomic_store(&own.step, -1);
    const char *address = getenv(PAGE_VARIABLE);
    rank_page_t *shared = address ? attach_shared(address) : NULL;
    return shared ? shared : &own;
}

void page_notify(const rank_page_t *page)
{
    if (page->wrapper)
        kill(page->wrapper, PAGE_SIGNAL);
}

void page_set_phase(rank_page_t *page, rank_phase_t phase)
{
    atomic_store(&page->phase, phase);
    page_beat(page);
    page_notify(page);
}

const char *waiting_call_name(int call)
{
    static const char *const names[] = {
        [CALL_BARRIER] = "train_barrier",        [CALL_BROADCAST] = "train_broadcast",
        [CALL_ALLREDUCE] = "train_allreduce",    [CALL_CHECKPOINT] = "train_checkpoint",
        [CALL_POLL] = "train_should_stop",       [CALL_FINALIZE] = "train_finalize",
        [CALL_EXPORT] = "train_profiler_export",
    };
    return call > 0 && (size_t)call < COUNT_OF(names) ? names[call] : NULL;
}
