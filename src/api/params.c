#include "api/call.h"
#include "runtime/context.h"

static train_status_t report(train_context_t *ctx, train_status_t status)
{
    if (status == TRAIN_ERR_TYPE)
        atomic_store(&ctx->shared->is_misconfigured, true);
    return error_report(status);
}

static train_status_t read_param(train_context_t *ctx, const char *name, param_type_t type,
                                 void *value)
{
    if (!ctx || context_is(ctx, CONTEXT_FORKED))
        return call_refusal(ctx, "train_param");
    return report(ctx, params_read(&ctx->params, name, type, value));
}

/* `values` is the address of a pointer to items of that type. */
static train_status_t read_list(train_context_t *ctx, const char *name, param_type_t type,
                                void *values, size_t *count)
{
    if (!ctx || context_is(ctx, CONTEXT_FORKED))
        return call_refusal(ctx, "train_param");
    const void *items = NULL;
    if (values)
        memcpy(&items, values, sizeof items);
    train_status_t status =
        params_read_list(&ctx->params, name, type, values ? &items : NULL, count);
    if (values)
        memcpy(values, &items, sizeof items);
    return report(ctx, status);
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

train_status_t train_param_doubles(train_context_t *ctx, const char *name, const double **values,
                                   size_t *count)
{
    return read_list(ctx, name, PARAM_DOUBLE, (void *)values, count);
}

train_status_t train_param_ints(train_context_t *ctx, const char *name, const int64_t **values,
                                size_t *count)
{
    return read_list(ctx, name, PARAM_INT, (void *)values, count);
}

train_status_t train_param_strings(train_context_t *ctx, const char *name,
                                   const char *const **values, size_t *count)
{
    return read_list(ctx, name, PARAM_STRING, (void *)values, count);
}
