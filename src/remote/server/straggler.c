#include "remote/server/request_handlers.h"

/* The typical other rank must wait for this much more of its time. */
#define LEAST_WAITING_GAP 0.1
/* Where ranks do not wait for each other, the straggler makes at most this share of their steps. */
#define SLOW_SHARE_OF_STEPS 0.75

enum {
    STEPS_TO_JUDGE = 2 * WATCH_SLICES,
    WHOLE_WINDOW = -1,
    STEP_COUNT = -2
};

static double measure(const rank_status_t *rank, int what)
{
    if (!rank || (what == STEP_COUNT && rank->step < 0))
        return NAN;
    return what == STEP_COUNT     ? (double)rank->steps_in_window
           : what == WHOLE_WINDOW ? rank->waiting_share
                                  : rank->waiting_by_slice[what];
}

static int find_least(const rank_status_t *const *ranks, int count, int what)
{
    int least = -1;
    for (int i = 0; i < count; i++)
        if (!isnan(measure(ranks[i], what))
            && (least < 0 || measure(ranks[i], what) < measure(ranks[least], what)))
            least = i;
    return least;
}

/* Do more than half of the other ranks have at least that much? */
static bool most_others_reach(const rank_status_t *const *ranks, int count, int suspect, int what,
                              double bar)
{
    int above = 0, below = 0;
    for (int i = 0; i < count; i++) {
        above += i != suspect && measure(ranks[i], what) >= bar;
        below += i != suspect && measure(ranks[i], what) < bar;
    }
    return above > below;
}

static bool others_wait_more(const rank_status_t *const *ranks, int count, int suspect, int what)
{
    return most_others_reach(ranks, count, suspect, what,
                             measure(ranks[suspect], what) + LEAST_WAITING_GAP);
}

static int find_by_waiting(const rank_status_t *const *ranks, int count)
{
    int suspect = find_least(ranks, count, WHOLE_WINDOW), slices = 0;
    if (suspect < 0 || !others_wait_more(ranks, count, suspect, WHOLE_WINDOW))
        return -1;
    /* One hiccup makes no straggler. With few steps, though, slices say nothing. */
    for (int slice = 0; slice < WATCH_SLICES; slice++)
        slices += others_wait_more(ranks, count, suspect, slice);
    return slices >= WATCH_SLICES - 1 || ranks[suspect]->steps_in_window < STEPS_TO_JUDGE ? suspect
                                                                                          : -1;
}

static int find_by_steps(const rank_status_t *const *ranks, int count)
{
    int suspect = find_least(ranks, count, STEP_COUNT);
    if (suspect < 0)
        return -1;
    double bar = (double)ranks[suspect]->steps_in_window / SLOW_SHARE_OF_STEPS;
    /* Ranks' windows start at different times, so those in lock-step differ in count as well. */
    bool is_behind = false;
    for (int i = 0; i < count; i++)
        is_behind |= ranks[i] && (double)(ranks[i]->step - ranks[suspect]->step) > bar / 4;
    bool waits_little = !(ranks[suspect]->waiting_share > LEAST_WAITING_GAP);
    return is_behind && waits_little
                   && most_others_reach(ranks, count, suspect, STEP_COUNT, MAX(bar, STEPS_TO_JUDGE))
               ? suspect
               : -1;
}

int straggler_find(const rank_status_t *const *ranks, int count)
{
    int suspect = find_by_waiting(ranks, count);
    return suspect >= 0 ? suspect : find_by_steps(ranks, count);
}
