/* Preloaded into a job on one host, so that MPI listens only on loopback. No setting does that:
 * whichever interface Open MPI and Hydra are given, they bind to all. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The program's own servers are its own business. */
static bool is_of_mpi(const void *code)
{
    static const char *const libraries[] = {"mca_btl_tcp", "mca_oob_tcp", "libopen-pal",
                                            "libopen-rte", "libprrte"};
    Dl_info place;
    const char *file = dladdr(code, &place) && place.dli_fname ? base_name(place.dli_fname) : "";
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (strstr(file, libraries[i]))
            return true;
    char program[PATH_MAX] = "";
    return readlink("/proc/self/exe", program, sizeof program - 1) > 0
           && !strcmp(base_name(program), "mpiexec.hydra");
}

static int bind_to(int descriptor, const void *address, socklen_t size)
{
    int (*next)(int, const struct sockaddr *, socklen_t);
    void *found = dlsym(RTLD_NEXT, "bind");
    memcpy(&next, &found, sizeof next);
    return next(descriptor, address, size);
}

static int bind_ipv4(int descriptor, struct sockaddr_in address)
{
    if (address.sin_addr.s_addr == htonl(INADDR_ANY))
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return bind_to(descriptor, &address, sizeof address);
}

static int bind_ipv6(int descriptor, struct sockaddr_in6 address)
{
    static const struct in6_addr ipv4_loopback = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    if (!IN6_IS_ADDR_UNSPECIFIED(&address.sin6_addr))
        return bind_to(descriptor, &address, sizeof address);
    address.sin6_addr = in6addr_loopback;
    int result = bind_to(descriptor, &address, sizeof address);
    if (result == 0 || errno != EADDRNOTAVAIL)
        return result;
    /* Containers often have IPv6 sockets, but no such address. */
    setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    address.sin6_addr = ipv4_loopback;
    return bind_to(descriptor, &address, sizeof address);
}

/* Under another name, since the C library's own declaration takes a transparent union. */
__attribute__((visibility("default"))) int
bind_to_loopback(int descriptor, const struct sockaddr *address, socklen_t size) __asm__("bind");

int bind_to_loopback(int descriptor, const struct sockaddr *address, socklen_t size)
{
    if (!is_of_mpi(__builtin_return_address(0)))
        return bind_to(descriptor, address, size);
    if (size >= sizeof(struct sockaddr_in) && address->sa_family == AF_INET)
        return bind_ipv4(descriptor, *(const struct sockaddr_in *)address);
    if (size >= sizeof(struct sockaddr_in6) && address->sa_family == AF_INET6)
        return bind_ipv6(descriptor, *(const struct sockaddr_in6 *)address);
    return bind_to(descriptor, address, size);
}
