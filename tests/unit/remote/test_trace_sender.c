/* A rank's side of a trace, with this test for rank 0. */
#include "fake_clock.h"
#include "remote/rank/trace_sender.h"
#include "unit.h"

static void send_to(trace_sender_t *sender, message_type_t type, const void *payload, size_t size)
{
    trace_sender_take(sender, &(message_t){{type, FIRST_REQUEST_ID, 0, (uint32_t)size}, payload});
}

/* So slowly that the bound is never good enough. */
static void answer_clock(trace_sender_t *sender, int64_t asked_ns)
{
    clock_sleep(0.001);
    int64_t times[] = {asked_ns, clock_ns(CLOCK_MONOTONIC)};
    clock_sleep(0.001);
    send_to(sender, CLOCK_ANSWER, times, sizeof times);
}

TEST(an_answer_that_comes_after_one_measurement_does_not_stall_the_next)
{
    static span_table_t table;
    condition_t wake_loop = {0};
    message_queue_t queue;
    trace_sender_t sender = {.queue = &queue};
    message_queue_open(&queue, 1, &wake_loop);
    fake_clock_start();
    threads_open(&table);
    assert_ok(tracer_start(FIRST_REQUEST_ID, &(trace_setup_t){LEAST_TRACE_BYTES, 1, true}));
    for (int exchange = 0; exchange < 4; exchange++) {
        trace_sender_run(&sender, false, true);
        answer_clock(&sender, sender.asked_ns);
    }
    trace_sender_run(&sender, false, true);
    int64_t unanswered_ns = sender.asked_ns;
    clock_sleep(0.35);
    trace_sender_run(&sender, false, true);
    assert_int_equal(sender.measured, 1);
    answer_clock(&sender, unanswered_ns);

    send_to(&sender, ORDER_STOP, &(stop_order_t){FIRST_REQUEST_ID, -1}, sizeof(stop_order_t));
    trace_sender_run(&sender, false, true);
    assert_true(sender.asked_ns > unanswered_ns);
    tracer_discard(FIRST_REQUEST_ID);
    message_queue_close(&queue);
}

static _Atomic int64_t step = 14;

/* As a fault hook, it runs while the recording's buffer is allocated. */
static int begin_the_next_step(const char *operation, const char *path)
{
    (void)operation, (void)path;
    step = 15;
    return 0;
}

TEST(a_step_that_begins_while_the_recording_is_set_up_is_not_taken_for_whole)
{
    condition_t wake_loop = {0};
    message_queue_t queue;
    trace_sender_t sender = {&queue, .step = &step};
    record_order_t order = {{LEAST_TRACE_BYTES, 1, true}, "all"};
    message_queue_open(&queue, 0, &wake_loop);
    fault_hook = begin_the_next_step;
    send_to(&sender, ORDER_RECORD, &order, sizeof order);
    fault_hook = NULL;

    buffer_auto_t replies = message_queue_take_own(&queue);
    message_t message;
    recording_reply_t reply = {0};
    assert_true(message_next(&replies, &(size_t){0}, &message));
    MESSAGE_READ(&message, reply);
    assert_int_equal(reply.status, TRAIN_OK);
    assert_int_equal(reply.step, 15);
    tracer_discard(FIRST_REQUEST_ID);
    message_queue_close(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_that_comes_after_one_measurement_does_not_stall_the_next),
        cmocka_unit_test(a_step_that_begins_while_the_recording_is_set_up_is_not_taken_for_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
