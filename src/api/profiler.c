/* The program's own profiling sessions. */
#include "api/call.h"
#include "comm/comm.h"
#include "config/values.h"
#include "profiler/recording.h"
#include "profiler/trace_files.h"
#include "runtime/context.h"

/* Where rank 0's latest session wanted its trace. */
static struct {
    pthread_mutex_t mutex;
    path_t logdir;
    session_name_t name;
} session = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static train_status_t start(train_context_t *ctx, const char *logdir,
                            const train_profiler_options_t *given)
{
    train_profiler_options_t options;
    bool is_chosen = false;
    TRY(options_read(given, &options));
    TRY(path_refuse_url(logdir ? logdir : "", "train_profiler_start"));
    trace_setup_t setup = options_to_setup(&options);
    if (rank_list_has(options.ranks, ctx->layout.rank, &is_chosen) && is_chosen)
        TRY(tracer_start(OWNER_PROGRAM, &setup));
    pthread_mutex_lock(&session.mutex);
    session.logdir = path_absolute(logdir && *logdir ? logdir : ctx->storage.trial_dir);
    session.name = session_name(options.session_id);
    pthread_mutex_unlock(&session.mutex);
    condition_signal(&ctx->shared->wake_service);
    return TRAIN_OK;
}

train_status_t train_profiler_start(train_context_t *ctx, const char *logdir,
                                    const train_profiler_options_t *options)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    return error_report(start(ctx, logdir, options));
}

static train_status_t encode(const timeline_t *timeline, train_profile_t **out)
{
    buffer_t space = {0};
    chrome_trace_t chrome = {0};
    xspace_encode(&space, timeline);
    chrome_trace_begin_rank(&chrome, timeline);
    for (const timeline_line_t *line = timeline->lines;
         line && line < timeline->lines + timeline->line_count; line++)
        for (size_t i = line->first; i < line->end; i++)
            chrome_trace_add_event(&chrome, timeline, line, &timeline->events[i]);
    chrome_trace_end(&chrome);
    train_profile_t made = {
        .xspace_size = space.size, .events = timeline->event_count, .dropped = timeline->dropped};
    made.xspace = buffer_take(&space);
    made.chrome_trace = buffer_take(&chrome.text);
    if (made.xspace && made.chrome_trace && (*out = memory_zeroed(1, sizeof made))) {
        **out = made;
        return TRAIN_OK;
    }
    free((void *)made.xspace);
    free((void *)made.chrome_trace);
    return FAIL_MEMORY();
}

static train_status_t take_profile(const train_context_t *ctx, train_profile_t **profile)
{
    buffer_auto_t recording = {0};
    tracer_take(OWNER_PROGRAM, &recording);
    if (recording.failed || !recording.size)
        return recording.failed ? FAIL_MEMORY() : TRAIN_OK;
    recording_head_t *head = (void *)recording.data;
    AUTO(timeline_free) timeline_t timeline = {0};
    snprintf(head->host, sizeof head->host, "%s", host_name().text);
    TRY(recording_decode(&recording, ctx->layout.rank, trace_window_from(head->began.ns),
                         &timeline));
    return encode(&timeline, profile);
}

train_status_t train_profiler_stop(train_context_t *ctx, train_profile_t **profile)
{
    if (profile)
        *profile = NULL;
    if (!ctx || context_is(ctx, CONTEXT_FORKED))
        return call_refusal(ctx, __func__);
    tracer_stop(OWNER_PROGRAM, true);
    train_status_t status = profile ? take_profile(ctx, profile) : TRAIN_OK;
    tracer_discard(OWNER_PROGRAM);
    return error_report(status);
}

void train_profile_destroy(train_profile_t *profile)
{
    if (!profile)
        return;
    free((void *)profile->xspace);
    free((void *)profile->chrome_trace);
    free(profile);
}

static json_t *describe_session(void)
{
    pthread_mutex_lock(&session.mutex);
    json_t *question = json_pack("{si ss}", "owner", OWNER_PROGRAM, "name", session.name.text);
    if (*session.logdir.text
        && json_object_set_new(question, "logdir", json_text(session.logdir.text))) {
        json_decref(question);
        question = NULL;
    }
    pthread_mutex_unlock(&session.mutex);
    return question;
}

static train_status_t export_all(train_context_t *ctx)
{
    unsigned any = tracer_status().owner == OWNER_PROGRAM;
    TRY(comm_combine_bits(&any));
    if (!any)
        return TRAIN_OK;
    request_t *request =
        ctx->layout.rank ? NULL : request_server_collect(ctx->requests.server, describe_session());
    train_status_t status = ctx->layout.rank || request ? TRAIN_OK : FAIL_MEMORY();
    train_status_t waited = requests_await(ctx, request);
    return comm_agree(status == TRAIN_OK ? waited : status);
}

train_status_t train_profiler_export(train_context_t *ctx)
{
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    if (ctx && !context_is(ctx, CONTEXT_FORKED))
        tracer_stop(OWNER_PROGRAM, true);
    TRY(collective_begin(ctx, CALL_EXPORT));
    train_status_t status = export_all(ctx);
    tracer_discard(OWNER_PROGRAM);
    return collective_end_agreed(ctx, status);
}
