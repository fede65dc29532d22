#include "runtime/context.h"

train_status_t late_restore_begin(train_context_t *ctx)
{
    late_restore_t *late = &ctx->audit.late_restore;
    late->step = recorder_position(&ctx->recorder).step;
    late->is_open = atomic_load(&ctx->recorder.stepped) && late->step >= ctx->origin.first_step
                    && atomic_load(&ctx->resume.has_restored);
    const tensor_list_t *tensors = &ctx->training.registry.tensors;
    for (size_t i = 0; late->is_open && i < tensors->count; i++)
        TRY(added_tensor_sum(&tensors->all[i], &tensors->all[i].history.checksum));
    return TRAIN_OK;
}

train_status_t late_restore_end(train_context_t *ctx)
{
    const tensor_list_t *tensors = &ctx->training.registry.tensors;
    for (size_t i = 0; ctx->audit.late_restore.is_open && i < tensors->count; i++) {
        struct tensor_history *history = &tensors->all[i].history;
        uint32_t before = history->checksum;
        TRY(added_tensor_sum(&tensors->all[i], &history->checksum));
        history->is_set_back |= history->is_restored && history->checksum != before;
    }
    return TRAIN_OK;
}

#define ADVICE "Make every tensor and add it before the first restore"

train_status_t late_restore_judge(train_context_t *ctx, int64_t next_step)
{
    late_restore_t *late = &ctx->audit.late_restore;
    if (!late->is_open || next_step <= late->step)
        return TRAIN_OK;
    late->is_open = false;
    TRY(devices_follow_program());
    strings_auto_t lost = {0};
    bool has_gone_on = false;
    const tensor_list_t *tensors = &ctx->training.registry.tensors;
    for (size_t i = 0; i < tensors->count; i++) {
        const added_tensor_t *added = &tensors->all[i];
        uint32_t checksum;
        TRY(added_tensor_sum(added, &checksum));
        bool has_changed = added->history.is_restored && checksum != added->history.checksum;
        has_gone_on |= has_changed;
        if (added->history.is_set_back && (!has_changed || late->step > ctx->origin.first_step)
            && !strings_add(&lost, "%s",
                            given_name(added->entry.name, added->entry.is_per_rank).text))
            return context_give_up(ctx, FAIL_MEMORY(), false);
    }
    if (lost.count)
        return context_give_up(ctx,
                               FAIL(TRAIN_ERR_STATE,
                                    "the restore in step %" PRId64 " has undone the run's changes "
                                    "to these tensors: %s. " ADVICE,
                                    late->step, strings_brief(&lost).text),
                               true);
    if (!ctx->origin.path && !has_gone_on && ctx->layout.rank == 0)
        say("a resume would fail, as the restore in step %" PRId64 " comes after that step's "
            "update, and would undo it. " ADVICE,
            late->step);
    return TRAIN_OK;
}
