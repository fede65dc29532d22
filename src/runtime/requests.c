/* Sets the context up to be traced, monitored and asked things. */
#include "base/json.h"
#include "config/values.h"
#include "profiler/spans.h"
#include "runtime/context.h"

void requests_prepare(train_context_t *ctx)
{
    int64_t first, last;
    threads_open(&ctx->shared->spans);
    spans_attach_to_mpi();
    if (!step_range_parse(json_get_text(ctx->settings, "profile_steps", ""), &first, &last))
        return;
    tracer_plan(&(trace_setup_t){DEFAULT_TRACE_BYTES, DEFAULT_TRACE_LEVEL, true}, first, last);
    /* A restart that begins after those steps has nothing to say about them. */
    if (ctx->pump.desk && ctx->first_step <= last)
        request_server_plan(ctx->pump.desk, last);
}

train_status_t requests_start_server(train_context_t *ctx, trial_t *trial, json_t *ranks)
{
    job_facts_t *job = &ctx->job;
    job->layout = &ctx->layout;
    job->responder = &ctx->pump.responder;
    job->trial_dir = ctx->storage.trial_dir;
    job->trial_id = train_get_trial_id(ctx);
    job->trial_name = train_get_trial_name(ctx);
    job->ranks = json_incref(ranks);
    job->pending = &ctx->stopping.pending;
    TRY(request_server_open(job, json_get_text(ctx->settings, "listen", NULL), &ctx->pump.desk));
    const char *address = request_server_address(ctx->pump.desk);
    json_object_del(trial->record, "listen");
    if (!address)
        return TRAIN_OK;
    say("serving TensorFlow's profiler protocol on %s", address);
    return trial_set(trial, "listen", json_string(address));
}
