/* What a program can ask of its context. A NULL or inert one describes a rank alone. */
#include "base/json.h"
#include "runtime/context.h"

static const layout_t *layout_of(const train_context_t *ctx)
{
    static const layout_t alone = {.size = 1, .local_size = 1, .node_count = 1};
    return ctx ? &ctx->layout : &alone;
}

static bool has_trial(const train_context_t *ctx)
{
    return ctx && ctx->from_root;
}

static const char *trial_text(const train_context_t *ctx, const char *key)
{
    return json_get_text(ctx ? json_object_get(ctx->from_root, "trial") : NULL, key, "");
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
    return trial_text(ctx, "experiment");
}

const char *train_get_trial_name(const train_context_t *ctx)
{
    return trial_text(ctx, "name");
}

const char *train_get_trial_id(const train_context_t *ctx)
{
    return trial_text(ctx, "id");
}

const char *train_get_trial_dir(const train_context_t *ctx)
{
    return trial_text(ctx, "directory");
}

const char *train_get_metadata(const train_context_t *ctx)
{
    return has_trial(ctx) ? ctx->metadata : "{}";
}

const train_resources_t *train_get_trial_resources(const train_context_t *ctx)
{
    static const train_resources_t none = {.host = "", .cpus = "", .gpus = "", .numa_node = -1};
    return has_trial(ctx) ? &ctx->resources : &none;
}

const train_storage_t *train_get_storage(const train_context_t *ctx)
{
    static const train_storage_t none = {"", "", "", NULL};
    return has_trial(ctx) ? &ctx->storage : &none;
}

const char *train_get_checkpoint(const train_context_t *ctx, int64_t *next_step)
{
    if (next_step)
        *next_step = ctx ? ctx->first_step : 0;
    return train_get_storage(ctx)->checkpoint_dir;
}

int train_get_checkpoint_world_size(const train_context_t *ctx)
{
    return ctx ? ctx->checkpoint_world_size : 0;
}
