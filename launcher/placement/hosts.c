#include "placement/hosts.h"

#include "platform/process.h"
#include "tools/memory.h"

#include <strings.h>

static void host_free(host_t *host)
{
    free(host->name);
    free(host->user);
}

static int room_of(const host_t *host)
{
    return (host->most_slots ? host->most_slots : MOST_SLOTS) - host->slots;
}

static train_status_t deal_out(hosts_t *hosts, int ranks)
{
    while (hosts->slots < ranks) {
        int open = 0, excess = ranks - hosts->slots, place = 0;
        for (size_t i = 0; i < hosts->count; i++)
            open += room_of(&hosts->all[i]) > 0;
        if (!open)
            return FAIL(TRAIN_ERR_SETTING, "%d ranks do not fit: the hosts' max_slots allow %d",
                        ranks, hosts->slots);
        for (host_t *host = hosts->all; host < hosts->all + hosts->count; host++) {
            int due = room_of(host) > 0 ? excess / open + (place++ < excess % open) : 0;
            due = MIN(due, room_of(host));
            host->slots += due;
            hosts->slots += due;
        }
    }
    return TRAIN_OK;
}

train_status_t hosts_fit(hosts_t *hosts, int ranks)
{
    TRY(hosts->count ? deal_out(hosts, ranks) : TRAIN_OK);
    int left = ranks;
    for (size_t i = 0, count = hosts->count; i < count; i++) {
        host_t *host = &hosts->all[i];
        host->slots = MIN(host->slots, left);
        left -= host->slots;
        if (!host->slots) {
            host_free(host);
            hosts->count--;
        }
    }
    hosts->slots = ranks;
    return TRAIN_OK;
}

void hosts_split_off(hosts_t *hosts, size_t count, hosts_t *spares)
{
    hosts->count -= count;
    ARRAY_NEED(spares->all, spares->capacity, count);
    for (size_t i = 0; i < count; i++) {
        spares->all[spares->count++] = hosts->all[hosts->count + i];
        hosts->slots -= spares->all[i].slots;
    }
}

host_t *hosts_find_spare(const host_t *host, const hosts_t *spares)
{
    for (host_t *spare = spares->all; spare && spare < spares->all + spares->count; spare++)
        if (!spare->most_slots || spare->most_slots >= host->slots)
            return spare;
    return NULL;
}

bool hosts_replace(host_t *host, hosts_t *spares)
{
    host_t *spare = hosts_find_spare(host, spares);
    if (!spare)
        return false;
    spare->slots = host->slots;
    host_free(host);
    *host = *spare;
    memmove(spare, spare + 1, (size_t)(spares->all + --spares->count - spare) * sizeof *spare);
    return true;
}

void hosts_remove(hosts_t *hosts, host_t *host)
{
    hosts->slots -= host->slots;
    host_free(host);
    memmove(host, host + 1, (size_t)(hosts->all + --hosts->count - host) * sizeof *host);
}

bool host_names_match(const char *one, const char *other)
{
    size_t shorter = MIN(strlen(one), strlen(other));
    return strncasecmp(one, other, shorter) == 0
           && (one[shorter] == other[shorter]
               || (!is_digit(*one) && (one[shorter] == '.' || other[shorter] == '.')));
}

bool host_is_this_one(const host_t *host)
{
    return text_equals(host->name, "localhost") || text_equals(host->name, "127.0.0.1")
           || text_equals(host->name, "::1") || host_names_match(host->name, host_name().text);
}

void hosts_free(hosts_t *hosts)
{
    for (size_t i = 0; i < hosts->count; i++)
        host_free(&hosts->all[i]);
    free(hosts->all);
    *hosts = (hosts_t){0};
}
