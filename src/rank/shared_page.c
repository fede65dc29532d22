#include "rank/shared_page.h"

#include <sys/mman.h>

static void *map(int descriptor, size_t size)
{
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    /* cppcheck-suppress memleak ; a failed map is nothing to free */
    return page == MAP_FAILED ? NULL : page;
}

train_status_t shared_page_create(const char *variable, size_t size, void **page)
{
    /* It has no name to leave behind, and the path through /proc survives a script that closes
     * descriptors on its way to the program. */
    int descriptor = memfd_create("libtrain-status", MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, (off_t)size) != 0
        || !(*page = map(descriptor, size)))
        return FAIL(TRAIN_ERR_MEMORY, "cannot share memory with the program: %s", strerror(errno));
    setenv(variable, path_format("/proc/%d/fd/%d", (int)getpid(), descriptor).text, true);
    return TRAIN_OK;
}

void *shared_page_attach(const char *variable, size_t size, bool *is_foreign)
{
    const char *address = getenv(variable);
    int descriptor = address ? open(address, O_RDWR | O_CLOEXEC) : -1;
    *is_foreign = descriptor >= 0 && lseek(descriptor, 0, SEEK_END) != (off_t)size;
    if (descriptor < 0)
        return NULL;
    void *page = *is_foreign ? NULL : map(descriptor, size);
    close(descriptor);
    return page;
}
