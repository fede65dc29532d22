#include "api/call.h"
#include "runtime/context.h"

static train_status_t read_param(train_context_t *ctx, const char *name, param_type_t type,
                                 void *value)
{
    if (!ctx || context_is(ctx, CONTEXT_FORKED))
        return call_refusal(ctx, "train_param");
    return error_report(params_read(&ctx->params, name, type, value));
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
