#include "watchdog/lost_host.h"

#include "platform/process.h"
#include "protocol/survivors.h"
#include "tools/memory.h"

/* A starter's daemon takes a moment to notice that it is alone, and NFS to show a file. */
#define MARKS_WITHIN_S 5.0
#define LOOK_EVERY_S 0.02

typedef struct roll {
    const char *missing; /* the first */
    int missing_hosts, present_hosts;
    bool lacks_own;
} roll_t;

/* `hosts` has a boolean for each, which says whether it is there. */
static void note_presence(json_t *hosts, const char *host, bool is_present)
{
    if (is_present || !json_object_get(hosts, host))
        json_object_set_new(hosts, host, json_boolean(is_present));
}

static roll_t call_roll(const job_t *job, json_t *hosts)
{
    roll_t roll = {0};
    FOR_EACH_MEMBER (hosts, host, is_present) {
        *(json_is_true(is_present) ? &roll.present_hosts : &roll.missing_hosts) += 1;
        roll.lacks_own |= json_is_false(is_present) && text_equals(host, host_name().text);
    }
    for (int rank = job->size - 1; rank >= 0; rank--)
        if (job->ranks[rank].host && json_is_false(json_object_get(hosts, job->ranks[rank].host)))
            roll.missing = job->ranks[rank].host;
    return roll;
}

/* If all are missing, or the one that we are on, the fault is more likely in the asking. */
static const char *verdict(roll_t roll)
{
    return !roll.lacks_own && (roll.present_hosts || roll.missing_hosts == 1) ? roll.missing : NULL;
}

const char *job_silent_host(const job_t *job, double least_s)
{
    bool any = false;
    for (int rank = 0; rank < job->size && !any; rank++)
        any = job_rank_is_silent(job, rank);
    if (!any)
        return NULL;
    json_auto_t *hosts = or_die(json_object());
    for (int index = 0; index < job->size; index++) {
        const job_rank_t *rank = &job->ranks[index];
        if (rank->host && !rank->ended)
            note_presence(hosts, rank->host,
                          !job_rank_is_silent(job, index) || job->clock - rank->heard < least_s);
    }
    return verdict(call_roll(job, hosts));
}

static roll_t call_roll_of_marks(const job_t *job, const bool *has_mark)
{
    json_auto_t *hosts = or_die(json_object());
    for (int index = 0; index < job->size; index++) {
        const job_rank_t *rank = &job->ranks[index];
        bool is_present =
            has_mark[index] || rank->ended || rank->drained || index == job->failed_rank;
        if (rank->host && (is_present || rank->marks_survival))
            note_presence(hosts, rank->host, is_present);
    }
    return call_roll(job, hosts);
}

const char *job_vanished_host(const job_t *job, const char *survivors_dir)
{
    AUTO_FREE bool *has_mark = or_die(memory_zeroed((size_t)job->size, sizeof *has_mark));
    for (double deadline = clock_now() + MARKS_WITHIN_S;; clock_sleep(LOOK_EVERY_S)) {
        if (!survivors_dir || !survivors_read(survivors_dir, has_mark, job->size))
            return NULL;
        roll_t roll = call_roll_of_marks(job, has_mark);
        if (!roll.missing || clock_now() >= deadline)
            return verdict(roll);
    }
}
