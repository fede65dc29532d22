#include "cli/sync/ledger.h"

#include "base/random.h"
#include "cli/sync/keys.h"
#include "tools/memory.h"

#include <float.h>

#define POINTS_IN_PAGE "25000"

enum {
    MOST_POINTS_IN_BATCH = 1000,
    MOST_BATCH_BYTES = 900000 /* under MLflow's limit, and that of nginx in front of it */
};

void ledger_clear(ledger_t *ledger)
{
    free(ledger->highest);
    free(ledger->read_back);
    memset(ledger, 0, sizeof *ledger);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    uint64_t state = hash ^ word;
    return random_next(&state);
}

/* A database gives back the largest double for infinity, and 0 for -0. */
static stored_point_t as_stored(const curve_point_t *point)
{
    uint64_t bits = UINT64_MAX;
    if (!isnan(point->value)) {
        double value = point->value == 0 ? 0 : MAX(MIN(point->value, DBL_MAX), -DBL_MAX);
        memcpy(&bits, &value, sizeof bits);
    }
    uint64_t place =
        mix(mix(key_hash(point->key), (uint64_t)point->step), (uint64_t)point->timestamp_ms);
    return (stored_point_t){place, mix(place, bits)};
}

/* False if it is not of one of our curves. */
static bool parse_point(const json_t *metric, const curves_t *curves, curve_point_t *point)
{
    const json_t *value = json_object_get(metric, "value");
    *point = (curve_point_t){.key = json_get_text(metric, "key", ""),
                             .step = reply_int(metric, "step"),
                             .timestamp_ms = reply_int(metric, "timestamp"),
                             .value = value ? json_as_number(value) : 0};
    return curves_find(curves, point->key, &point->curve);
}

static bool is_beyond(const ledger_t *ledger, const curve_point_t *point)
{
    return point->curve >= ledger->highest_capacity || !ledger->highest[point->curve].is_known
           || point->step > ledger->highest[point->curve].step;
}

static void raise_highest(ledger_t *ledger, const curve_point_t *point)
{
    if (!is_beyond(ledger, point))
        return;
    ARRAY_NEED(ledger->highest, ledger->highest_capacity, (size_t)point->curve + 1);
    ledger->highest[point->curve] = (highest_step_t){true, point->step};
}

static void count_point(ledger_t *ledger, const curve_point_t *point)
{
    ledger->count++;
    ledger->checksum += as_stored(point).whole;
}

static path_t sent_tag(const ledger_t *ledger)
{
    return path_format("%" PRIu64 " points, checksum %016" PRIx64, ledger->count, ledger->checksum);
}

static bool matches_tag(const ledger_t *ledger, const run_t *run)
{
    const char *tag = json_get_text(run->tags, SENT_TAG, NULL);
    return tag ? text_equals(tag, sent_tag(ledger).text) : !ledger->count;
}

bool ledger_is_current(const ledger_t *ledger, const run_t *run, const curves_t *curves)
{
    curve_point_t point;
    FOR_EACH_ITEM (run->latest, index, metric)
        if (parse_point(metric, curves, &point) && is_beyond(ledger, &point))
            return false;
    return matches_tag(ledger, run);
}

static train_status_t open_curves(const run_t *run, const char *directory,
                                  const trial_record_t *record, curves_t **curves)
{
    curves_close(*curves);
    *curves = NULL;
    TRY(curves_open(directory, record, curves));
    curve_point_t point;
    FOR_EACH_ITEM (run->latest, index, metric)
        if (!parse_point(metric, *curves, &point))
            return curves_add_superseded(*curves);
    return TRAIN_OK;
}

typedef struct guess {
    ledger_t *ledger;
    uint64_t unmatched; /* the sum of the server's latest points, less ours at their steps */
} guess_t;

static train_status_t guess_point(const curve_point_t *point, void *data)
{
    guess_t *guess = data;
    if (is_beyond(guess->ledger, point))
        return TRAIN_OK;
    count_point(guess->ledger, point);
    if (point->step == guess->ledger->highest[point->curve].step)
        guess->unmatched -= as_stored(point).whole;
    return TRAIN_OK;
}

/* Supposes that the run has every point up to its highest steps. */
static train_status_t guess_from_latest(ledger_t *ledger, const run_t *run, curves_t *curves,
                                        const trial_record_t *record, bool *is_right)
{
    guess_t guess = {ledger, 0};
    curve_point_t point;
    FOR_EACH_ITEM (run->latest, index, metric) {
        if (parse_point(metric, curves, &point)) {
            raise_highest(ledger, &point);
            guess.unmatched += as_stored(&point).whole;
        }
    }
    if (ledger->highest)
        TRY(curves_read(curves, record, true, guess_point, &guess));
    *is_right = !guess.unmatched && matches_tag(ledger, run);
    return TRAIN_OK;
}

