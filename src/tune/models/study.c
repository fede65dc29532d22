#include "tune/models/study.h"

#include "tune/distributions.h"

enum {
    LEAST_LOSSES = 3,
    TRIES_FOR_A_NEW_POINT = 2000
};

double axis_snap(const axis_t *axis, double place)
{
    double inside = fmin(fmax(place, 0), 1 - 0x1p-40);
    return axis->levels > 0 && axis->levels < 0x1p40
               ? (floor(inside * axis->levels) + 0.5) / axis->levels
               : inside;
}

void study_settle(const study_t *study, uint64_t *random_state, double *point)
{
    for (size_t d = 0; d < study->dimensions; d++) {
        const axis_t *axis = &study->axes[d];
        if (axis->is_conditional
            && floor(point[axis->parent] * study->axes[axis->parent].levels) != (double)axis->level)
            point[d] = UNUSED_PLACE;
        else if (point[d] == UNUSED_PLACE)
            point[d] = axis_snap(axis, random_share(random_state));
    }
}

bool study_has_tried(const study_t *study, const double *point)
{
    for (size_t i = 0; i < study->count; i++)
        if (*study->all[i].point == *point
            && memcmp(study->all[i].point, point, study->dimensions * sizeof *point) == 0)
            return true;
    return false;
}

/* Each run of FIRST_TRIALS is a Latin hypercube: it has one point in each tenth of every axis. */
static void spread_evenly(const study_t *study, uint64_t *random_state, double *point)
{
    uint64_t shuffling = random_stream(study->seed, -1 - (int64_t)(study->count / FIRST_TRIALS));
    for (size_t d = 0; d < study->dimensions; d++) {
        size_t order[FIRST_TRIALS] = {0};
        for (size_t i = 1; i < FIRST_TRIALS; i++) {
            size_t other = random_below(&shuffling, i + 1);
            order[i] = order[other];
            order[other] = i;
        }
        point[d] = axis_snap(&study->axes[d], ((double)order[study->count % FIRST_TRIALS]
                                               + random_share(random_state))
                                                  / FIRST_TRIALS);
    }
    study_settle(study, random_state, point);
}

train_status_t study_suggest(const study_t *study, propose_f propose, double *point)
{
    uint64_t state = random_stream(study->seed, (int64_t)study->count);
    size_t losses = 0;
    for (size_t i = 0; i < study->count; i++)
        losses += study->all[i].fate <= FATE_STOPPED;
    if (study->count < FIRST_TRIALS || losses < LEAST_LOSSES || !study->dimensions)
        spread_evenly(study, &state, point);
    else if (!propose(study, &state, point))
        return FAIL_MEMORY();
    for (int i = 0; study->dimensions && i < TRIES_FOR_A_NEW_POINT && study_has_tried(study, point);
         i++) {
        size_t d = random_below(&state, study->dimensions);
        point[d] = axis_snap(&study->axes[d], random_share(&state));
        study_settle(study, &state, point);
    }
    return TRAIN_OK;
}
