/* A trial's texts, histograms and images. Each name keeps its last, and evenly spaced earlier ones.
 */
#include "cli/report/report.h"
#include "formats/base64.h"
#include "tools/memory.h"

enum {
    MOST_OF_A_NAME = 50,
    EARLIER_BYTES_IN_ALL = 16 << 20, /* shared among the trials */
    MOST_BYTES_IN_ALL = 128 << 20    /* beyond this, even last ones are left out */
};

/* What one name has in one trial, as JSON objects. */
typedef struct album {
    buffer_t earlier[MOST_OF_A_NAME], last;
    size_t count;
    uint64_t seen, stride;
} album_t;

typedef struct albums {
    album_t **all; /* by the name's place in the blocks */
    size_t count, capacity, earlier_bytes;
} albums_t;

static void append_histogram(buffer_t *out, const train_histogram_t *histogram)
{
    const struct {
        const char *key;
        double value;
    } totals[] = {{"count", histogram->count},
                  {"min", histogram->min},
                  {"max", histogram->max},
                  {"sum", histogram->sum},
                  {"non_finite", histogram->non_finite}};
    buffer_append_text(out, "\"histogram\":{");
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        buffer_printf(out, "\"%s\":", totals[i].key);
        buffer_append_json_number(out, totals[i].value);
        buffer_append_char(out, ',');
    }
    buffer_append_text(out, "\"buckets\":[");
    for (size_t i = 0; i < histogram->bucket_count; i++) {
        const train_bucket_t *bucket = &histogram->buckets[i];
        const double numbers[] = {bucket->lower, bucket->upper, bucket->count};
        for (size_t n = 0; n < COUNT_OF(numbers); n++) {
            buffer_append_text(out, n ? "," : i ? ",[" : "[");
            buffer_append_json_number(out, numbers[n]);
        }
        buffer_append_char(out, ']');
    }
    buffer_append_text(out, "]}");
}

static void append_summary(buffer_t *out, const train_summary_t *summary)
{
    buffer_printf(out, "{\"step\":%" PRId64 ",", summary->step);
    if (summary->histogram) {
        append_histogram(out, summary->histogram);
    } else if (summary->image) {
        buffer_printf(out, "\"image\":{\"width\":%d,\"height\":%d,\"png\":\"",
                      summary->image->width, summary->image->height);
        base64_encode(out, summary->image->png, summary->image->png_bytes);
        buffer_append_text(out, "\"}");
    } else {
        buffer_append_text(out, "\"text\":");
        buffer_append_json_string(out, summary->text, strlen(summary->text));
    }
    buffer_append_char(out, '}');
    if (out->failed)
        or_die(NULL);
}

/* Drops every second of the earlier ones, or the only one. */
static void halve(albums_t *albums, album_t *album)
{
    size_t kept = 0;
    for (size_t i = 0; i < album->count; i++) {
        if (i % 2 || album->count == 1) {
            albums->earlier_bytes -= album->earlier[i].size;
            buffer_free(&album->earlier[i]);
        } else {
            album->earlier[kept++] = album->earlier[i];
        }
    }
    album->count = kept;
    album->stride = kept ? album->stride * 2 : 0;
}

static album_t *largest(const albums_t *albums)
{
    album_t *found = NULL;
    size_t most = 0;
    for (size_t i = 0; i < albums->count; i++) {
        size_t bytes = 0;
        for (size_t n = 0; albums->all[i] && n < albums->all[i]->count; n++)
            bytes += albums->all[i]->earlier[n].size;
        found = bytes > most ? albums->all[i] : found;
        most = MAX(most, bytes);
    }
    return found;
}

static void collect(albums_t *albums, size_t place, const train_summary_t *summary, size_t room)
{
    while (albums->count <= place) {
        ARRAY_NEED(albums->all, albums->capacity, albums->count + 1);
        albums->all[albums->count++] = NULL;
    }
    if (!albums->all[place]) {
        albums->all[place] = or_die(memory_zeroed(1, sizeof(album_t)));
        albums->all[place]->stride = 1;
    }
    album_t *album = albums->all[place];
    if (album->count == MOST_OF_A_NAME)
        halve(albums, album);
    if (album->seen && album->stride && (album->seen - 1) % album->stride == 0) {
        albums->earlier_bytes += album->last.size;
        album->earlier[album->count++] = album->last;
        album->last = (buffer_t){0};
    }
    album->seen++;
    buffer_clear(&album->last);
    append_summary(&album->last, summary);
    for (album_t *large; albums->earlier_bytes > room && (large = largest(albums));)
        halve(albums, large);
}

/* Frees the album. */
static void publish(blocks_t *media, size_t place, size_t index, album_t *album)
{
    bool has_room = media->bytes < MOST_BYTES_IN_ALL;
    buffer_auto_t json = {0};
    buffer_printf(&json, "{\"logged\":%" PRIu64 ",\"kept\":[", album->seen);
    for (size_t i = 0; i <= album->count; i++) {
        buffer_t *one = i < album->count ? &album->earlier[i] : &album->last;
        if (has_room) {
            buffer_append_text(&json, i ? "," : "");
            buffer_append(&json, one->data, one->size);
        }
        buffer_free(one);
    }
    buffer_append_text(&json, "]}");
    blocks_add(media, place, index, &json);
    free(album);
}

train_status_t report_add_media(report_t *report, size_t index)
{
    train_summaries_t *summaries;
    TRY(train_summaries_open(report->catalog->entries[index].trial, &summaries));
    albums_t albums = {0};
    const train_summary_t *summary;
    train_status_t status;
    while ((status = train_summaries_next(summaries, &summary)) == TRAIN_OK && summary)
        collect(&albums, blocks_place(&report->media, summary->name), summary,
                EARLIER_BYTES_IN_ALL / report->catalog->count);
    for (size_t place = 0; place < albums.count; place++)
        if (albums.all[place])
            publish(&report->media, place, index, albums.all[place]);
    free(albums.all);
    train_summaries_close(summaries);
    return status;
}
