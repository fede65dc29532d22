/* The hosts of a job, and how many ranks each gets. */
#pragma once

#include "base/base.h"

enum {
    MOST_SLOTS = 1 << 24,
    MOST_HOSTS = 1 << 18
};

typedef struct host {
    char *name;
    int slots;
    int most_slots; /* 0 for no ceiling */
    char *user;     /* to log in as, or NULL */
} host_t;

/* Start it zeroed. A host that is named twice has the slots of both. */
typedef struct hosts {
    host_t *all;
    size_t count, capacity;
    int slots;
} hosts_t;

/* host_files.c. Each fills an empty list. */

/* "a:4,me@b:2,c[01-04],[fd00::1]:2". */
train_status_t hosts_parse_list(hosts_t *hosts, const char *list);
/* A host a line, as in a list or with "slots=4" and the like. `origin` names it in an error. */
train_status_t hosts_parse_file(hosts_t *hosts, const char *text, const char *origin);
train_status_t hosts_load_file(hosts_t *hosts, const char *path);
/* As an entry of a list, without its slots. */
path_t host_as_entry(const host_t *host);

/* hosts.c */

/* Makes the slots add up to `ranks`: hosts fill in order, and any excess is dealt out evenly. */
train_status_t hosts_fit(hosts_t *hosts, int ranks);
/* Moves the last `count` to `spares`, which is empty. */
void hosts_split_off(hosts_t *hosts, size_t count, hosts_t *spares);
/* The first spare that can take its ranks, or NULL; and having that stand in for it. */
host_t *hosts_find_spare(const host_t *host, const hosts_t *spares);
bool hosts_replace(host_t *host, hosts_t *spares);
void hosts_remove(hosts_t *hosts, host_t *host);

/* Either name may leave out the domain. */
bool host_names_match(const char *one, const char *other);
bool host_is_this_one(const host_t *host);
void hosts_free(hosts_t *hosts);
