#include "api/call.h"
#include "runtime/context.h"

static train_status_t read_param(train_context_t *ctx, const char *name, param_type_t type,
                                 void *value)
{
    if (!ctx || context_is(ctx, CONTEXT_FORKED))
        return call_refusal(ctx, "train_param");
    train_status_t status = params_read(&ctx->params, name, type, value);
    if (status == TRAIN_ERR_TYPE)
        atomic_store(&ctx->shared->is_misconfigured, true);
    return error_report(status);
}

train_status_t train_param_double(train_context_t *ctx, const char *name, double *value)
{
    return read_param(ctx, name, PARAM_DOUBLE, value);
}

train_status_t train_param_int(train_context_t *ctx, const char *name, int64_t *value)
{
    return read_param(ctx, name, PARAM_INT, value);
}

train_status_t train_param_bool(train_context_t *ctx, const char *name, bool *value)
{
    return read_param(ctx, name, PARAM_BOOL, value);
}

train_status_t train_param_string(train_context_t *ctx, const char *name, const char **value)
{
    return read_param(ctx, name, PARAM_STRING, (void *)value);
}
