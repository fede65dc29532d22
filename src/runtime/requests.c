/* Sets the context up to be traced, monitored and asked things. */
#include "base/json.h"
#include "config/values.h"
#include "profiler/spans.h"
#include "runtime/context.h"

void requests_prepare(train_context_t *ctx)
{
    int64_t first, last;
    threads_open(&ctx->page->spans);
    spans_attach_to_mpi();
    if (!step_range_parse(json_get_text(ctx->settings, "profile_steps", ""), &first, &last))
        return;
    tracer_plan(&(trace_setup_t){DEFAULT_TRACE_BYTES, DEFAULT_TRACE_LEVEL, true}, first, last);
    /* A restart that begins after those steps has nothing to say about them. */
    if (ctx->pump.desk && ctx->first_step <= last)
        desk_plan(ctx->pump.desk, last);
}

train_status_t requests_open_desk(train_context_t *ctx, trial_t *trial, json_t *ranks)
{
    office_t *office = &ctx->office;
    office->layout = &ctx->layout;
    office->agent = &ctx->pump.agent;
    office->trial_dir = ctx->storage.trial_dir;
    office->trial_id = train_get_trial_id(ctx);
    office->trial_name = train_get_trial_name(ctx);
    office->ranks = json_incref(ranks);
    office->wishes = &ctx->stopping.wishes;
    TRY(desk_open(office, json_get_text(ctx->settings, "listen", NULL), &ctx->pump.desk));
    const char *address = desk_address(ctx->pump.desk);
    json_object_del(trial->record, "listen");
    if (!address)
        return TRAIN_OK;
    say("serving TensorFlow's profiler protocol on %s", address);
    return trial_set(trial, "listen", json_string(address));
}
