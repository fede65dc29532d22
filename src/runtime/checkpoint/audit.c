#include "comm/comm.h"
#include "runtime/context.h"

#define PROBE_PAUSE_S 0.2
enum {
    PROBE_TRIES = 3
};

void audit_news_free(audit_news_t *news)
{
    buffer_free(&news->reset);
    buffer_free(&news->doomed);
}

train_status_t audit_try_storage(train_context_t *ctx)
{
    /* A passing failure, or a full disk, says nothing of the saves to come. */
    for (int tries = 0; tries < PROBE_TRIES; tries++) {
        if (tries)
            clock_sleep(tries * PROBE_PAUSE_S);
        if (checkpoint_try_commit(ctx->storage.trial_dir) != TRAIN_ERR_IO
            || errno_is_lack_of_room())
            return TRAIN_OK;
    }
    ctx->audit.may_storage_mend = errno == EIO || errno == ESTALE || errno == ETIMEDOUT;
    ctx->audit.storage = error_save(
        FAIL(TRAIN_ERR_IO,
             "no checkpoint can be committed in this storage: %.700s. Set --storage to a file "
             "system that can rename a directory",
             train_last_error()));
    const settings_t *settings = &ctx->settings;
    if (interval_is_set(settings->checkpoint_every) || interval_is_set(settings->keep_every)
        || ctx->publisher.retention.keep || settings->on_checkpoint)
        return TRAIN_ERR_IO;
    say("%s", train_last_error());
    return TRAIN_OK;
}

train_status_t audit_storage(train_context_t *ctx)
{
    return UNLIKELY(ctx->audit.storage.status != TRAIN_OK) ? context_give_up(
               ctx, error_restore(&ctx->audit.storage), !ctx->audit.may_storage_mend)
                                                           : TRAIN_OK;
}

static void lock(train_context_t *ctx)
{
    pthread_mutex_lock(&ctx->resume.mutex);
    pthread_mutex_lock(&ctx->training.mutex);
}

static train_status_t unlock(train_context_t *ctx, train_status_t status)
{
    pthread_mutex_unlock(&ctx->training.mutex);
    pthread_mutex_unlock(&ctx->resume.mutex);
    return status;
}

static train_status_t check_adds(train_context_t *ctx)
{
    TRY(context_failure(ctx));
    train_status_t status = registry_check(&ctx->training.registry);
    return status == TRAIN_OK ? status : context_give_up(ctx, status, status != TRAIN_ERR_MEMORY);
}

/* In any layout, and for any number of ranks. */
static bool is_held(const train_context_t *ctx, const tensor_entry_t *entry, const char *name)
{
    const origin_t *origin = &ctx->origin;
    const stored_tensor_t *stored = origin_look_up(origin, name);
    stored = stored ? stored : origin_look_up(origin, entry->name);
    stored = stored ? stored : origin_look_up(origin, per_rank_name(name, 0).text);
    return stored && !origin_leaves_out(origin, stored);
}

static train_status_t fail_for_unrestored(train_context_t *ctx, const strings_t *names)
{
    return context_give_up(
        ctx,
        FAIL(TRAIN_ERR_STATE,
             "%s holds tensors that no restore has filled, so the run would go on without them: "
             "%s. Make them and add them before the restore",
             path_base_name(ctx->origin.path), strings_brief(names).text),
        true);
}

/* `news` may be NULL, to leave that for later. */
static train_status_t check_restored(train_context_t *ctx, audit_news_t *news)
{
    strings_auto_t fatal = {0};
    tensor_list_t *tensors = &ctx->training.registry.tensors;
    for (size_t i = 0; i < tensors->count; i++) {
        added_tensor_t *added = &tensors->all[i];
        if (added->history.is_restored || added->history.is_reported)
            continue;
        path_t name = given_name(added->entry.name, added->entry.is_per_rank);
        bool is_needed = added->history.is_early && !added->is_optional;
        bool is_reset = ctx->origin.path && is_held(ctx, &added->entry, name.text)
                        && !(ctx->origin.restarts_steps && added->entry.is_resume_only);
        if (is_reset && is_needed && !ctx->origin.restarts_steps) {
            if (!strings_add(&fatal, "%s", name.text))
                return context_give_up(ctx, FAIL_MEMORY(), false);
        } else if (news && (is_reset || is_needed)) {
            buffer_append_packed(is_reset ? &news->reset : &news->doomed, name.text);
            added->history.is_reported = true;
        }
    }
    return fatal.count ? fail_for_unrestored(ctx, &fatal) : TRAIN_OK;
}

static const char *promise_to_keep(const train_context_t *ctx)
{
    return ctx->origin.is_own && !ctx->origin.is_snapshot ? ". That checkpoint is kept" : "";
}

/* What --init-from has left is said by the restore. */
static void report_unread(train_context_t *ctx, const strings_t *unread)
{
    if (unread->count && !ctx->audit.has_reported_unread && !ctx->origin.restarts_steps)
        say("%s holds tensors that this run has not restored%s: %s%s",
            path_base_name(ctx->origin.path),
            origin_has_other_rank_count(&ctx->origin, ctx->layout.size)
                ? ", or that only the same number of ranks can"
                : "",
            strings_brief(unread).text, promise_to_keep(ctx));
    ctx->audit.has_reported_unread = true;
}

