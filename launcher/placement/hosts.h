/* The hosts of a job, and how many ranks each gets. */
#pragma once

#include "base/base.h"

typedef struct host {
    char *name;
    int slots;
} host_t;

/* Start it zeroed. A host that is named twice has the slots of both. */
typedef struct hosts {
    host_t *all;
    size_t count, capacity;
    int slots;
} hosts_t;

/* "a:4,b:2,c". */
train_status_t hosts_parse_list(hosts_t *hosts, const char *list);
/* Lines of "a", "a:4" or "a slots=4", with comments after "#". `origin` names it in an error. */
train_status_t hosts_parse_file(hosts_t *hosts, const char *text, const char *origin);
train_status_t hosts_load_file(hosts_t *hosts, const char *path);

/* Makes the slots add up to `ranks`: hosts fill in order, and any excess is dealt out evenly. */
void hosts_fit(hosts_t *hosts, int ranks);
bool host_is_this_one(const host_t *host);
void hosts_free(hosts_t *hosts);
