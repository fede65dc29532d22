/* Getting the context, and what a program can ask of it. A NULL or inert one describes a rank
 * alone. */
#include "runtime/context.h"
#include "api/call.h"

train_context_t *train_get_context(void)
{
    return context_get();
}

train_status_t train_init(const train_options_t *options)
{
    return context_init(NULL, false, options);
}

train_status_t train_finalize(void)
{
    return context_finalize();
}

train_status_t train_fail(train_context_t *ctx, const char *message)
{
    if (!context_is(ctx, CONTEXT_RUNNING) && !context_is(ctx, CONTEXT_DYING))
        return call_refusal(ctx, "train_fail");
    shared_status_fail(ctx->shared, message ? message : "");
    return TRAIN_OK;
}

static const layout_t *layout_of(const train_context_t *ctx)
{
    static const layout_t alone = {.size = 1, .local_size = 1, .node_count = 1};
    return ctx ? &ctx->layout : &alone;
}

static bool has_trial(const train_context_t *ctx)
{
    return ctx && ctx->facts.trial;
}

int train_get_world_rank(const train_context_t *ctx)
{
    return layout_of(ctx)->rank;
}

int train_get_world_size(const train_context_t *ctx)
{
    return layout_of(ctx)->size;
}

int train_get_local_rank(const train_context_t *ctx)
{
    return layout_of(ctx)->local_rank;
}

int train_get_local_world_size(const train_context_t *ctx)
{
    return layout_of(ctx)->local_size;
}

int train_get_gpu(const train_context_t *ctx)
{
    int count = train_get_trial_resources(ctx)->gpu_count;
    return count ? comm_place_among_gpu_sharers() % count : -1;
}

int train_get_node_rank(const train_context_t *ctx)
{
    return layout_of(ctx)->node_rank;
}

int train_get_node_count(const train_context_t *ctx)
{
    return layout_of(ctx)->node_count;
}

const char *train_get_experiment_name(const train_context_t *ctx)
{
    return has_trial(ctx) ? ctx->facts.trial->experiment : "";
}

const char *train_get_trial_name(const train_context_t *ctx)
{
    return has_trial(ctx) ? ctx->facts.trial->name : "";
}

const char *train_get_trial_id(const train_context_t *ctx)
{
    return has_trial(ctx) ? ctx->facts.trial->id : "";
}

const char *train_get_trial_dir(const train_context_t *ctx)
{
    return has_trial(ctx) ? ctx->storage.trial_dir : "";
}

const char *train_get_metadata(const train_context_t *ctx)
{
    return has_trial(ctx) ? ctx->facts.metadata : "{}";
}

const train_resources_t *train_get_trial_resources(const train_context_t *ctx)
{
    static const train_resources_t none = {.host = "", .cpus = "", .gpus = "", .numa_node = -1};
    return has_trial(ctx) ? &ctx->resources : &none;
}

const train_storage_t *train_get_storage(const train_context_t *ctx)
{
    static const train_storage_t none = {"", "", "", NULL};
    if (!has_trial(ctx))
        return &none;
    resume_hand_out_directory((train_context_t *)ctx);
    return &ctx->storage;
}
