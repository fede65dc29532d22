/* A rank's side of a trace, with this test for rank 0. */
#include "remote/rank/trace_sender.h"
#include "unit.h"

static void send_to(handover_t *handover, message_type_t type, const void *payload, size_t size)
{
    handover_take(handover, &(message_t){{type, FIRST_REQUEST_ID, 0, (uint32_t)size}, payload}, 0);
}

/* So slowly that the bound is never good enough. */
static void answer_clock(handover_t *handover, int64_t asked_ns)
{
    clock_sleep(0.001);
    int64_t times[] = {asked_ns, clock_ns(CLOCK_MONOTONIC)};
    clock_sleep(0.001);
    send_to(handover, CLOCK_ANSWER, times, sizeof times);
}

TEST(an_answer_that_comes_after_one_measurement_does_not_stall_the_next)
{
    static span_board_t board;
    bell_t bell = {0};
    post_t post;
    handover_t handover = {.post = &post};
    post_open(&post, 1, &bell);
    threads_open(&board);
    assert_ok(tracer_start(FIRST_REQUEST_ID, &(trace_setup_t){LEAST_TRACE_BYTES, 1, true}));
    for (int exchange = 0; exchange < 4; exchange++) {
        handover_run(&handover, false, true);
        answer_clock(&handover, handover.asked_ns);
    }
    handover_run(&handover, false, true);
    int64_t unanswered_ns = handover.asked_ns;
    clock_sleep(0.35);
    handover_run(&handover, false, true);
    assert_int_equal(handover.measured, 1);
    answer_clock(&handover, unanswered_ns);

    send_to(&handover, ORDER_STOP, &(stop_order_t){FIRST_REQUEST_ID, -1}, sizeof(stop_order_t));
    handover_run(&handover, false, true);
    assert_true(handover.asked_ns > unanswered_ns);
    post_close(&post);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_that_comes_after_one_measurement_does_not_stall_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
