#include "store/snapshots/generations.h"

#include "store/state/planning/share.h"

enum {
    MOST_FAILURES = 2 /* of attempts that start from one snapshot */
};

found_part_t found_part_of(const held_seal_t *held)
{
    const snapshot_seal_t *seal = &held->seal;
    found_part_t part;
    memset(&part, 0, sizeof part);
    snprintf(part.of.attempt, sizeof part.of.attempt, "%s", seal->attempt);
    part.of.serial = seal->serial;
    part.of.next_step = seal->next_step;
    part.of.ranks = seal->ranks;
    part.of.slot = held->is_copy ? -1 : held->slot;
    part.of.copy_slot = held->is_copy ? held->slot : -1;
    part.rank = seal->rank;
    part.tally = (uint64_t)seal->tally;
    part.file = (file_seal_t){seal->size, seal->crc32c, seal->header_crc32c};
    return part;
}

bool generations_are_same(const generation_t *a, const generation_t *b)
{
    return a->serial == b->serial && text_equals(a->attempt, b->attempt);
}

path_t generation_id(const generation_t *generation)
{
    return path_format("%s-%" PRId64, generation->attempt, generation->serial);
}

static int compare_parts(const void *left, const void *right)
{
    const found_part_t *a = left, *b = right;
    if (a->of.next_step != b->of.next_step)
        return a->of.next_step > b->of.next_step ? -1 : 1;
    if (a->of.serial != b->of.serial)
        return a->of.serial > b->of.serial ? -1 : 1;
    int order = strcmp(a->of.attempt, b->of.attempt);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

/* It is no longer if the guard has tripped since, or an attempt has gone back behind it. */
static bool is_of_present_history(const generation_t *generation, const trial_record_t *record)
{
    for (size_t i = record->attempts.count; i-- > 0;) {
        const attempt_record_t *attempt = &record->attempts.all[i];
        if (failure_is_divergence(attempt->failure))
            return false;
        if (text_equals(attempt->id, generation->attempt))
            return true;
        if (attempt->first_step >= 0 && attempt->first_step < generation->next_step)
            return false;
    }
    return false;
}

static int count_failures(const generation_t *generation, const trial_record_t *record)
{
    path_t id = generation_id(generation);
    int failures = 0;
    for (size_t i = 0; i < record->attempts.count; i++) {
        const attempt_record_t *attempt = &record->attempts.all[i];
        failures += text_equals(attempt->snapshot, id.text) && attempt->status == TRIAL_FAILED;
    }
    return failures;
}

/* Gives why the parts do not make a whole, or nothing if they do. */
static path_t assemble(const found_part_t *parts, size_t count, generation_t *generation)
{
    uint64_t tally = 0;
    int next_rank = 0;
    for (const found_part_t *part = parts; part < parts + count; part++) {
        generation->slot = MAX(generation->slot, part->of.slot);
        generation->copy_slot = MAX(generation->copy_slot, part->of.copy_slot);
        tally += part->rank == next_rank ? part->tally : 0;
        next_rank += part->rank == next_rank;
    }
    if (next_rank < generation->ranks)
        return path_format("no host has a whole part for rank %d", next_rank);
    return path_format("%s", is_tally_even(tally) ? "" : "its replicas differ");
}

train_status_t generations_choose(found_part_t *parts, size_t count, generation_rule_t rule,
                                  buffer_t *generations, strings_t *remarks)
{
    ARRAY_SORT(parts, count, compare_parts);
    for (size_t first = 0, end = 0; first < count; first = end) {
        generation_t generation = parts[first].of;
        while (end < count && generations_are_same(&parts[end].of, &generation))
            end++;
        if (generation.next_step <= rule.after_step
            || !is_of_present_history(&generation, rule.record))
            continue;
        path_t flaw = assemble(parts + first, end - first, &generation);
        bool is_suspect = !*flaw.text && rule.heeds_failures
                          && count_failures(&generation, rule.record) >= MOST_FAILURES;
        if (!*flaw.text && !is_suspect)
            buffer_append(generations, &generation, sizeof generation);
        else if (!generations->size
                 && !strings_add(remarks, "the snapshot of step %" PRId64 " is not used: %s",
                                 generation.next_step,
                                 is_suspect ? "the job has failed twice from it" : flaw.text))
            return FAIL_MEMORY();
        if (is_suspect)
            break;
    }
    return generations->failed ? FAIL_MEMORY() : TRAIN_OK;
}