static train_status_t read_back_curve(ledger_t *ledger, server_t *server, const run_t *run,
                                      const curves_t *curves, const char *key)
{
    json_auto_t *page = NULL;
    const char *token = NULL;
    do {
        TRY(server_get(server, "metrics/get-history",
                       json_pack("{ss ss ss ss*}", "run_id", run->id, "metric_key", key,
                                 "max_results", POINTS_IN_PAGE, "page_token", token),
                       &page));
        FOR_EACH_ITEM (json_object_get(page, "metrics"), index, metric) {
            curve_point_t point;
            parse_point(metric, curves, &point);
            count_point(ledger, &point);
            ARRAY_NEED(ledger->read_back, ledger->read_back_capacity, ledger->read_back_count + 1);
            ledger->read_back[ledger->read_back_count++] = as_stored(&point);
        }
        token = json_get_text(page, "next_page_token", "");
    } while (*token && json_array_size(json_object_get(page, "metrics")));
    return TRAIN_OK;
}

static int compare_places(const void *left, const void *right)
{
    const stored_point_t *a = left, *b = right;
    return (a->place > b->place) - (a->place < b->place);
}

static const stored_point_t *find_read_back(const ledger_t *ledger, const curve_point_t *point)
{
    stored_point_t wanted = as_stored(point);
    return ledger->read_back ? bsearch(&wanted, ledger->read_back, ledger->read_back_count,
                                       sizeof wanted, compare_places)
                             : NULL;
}

static train_status_t compare_point(const curve_point_t *point, void *data)
{
    ledger_t *ledger = data;
    const stored_point_t *stored = find_read_back(ledger, point);
    if (stored) {
        raise_highest(ledger, point);
        ledger->unknown--;
        ledger->altered += stored->whole != as_stored(point).whole;
    }
    return TRAIN_OK;
}

train_status_t ledger_open(ledger_t *ledger, server_t *server, const run_t *run,
                           const char *directory, const trial_record_t *record, curves_t **curves)
{
    bool is_right;
    ledger_clear(ledger);
    TRY(open_curves(run, directory, record, curves));
    TRY(guess_from_latest(ledger, run, *curves, record, &is_right));
    if (!is_right) {
        ledger_clear(ledger);
        curve_point_t point;
        FOR_EACH_ITEM (run->latest, index, metric)
            if (parse_point(metric, *curves, &point))
                TRY(read_back_curve(ledger, server, run, *curves, point.key));
        ARRAY_SORT(ledger->read_back, ledger->read_back_count, compare_places);
        /* Another host may have sent lines that are newer than our survey. */
        TRY(open_curves(run, directory, record, curves));
        ledger->unknown = ledger->count;
        TRY(curves_read(*curves, record, true, compare_point, ledger));
    }
    curves_restart(*curves);
    return TRAIN_OK;
}

typedef struct batch {
    ledger_t *ledger;
    server_t *server;
    const run_t *run;
    const curves_t *curves;
    buffer_t body;
    size_t count;
    uint64_t sent;
} batch_t;

static train_status_t send_batch(batch_t *batch)
{
    if (!batch->count)
        return TRAIN_OK;
    buffer_append_text(&batch->body, "]}");
    TRY(server_post_once(batch->server, "runs/log-batch", &batch->body));
    buffer_clear(&batch->body);
    batch->sent += batch->count;
    batch->count = 0;
    return curves_check_place(batch->curves);
}

static train_status_t add_to_batch(const curve_point_t *point, void *data)
{
    batch_t *batch = data;
    ledger_t *ledger = batch->ledger;
    if (!is_beyond(ledger, point) && (!ledger->read_back || find_read_back(ledger, point)))
        return TRAIN_OK;
    raise_highest(ledger, point);
    count_point(ledger, point);
    buffer_t *body = &batch->body;
    if (!batch->count++) {
        buffer_append_text(body, "{\"run_id\":");
        buffer_append_json_string(body, batch->run->id, strlen(batch->run->id));
        buffer_append_text(body, ",\"metrics\":[");
    }
    /* A key has nothing that needs escaping. */
    buffer_printf(body,
                  "%s{\"key\":\"%s\",\"step\":%" PRId64 ",\"timestamp\":%" PRId64 ",\"value\":",
                  batch->count > 1 ? "," : "", point->key, point->step, point->timestamp_ms);
    buffer_append_json_number(body, point->value);
    buffer_append_char(body, '}');
    return batch->count < MOST_POINTS_IN_BATCH && body->size < MOST_BATCH_BYTES ? TRAIN_OK
                                                                                : send_batch(batch);
}

train_status_t ledger_send(ledger_t *ledger, server_t *server, run_t *run, curves_t *curves,
                           const trial_record_t *record, bool is_last, uint64_t *sent)
{
    batch_t batch = {.ledger = ledger, .server = server, .run = run, .curves = curves};
    train_status_t status = curves_read(curves, record, is_last, add_to_batch, &batch);
    if (status == TRAIN_OK)
        status = send_batch(&batch);
    buffer_free(&batch.body);
    *sent += batch.sent;
    TRY(status);
    return matches_tag(ledger, run) ? TRAIN_OK
                                    : run_set_tag(server, run, SENT_TAG, sent_tag(ledger).text);
}