static void report_unread_early(train_context_t *ctx)
{
    strings_auto_t unread = {0};
    /* A program with no tensors may read them from the directory. */
    bool uses_state =
        ctx->training.registry.tensors.count || atomic_load(&ctx->resume.has_restored);
    if (ctx->layout.rank == 0 && uses_state && !ctx->audit.has_reported_unread
        && origin_list_tensors(&ctx->origin, false, &unread) == TRAIN_OK)
        report_unread(ctx, &unread);
}

static train_status_t check_step(train_context_t *ctx, int64_t step)
{
    audit_t *audit = &ctx->audit;
    audit->begun_step = audit->has_begun_step ? audit->begun_step : step;
    audit->has_begun_step = true;
    TRY(check_adds(ctx));
    if (step <= audit->begun_step)
        return TRAIN_OK;
    atomic_store(&audit->is_past_first_step, true);
    if (atomic_load(&ctx->training.is_undefined))
        return context_give_up(
            ctx,
            FAIL(TRAIN_ERR_STATE,
                 "the program trains on, though it has failed to restore its state"),
            false);
    TRY(check_restored(ctx, NULL));
    TRY(late_restore_judge(ctx, step));
    report_unread_early(ctx);
    atomic_store(&audit->is_due, audit->late_restore.is_open);
    return TRAIN_OK;
}

train_status_t audit_step(train_context_t *ctx, int64_t step)
{
    lock(ctx);
    return unlock(ctx, check_step(ctx, step));
}

void audit_note_next_step(train_context_t *ctx, int64_t next_step)
{
    if (!atomic_load_explicit(&ctx->recorder.stepped, memory_order_relaxed)
        && next_step > ctx->origin.first_step)
        atomic_store(&ctx->audit.is_past_first_step, true);
}

train_status_t audit_restore(train_context_t *ctx)
{
    /* A run from another trial's checkpoint may only be evaluating it. */
    TRY(ctx->origin.is_own ? audit_storage(ctx) : TRAIN_OK);
    ctx->audit.has_listed_unrestored = false;
    if (!ctx->saves.has_handed_over)
        strings_free(&ctx->audit.unrestored);
    saved_error_t answer = training_state_ask_program(&ctx->training);
    lock(ctx);
    train_status_t status = check_adds(ctx);
    if (status == TRAIN_OK && answer.status != TRAIN_OK && ctx->origin.path)
        status = FAIL(answer.status, "nothing was restored: %.990s", answer.text);
    return unlock(ctx, status);
}

static train_status_t check_save(train_context_t *ctx, int64_t next_step, audit_news_t *news)
{
    TRY(check_adds(ctx));
    if (atomic_load(&ctx->training.is_undefined))
        return FAIL(TRAIN_ERR_STATE,
                    "the state is undefined, since the run has failed to restore it");
    TRY(check_restored(ctx, news));
    return late_restore_judge(ctx, next_step);
}

train_status_t audit_save(train_context_t *ctx, int64_t next_step, audit_news_t *news)
{
    TRY(audit_storage(ctx));
    lock(ctx);
    return unlock(ctx, check_save(ctx, next_step, news));
}

static void report_reset(const train_context_t *ctx, const strings_t *names)
{
    if (names->count)
        say("no restore has filled these tensors since they were added, so they start afresh, "
            "though %s holds them: %s%s",
            path_base_name(ctx->origin.path), strings_brief(names).text, promise_to_keep(ctx));
}

void audit_end(train_context_t *ctx)
{
    AUTO(audit_news_free) audit_news_t news = {0};
    strings_auto_t reset = {0};
    /* One that has been told to stop, or that its restore has failed, may be on its way out. */
    bool is_leaving = atomic_load(&ctx->stopping.reason) || atomic_load(&ctx->shared->stop_signal)
                      || atomic_load(&ctx->training.is_undefined);
    if (atomic_load(&ctx->shared->has_failed) || is_leaving)
        return;
    lock(ctx);
    if (check_restored(ctx, &news) == TRAIN_OK) {
        strings_add_packed(&reset, news.reset.data, news.reset.size);
        report_reset(ctx, &reset);
        report_unread_early(ctx);
    }
    unlock(ctx, TRAIN_OK);
}

/* Only the run's first checkpoint has the origin before it, and so needs this list. */
static train_status_t list_unrestored(train_context_t *ctx, const strings_t *reset)
{
    strings_t *names = &ctx->audit.unrestored;
    if (ctx->layout.rank != 0)
        return TRAIN_OK;
    TRY(origin_list_tensors(&ctx->origin, false, names));
    report_unread(ctx, names);
    bool is_whole = strings_add_all(names, reset->all)
                    && strings_add_all(names, ctx->snapshots.recovered.root_seal.unread.all);
    strings_sort_unique(names);
    return is_whole ? TRAIN_OK : FAIL_MEMORY();
}

train_status_t audit_report(train_context_t *ctx, const audit_news_t *news, bool has_news)
{
    strings_auto_t reset = {0}, doomed = {0};
    TRY(has_news ? team_gather_names(&ctx->team, &news->reset, &reset) : TRAIN_OK);
    TRY(has_news ? team_gather_names(&ctx->team, &news->doomed, &doomed) : TRAIN_OK);
    report_reset(ctx, &reset);
    if (doomed.count)
        say("a resume would fail, as no restore has come after these tensors were added: %s. Make "
            "them and add them before the restore",
            strings_brief(&doomed).text);
    if (ctx->saves.has_handed_over || (ctx->audit.has_listed_unrestored && !has_news))
        return TRAIN_OK;
    ctx->audit.has_listed_unrestored = true;
    lock(ctx);
    return comm_agree(unlock(ctx, list_unrestored(ctx, &reset)));
}
