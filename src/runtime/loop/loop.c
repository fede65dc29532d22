#include "runtime/loop/loop.h"

#include "comm/comm.h"
#include "store/writer/writer.h"

#define SHORTEST_PAUSE_S 0.0002
#define BLOCKED_PAUSE_S 0.01

train_status_t loop_open(loop_t *loop, const layout_t *layout, shared_status_t *shared)
{
    pthread_mutex_init(&loop->mutex, NULL);
    loop->layout = layout;
    loop->shared = shared;
    loop->pause_s = SHORTEST_PAUSE_S;
    loop->sent_notes = json_object();
    return loop->sent_notes && buffer_room(&loop->out, SPARE_BYTES) ? TRAIN_OK : FAIL_MEMORY();
}

void loop_add(loop_t *loop, loop_part_t *part, const part_class_t *class)
{
    loop_part_t **end = &loop->parts;
    while (*end)
        end = &(*end)->next;
    *(*end = part) = (loop_part_t){class, loop, NULL};
}

void loop_close(loop_t *loop)
{
    pthread_mutex_lock(&loop->mutex);
    for (; loop->parts; loop->parts = loop->parts->next)
        if (loop->parts->class->close)
            loop->parts->class->close(loop->parts);
    buffer_free(&loop->out);
    json_decref(loop->sent_notes);
    loop->sent_notes = NULL;
    pthread_mutex_unlock(&loop->mutex);
}

void loop_receive(loop_t *loop)
{
    for (link_message_t message; link_receive(&message);)
        for (loop_part_t *part = loop->parts; part; part = part->next)
            if (part->class->take_message)
                part->class->take_message(part, &message);
}

double loop_run_locked(loop_t *loop, loop_driver_t driver)
{
    if (!loop->parts)
        return LOOP_LONGEST_PAUSE_S;
    bool has_others = loop->layout->size > 1;
    round_t round = {driver, has_others && (driver != DRIVER_BACKGROUND || comm_is_threaded()),
                     .longest_pause_s = INFINITY};
    atomic_store_explicit(&loop->mpi_due, has_others && !round.use_mpi, memory_order_relaxed);
    if (round.use_mpi)
        loop_receive(loop);
    for (loop_part_t *part = loop->parts; part; part = part->next)
        if (part->class->run)
            part->class->run(part, &round);
    loop->pause_s = round.is_busy ? MAX(loop->pause_s / 16, SHORTEST_PAUSE_S)
                                  : MIN(2 * loop->pause_s,
                                        round.is_blocked ? BLOCKED_PAUSE_S : LOOP_LONGEST_PAUSE_S);
    return fmin(loop->pause_s, round.longest_pause_s);
}

sigset_t loop_lock(loop_t *loop)
{
    static const int ending[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    sigset_t held, earlier_mask;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        sigaddset(&held, ending[i]);
    pthread_sigmask(SIG_BLOCK, &held, &earlier_mask);
    pthread_mutex_lock(&loop->mutex);
    return earlier_mask;
}

void loop_unlock(loop_t *loop, const sigset_t *earlier_mask)
{
    pthread_mutex_unlock(&loop->mutex);
    pthread_sigmask(SIG_SETMASK, earlier_mask, NULL);
}

double loop_run(loop_t *loop, loop_driver_t driver)
{
    sigset_t mask = loop_lock(loop);
    double pause_s = loop_run_locked(loop, driver);
    loop_unlock(loop, &mask);
    return pause_s;
}

bool loop_wind_up(loop_t *loop)
{
    bool all = true;
    for (loop_part_t *part = loop->parts; part; part = part->next)
        all &= !part->class->wind_up || part->class->wind_up(part);
    return all;
}

static bool append_note(loop_t *loop, json_t *note)
{
    AUTO_FREE char *text = note ? json_to_text(note) : NULL;
    bool appended =
        text && (!loop->parts || frame_append(&loop->out, FRAME_NOTE, text, strlen(text)));
    json_decref(note);
    return appended;
}

bool loop_has_sent_note(const loop_t *loop, const char *topic, const char *key)
{
    return !loop->parts || json_object_get(json_object_get(loop->sent_notes, topic), key);
}

bool loop_send_note(loop_t *loop, const char *topic, const char *key, json_t *value)
{
    if (!value || loop_has_sent_note(loop, topic, key)) {
        json_decref(value);
        return value;
    }
    for (loop_part_t *part = loop->parts; part; part = part->next)
        if (part->class->take_note)
            part->class->take_note(part, topic, key, value);
    if (!json_object_get(loop->sent_notes, topic))
        json_object_set_new(loop->sent_notes, topic, json_object());
    return append_note(loop, json_pack("{s{so}}", topic, key, value))
           && json_object_set_new(json_object_get(loop->sent_notes, topic), key, json_true()) == 0;
}

void loop_take_note(void *loop, const char *text, size_t size)
{
    json_auto_t *note = NULL;
    error_report(json_read(text, size, 0, NULL, &note));
    FOR_EACH_MEMBER (note, topic, members)
        FOR_EACH_MEMBER (members, key, value)
            loop_send_note(loop, topic, key, json_incref(value));
}

train_status_t loop_tell_writer(loop_t *loop, json_t *note)
{
    sigset_t mask = loop_lock(loop);
    bool appended = append_note(loop, note);
    loop_unlock(loop, &mask);
    return appended ? TRAIN_OK : FAIL_MEMORY();
}
