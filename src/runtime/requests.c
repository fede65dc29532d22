/* Sets the context up to be traced, monitored and asked things. */
#include "comm/comm.h"
#include "config/values.h"
#include "profiler/spans.h"
#include "runtime/context.h"

void requests_prepare(train_context_t *ctx)
{
    int64_t first, last;
    threads_open(&ctx->shared->spans);
    spans_attach_to_mpi();
    if (!step_range_parse(ctx->settings.profile_steps ? ctx->settings.profile_steps : "", &first,
                          &last))
        return;
    tracer_plan(&(trace_setup_t){DEFAULT_TRACE_BYTES, DEFAULT_TRACE_LEVEL, true}, first, last);
    /* A restart that begins after those steps has nothing to say about them. */
    if (ctx->requests.server && ctx->origin.first_step <= last)
        request_server_plan(ctx->requests.server, last);
}

train_status_t requests_start_server(train_context_t *ctx, trial_t *trial, json_t *ranks)
{
    job_facts_t *job = &ctx->requests.job;
    job->layout = &ctx->layout;
    job->responder = &ctx->requests.responder;
    job->trial_dir = ctx->storage.trial_dir;
    job->trial_id = ctx->facts.trial->id;
    job->trial_name = ctx->facts.trial->name;
    job->ranks = json_incref(ranks);
    job->pending = &ctx->stopping.pending;
    TRY(request_server_open(job, ctx->settings.listen, &ctx->requests.server));
    const char *address = request_server_address(ctx->requests.server);
    if (address)
        say("serving TensorFlow's profiler protocol on %s", address);
    return string_assign(&trial->record.listen, address);
}

train_status_t requests_await(train_context_t *ctx, request_t *request)
{
    waiter_t waiter = {.loop = &ctx->loop};
    stall_watch_t watch = {0};
    while (request && !atomic_load(&request->is_done)
           && !requests_part_has_hung(&ctx->requests, &watch))
        waiter_run_loop(&waiter);
    TRY(comm_barrier_while(waiter_run_loop, &waiter));
    if (request && !atomic_load(&request->is_done))
        return FAIL(TRAIN_ERR_IO, "writing the trace is stuck in the file system");
    train_status_t status = request ? error_restore(&request->outcome) : TRAIN_OK;
    request_close(request);
    return status;
}
