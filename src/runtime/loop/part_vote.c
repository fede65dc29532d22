#include "runtime/loop/parts.h"

static bool send_to(void *unused, int rank, vote_message_t kind, const void *bytes, size_t size)
{
    (void)unused;
    return link_send(rank, (link_tag_t)(LINK_VOTE + kind), bytes, size);
}

static void run(loop_part_t *part, round_t *round)
{
    if (round->use_mpi)
        vote_pass_on(&((vote_part_t *)part)->vote);
}

static void take_message(loop_part_t *part, const link_message_t *message)
{
    if (message->tag >= LINK_VOTE)
        vote_take_message(&((vote_part_t *)part)->vote, (vote_message_t)(message->tag - LINK_VOTE),
                          message->data, message->size);
}

void vote_part_add(loop_t *loop, vote_part_t *self)
{
    static const part_class_t class = {.run = run, .take_message = take_message};
    self->vote = (vote_t){loop->layout, send_to, .message_bytes = LINK_MESSAGE_BYTES};
    loop_add(loop, &self->part, &class);
}
