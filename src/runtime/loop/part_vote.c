#include "runtime/loop/parts.h"

static size_t used_bytes(const saved_error_t *error)
{
    return offsetof(saved_error_t, text) + strlen(error->text) + 1;
}

static void count_ballot(vote_part_t *self, int rank, const ballot_t *ballot)
{
    struct vote *vote = &self->vote;
    self->seals[rank] = ballot->seal;
    vote->heard++;
    vote->tally += ballot->tally;
    if (ballot->outcome.status == TRAIN_OK
        || (vote->verdict.status != TRAIN_OK && vote->failed_rank < rank))
        return;
    vote->failed_rank = rank;
    vote->verdict = ballot->outcome;
}

/* True once there are no more. */
static bool send_names(buffer_t *names)
{
    while (names->size) {
        const char *last = memrchr(names->data, '\0', MIN(names->size, LINK_MESSAGE_BYTES));
        size_t size = (size_t)(last + 1 - names->data);
        if (!link_send(0, LINK_NANS, names->data, size))
            return false;
        buffer_drop_front(names, size);
    }
    return true;
}

static void run(loop_part_t *part, round_t *round)
{
    struct vote *vote = &((vote_part_t *)part)->vote;
    const layout_t *layout = part->loop->layout;
    if (!round->use_mpi)
        return;
    if (vote->is_unsent && send_names(&vote->nan_names))
        vote->is_unsent = !link_send(0, LINK_BALLOT, &vote->own,
                                     offsetof(ballot_t, outcome) + used_bytes(&vote->own.outcome));
    while (layout->rank == 0 && vote->has_verdict && vote->told < layout->size
           && link_send(vote->told, LINK_VERDICT, &vote->verdict, used_bytes(&vote->verdict)))
        vote->told++;
}

static void take_message(loop_part_t *part, const link_message_t *message)
{
    vote_part_t *self = (vote_part_t *)part;
    if (message->tag == LINK_BALLOT) {
        ballot_t ballot = {0};
        memcpy(&ballot, message->data, MIN(message->size, sizeof ballot));
        count_ballot(self, message->sender, &ballot);
    } else if (message->tag == LINK_NANS) {
        buffer_append(&self->vote.nan_names, message->data, message->size);
    } else if (message->tag == LINK_VERDICT) {
        memcpy(&self->vote.verdict, message->data, MIN(message->size, sizeof self->vote.verdict));
        self->vote.has_verdict = true;
    }
}

void vote_part_cast(vote_part_t *self, const ballot_t *ballot, buffer_t *nan_names)
{
    loop_t *loop = self->part.loop;
    sigset_t mask = loop_lock(loop);
    self->vote.own = *ballot;
    if (loop->layout->rank == 0) {
        buffer_append(&self->vote.nan_names, nan_names->data, nan_names->size);
        count_ballot(self, 0, ballot);
    } else {
        SWAP(self->vote.nan_names, *nan_names);
        self->vote.is_unsent = true;
    }
    loop_unlock(loop, &mask);
}

bool vote_part_count(vote_part_t *self, saved_error_t *outcome)
{
    loop_t *loop = self->part.loop;
    sigset_t mask = loop_lock(loop);
    const struct vote *vote = &self->vote;
    bool is_complete = vote->heard == loop->layout->size;
    if (is_complete && vote->failed_rank)
        *outcome = error_save(
            FAIL(vote->verdict.status, "rank %d: %s", vote->failed_rank, vote->verdict.text));
    else if (is_complete)
        *outcome = vote->verdict;
    loop_unlock(loop, &mask);
    return is_complete;
}

void vote_part_decide(vote_part_t *self, const saved_error_t *verdict)
{
    sigset_t mask = loop_lock(self->part.loop);
    self->vote.verdict = *verdict;
    self->vote.has_verdict = true;
    self->vote.told = 1;
    loop_unlock(self->part.loop, &mask);
}

bool vote_part_take_verdict(vote_part_t *self, saved_error_t *verdict)
{
    loop_t *loop = self->part.loop;
    sigset_t mask = loop_lock(loop);
    bool is_over =
        self->vote.has_verdict && (loop->layout->rank || self->vote.told == loop->layout->size);
    if (is_over) {
        *verdict = self->vote.verdict;
        buffer_free(&self->vote.nan_names);
        self->vote = (struct vote){0};
    }
    loop_unlock(loop, &mask);
    return is_over;
}

train_status_t vote_part_add(loop_t *loop, vote_part_t *self)
{
    static const part_class_t class = {.run = run, .take_message = take_message};
    /* Never freed, since a save may be stuck in the file system with it. */
    if (loop->layout->rank == 0
        && !(self->seals = memory_zeroed((size_t)loop->layout->size, sizeof *self->seals)))
        return FAIL_MEMORY();
    loop_add(loop, &self->part, &class);
    return TRAIN_OK;
}
