#include "store/publish/vote.h"

static size_t used_bytes(const saved_error_t *error)
{
    return offsetof(saved_error_t, text) + strlen(error->text) + 1;
}

void vote_add_outcome(vote_t *vote, int rank, const saved_error_t *outcome)
{
    ballot_t *ballot = &vote->ballot;
    if (outcome->status == TRAIN_OK
        || (ballot->outcome.status != TRAIN_OK && ballot->failed_rank <= rank))
        return;
    ballot->failed_rank = rank;
    ballot->outcome = *outcome;
}

void vote_take_message(vote_t *vote, vote_message_t kind, const void *bytes, size_t size)
{
    if (kind == VOTE_BALLOT) {
        ballot_t ballot = {0};
        memcpy(&ballot, bytes, MIN(size, sizeof ballot));
        vote->heard++;
        vote->ballot.tally += ballot.tally;
        vote_add_outcome(vote, ballot.failed_rank, &ballot.outcome);
    } else if (kind == VOTE_VERDICT) {
        memcpy(&vote->verdict, bytes, MIN(size, sizeof vote->verdict));
        vote->has_verdict = true;
    } else {
        buffer_append(kind == VOTE_SEALS ? &vote->seals : &vote->nan_names, bytes, size);
    }
}

/* Replicas and shards have their NaNs in the same tensors on many ranks. */
static bool drop_repeats(buffer_t *packed)
{
    strings_auto_t names = {0};
    if (packed->failed || !strings_add_packed(&names, packed->data, packed->size))
        return false;
    strings_sort_unique(&names);
    buffer_clear(packed);
    for (size_t i = 0; i < names.count; i++)
        buffer_append_packed(packed, names.all[i]);
    return !packed->failed;
}

void vote_cast(vote_t *vote, uint64_t tally, const file_seal_t *seal, const buffer_t *nan_names)
{
    vote->ballot.tally += tally;
    if (seal)
        buffer_append(&vote->seals, &(rank_seal_t){vote->layout->rank, *seal}, sizeof(rank_seal_t));
    buffer_append(&vote->nan_names, nan_names->data, nan_names->size);
    if (!drop_repeats(&vote->nan_names) || vote->seals.failed) {
        saved_error_t failure = error_save(FAIL_MEMORY());
        vote_add_outcome(vote, vote->layout->rank, &failure);
    }
    if (vote->ballot.outcome.status != TRAIN_OK)
        vote->seals.size = vote->nan_names.size = 0;
    vote->is_unsent = vote->layout->parent >= 0;
}

static bool send_up(const vote_t *vote, vote_message_t kind, const void *bytes, size_t size)
{
    return vote->send(vote->data, vote->layout->parent, kind, bytes, size);
}

/* Each message holds whole items, since those of several children arrive mixed. */
static bool send_lists(vote_t *vote)
{
    buffer_t *seals = &vote->seals, *names = &vote->nan_names;
    while (seals->size) {
        size_t size =
            MIN(seals->size, vote->message_bytes - vote->message_bytes % sizeof(rank_seal_t));
        if (!send_up(vote, VOTE_SEALS, seals->data + seals->size - size, size))
            return false;
        seals->size -= size;
    }
    while (names->size) {
        const char *last = memrchr(names->data, '\0', MIN(names->size, vote->message_bytes));
        size_t size = (size_t)(last + 1 - names->data);
        if (!send_up(vote, VOTE_NANS, names->data, size))
            return false;
        buffer_drop_front(names, size);
    }
    return true;
}

void vote_pass_on(vote_t *vote)
{
    const layout_t *layout = vote->layout;
    if (vote->is_unsent && send_lists(vote))
        vote->is_unsent = !send_up(vote, VOTE_BALLOT, &vote->ballot,
                                   offsetof(ballot_t, outcome) + used_bytes(&vote->ballot.outcome));
    while (vote->has_verdict && vote->told < layout->child_count
           && vote->send(vote->data, layout->children[vote->told], VOTE_VERDICT, &vote->verdict,
                         used_bytes(&vote->verdict)))
        vote->told++;
}

train_status_t vote_outcome(const vote_t *vote)
{
    const ballot_t *ballot = &vote->ballot;
    return ballot->failed_rank ? FAIL(ballot->outcome.status, "rank %d: %s", ballot->failed_rank,
                                      ballot->outcome.text)
                               : error_restore(&ballot->outcome);
}

void vote_decide(vote_t *vote, const saved_error_t *verdict)
{
    vote->verdict = *verdict;
    vote->has_verdict = true;
}

bool vote_take_verdict(vote_t *vote, saved_error_t *verdict)
{
    if (!vote->has_verdict || vote->told < vote->layout->child_count)
        return false;
    *verdict = vote->verdict;
    buffer_free(&vote->seals);
    buffer_free(&vote->nan_names);
    *vote = (vote_t){vote->layout, vote->send, vote->data, .message_bytes = vote->message_bytes};
    return true;
}
