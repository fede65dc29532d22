#include "formats/events.h"

#include "formats/attachments/histogram.h"
#include "formats/compression/png.h"
#include "formats/crc32c.h"
#include "formats/protobuf.h"

/* Field numbers, by message. */
enum {
    EVENT_TIME = 1,
    EVENT_STEP = 2,
    EVENT_VERSION = 3,
    EVENT_SUMMARY = 5,
    EVENT_SESSION = 7
};
enum {
    SESSION_STATUS = 1,
    SUMMARY_VALUE = 1
};
enum {
    VALUE_TAG = 1,
    VALUE_SIMPLE = 2,
    VALUE_IMAGE = 4,
    VALUE_HISTOGRAM = 5,
    VALUE_TENSOR = 8,
    VALUE_METADATA = 9
};
enum {
    HISTOGRAM_MIN = 1,
    HISTOGRAM_LIMITS = 6,
    HISTOGRAM_COUNTS = 7
};
enum {
    IMAGE_HEIGHT = 1,
    IMAGE_WIDTH = 2,
    IMAGE_CHANNELS = 3,
    IMAGE_FILE = 4
};
enum {
    METADATA_PLUGIN = 1,
    METADATA_DESCRIPTION = 3,
    METADATA_CLASS = 4,
    PLUGIN_NAME = 1,
    PLUGIN_CONTENT = 2
};
enum {
    TENSOR_TYPE = 1,
    TENSOR_STRING = 8,
    MAP_KEY = 1,
    MAP_VALUE = 2
};
enum {
    HPARAMS_START = 3,
    HPARAMS_END = 4,
    START_PARAMS = 1,
    START_TIME = 5
};
enum {
    END_STATUS = 1,
    END_TIME = 2,
    PARAM_NUMBER = 2,
    PARAM_STRING = 3,
    PARAM_BOOL = 4
};
enum {
    LAYOUT_CATEGORY = 2,
    CATEGORY_TITLE = 1,
    CATEGORY_CHART = 2
};
enum {
    CHART_TITLE = 1,
    CHART_MARGIN = 3,
    MARGIN_SERIES = 1
};

/* Values of enum fields. */
enum {
    STATUS_START = 1,
    STATUS_SUCCESS = 1,
    CLASS_SCALAR = 1,
    CLASS_TENSOR = 2,
    TYPE_STRING = 7
};

enum {

    SCALAR_ROOM = 32
};

static char *put_checksum(char *out, const char *data, size_t size)
{
    uint32_t crc = crc32c(0, data, size);
    return put_little_endian(out, (crc >> 15 | crc << 17) + 0xa282ead8U, 4);
}

static size_t record_begin(buffer_t *out, double time)
{
    size_t record = out->size;
    buffer_append(out, (char[EVENTS_RECORD_HEAD_BYTES]){0}, EVENTS_RECORD_HEAD_BYTES);
    proto_double(out, EVENT_TIME, time);
    return record;
}

static void record_end(buffer_t *out, size_t record)
{
    char *end = buffer_room(out, 4);
    if (!end || out->failed)
        return;
    char *head = out->data + record;
    size_t size = out->size - record - EVENTS_RECORD_HEAD_BYTES;
    put_checksum(put_little_endian(head, size, 8), head, 8);
    put_checksum(end, head + EVENTS_RECORD_HEAD_BYTES, size);
    out->size += 4;
}

void events_append_version(buffer_t *out, double time)
{
    size_t record = record_begin(out, time);
    proto_text(out, EVENT_VERSION, "brain.Event:2");
    record_end(out, record);
}

void events_append_start(buffer_t *out, double time, int64_t step)
{
    size_t record = record_begin(out, time);
    proto_int(out, EVENT_STEP, step);
    size_t session = proto_begin(out, EVENT_SESSION);
    proto_int(out, SESSION_STATUS, STATUS_START);
    proto_end(out, session);
    record_end(out, record);
}

event_t event_begin(buffer_t *out, double time, int64_t step)
{
    event_t event = {.out = out, .record = record_begin(out, time)};
    proto_int(out, EVENT_STEP, step);
    event.summary = proto_begin(out, EVENT_SUMMARY);
    return event;
}

void event_end(event_t *event)
{
    if (event->out->size == event->summary) {
        event->out->size = event->record;
        return;
    }
    proto_end(event->out, event->summary);
    record_end(event->out, event->record);
}

static size_t tag_length(size_t name_length, series_t series)
{
    return name_length + (series == SERIES_VALUE ? 0 : strlen(EVENTS_BAND_PREFIX "/min"));
}

static char *put_tag(char *out, unsigned field, const char *name, size_t length, series_t series)
{
    out = proto_put_varint(proto_put_key(out, field, PROTO_BYTES), tag_length(length, series));
    if (series == SERIES_VALUE)
        return mempcpy(out, name, length);
    out = mempcpy(mempcpy(out, EVENTS_BAND_PREFIX, strlen(EVENTS_BAND_PREFIX)), name, length);
    return mempcpy(out, series == SERIES_MIN ? "/min" : "/max", 4);
}

void event_add_scalar(event_t *event, const char *name, size_t length, series_t series,
                      double value)
{
    char *room = buffer_room(event->out, length + SCALAR_ROOM);
    if (!room)
        return;
    /* The fast loader shows no points for a double. */
    float narrowed = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrowed, sizeof bits);
    size_t tag = tag_length(length, series);
    size_t size = (tag < 0x80 ? 2 : 3) + tag + 1 + sizeof bits;

    char *end = proto_put_varint(proto_put_key(room, SUMMARY_VALUE, PROTO_BYTES), size);
    end = put_tag(end, VALUE_TAG, name, length, series);
    end = put_little_endian(proto_put_key(end, VALUE_SIMPLE, PROTO_FIXED32), bits, sizeof bits);
    event->out->size += (size_t)(end - room);
}

/* Adds a value for a plugin, with `content` in its metadata or as its tensor, and frees that. */
static void add_plugin_value(event_t *event, const char *tag, const char *plugin, buffer_t *content,
                             bool as_tensor)
{
    buffer_t *out = event->out;
    size_t value = proto_begin(out, SUMMARY_VALUE);
    proto_text(out, VALUE_TAG, tag);
    size_t metadata = proto_begin(out, VALUE_METADATA);
    size_t plugin_data = proto_begin(out, METADATA_PLUGIN);
    proto_text(out, PLUGIN_NAME, plugin);
    if (!as_tensor)
        proto_bytes(out, PLUGIN_CONTENT, content->data, content->size);
    proto_end(out, plugin_data);
    proto_int(out, METADATA_CLASS, CLASS_TENSOR);
    proto_end(out, metadata);
    size_t tensor = proto_begin(out, VALUE_TENSOR);
    proto_int(out, TENSOR_TYPE, TYPE_STRING);
    proto_bytes(out, TENSOR_STRING, content->data, as_tensor ? content->size : 0);
    proto_end(out, tensor);
    proto_end(out, value);
    out->failed |= content->failed;
    buffer_free(content);
}

void event_add_described_scalar(event_t *event, const char *name, double number,
                                const char *markdown)
{
    buffer_t *out = event->out;
    size_t value = proto_begin(out, SUMMARY_VALUE);
    proto_text(out, VALUE_TAG, name);
    size_t metadata = proto_begin(out, VALUE_METADATA);
    size_t plugin_data = proto_begin(out, METADATA_PLUGIN);
    proto_text(out, PLUGIN_NAME, "scalars");
    proto_end(out, plugin_data);
    proto_text(out, METADATA_DESCRIPTION, markdown);
    proto_int(out, METADATA_CLASS, CLASS_SCALAR);
    proto_end(out, metadata);
    proto_float(out, VALUE_SIMPLE, (float)number);
    proto_end(out, value);
}

/* A bucket is known by its right edge alone, so each gap needs an empty one. */
static void append_buckets(buffer_t *out, const buffer_t *histogram, unsigned field)
{
    size_t packed = proto_begin(out, field);
    for (size_t place = 0; place < histogram_bucket_count(histogram); place++) {
        bucket_t bucket = histogram_bucket(histogram, place);
        if (place && histogram_bucket(histogram, place - 1).index + 1 < bucket.index)
            proto_packed_double(out,
                                field == HISTOGRAM_LIMITS ? bucket_lower_edge(bucket.index) : 0);
        proto_packed_double(out, field == HISTOGRAM_LIMITS ? bucket_lower_edge(bucket.index + 1)
                                                           : bucket.count);
    }
    proto_end(out, packed);
}

void event_add_histogram(event_t *event, const char *name, const buffer_t *histogram)
{
    buffer_t *out = event->out;
    histogram_totals_t totals = histogram_totals(histogram);
    double fields[] = {totals.min, totals.max, totals.count, totals.sum, totals.sum_squares};
    if (!histogram_bucket_count(histogram))
        return;
    size_t value = proto_begin(out, SUMMARY_VALUE);
    proto_text(out, VALUE_TAG, name);
    size_t message = proto_begin(out, VALUE_HISTOGRAM);
    for (unsigned i = 0; i < sizeof fields / sizeof fields[0]; i++)
        proto_double(out, HISTOGRAM_MIN + i, fields[i]);
    append_buckets(out, histogram, HISTOGRAM_LIMITS);
    append_buckets(out, histogram, HISTOGRAM_COUNTS);
    proto_end(out, message);
    proto_end(out, value);
}

void event_add_image(event_t *event, const char *name, const buffer_t *png)
{
    buffer_t *out = event->out;
    image_shape_t shape = png_shape(png);
    size_t value = proto_begin(out, SUMMARY_VALUE);
    proto_text(out, VALUE_TAG, name);
    size_t image = proto_begin(out, VALUE_IMAGE);
    proto_int(out, IMAGE_HEIGHT, shape.height);
    proto_int(out, IMAGE_WIDTH, shape.width);
    proto_int(out, IMAGE_CHANNELS, shape.channels);
    proto_bytes(out, IMAGE_FILE, png->data, png->size);
    proto_end(out, image);
    proto_end(out, value);
}

void event_add_text(event_t *event, const char *name, buffer_t *markdown)
{
    add_plugin_value(event, name, "text", markdown, true);
}

static void append_param(buffer_t *out, const json_t *param)
{
    if (json_is_number(param)) {
        proto_double(out, PARAM_NUMBER, json_number_value(param));
    } else if (json_is_boolean(param)) {
        proto_int(out, PARAM_BOOL, json_is_true(param));
    } else if (json_is_string(param)) {
        proto_text(out, PARAM_STRING, json_string_value(param));
    } else {
        size_t text = proto_begin(out, PARAM_STRING);
        buffer_append_json(out, param, false);
        proto_end(out, text);
    }
}

void event_add_params(event_t *event, const json_t *params, double start_time)
{
    buffer_t content = {0};
    size_t start = proto_begin(&content, HPARAMS_START);
    FOR_EACH_MEMBER ((json_t *)params, name, param) {
        if (json_is_null(param))
            continue;
        size_t entry = proto_begin(&content, START_PARAMS);
        proto_text(&content, MAP_KEY, name);
        size_t value = proto_begin(&content, MAP_VALUE);
        append_param(&content, param);
        proto_end(&content, value);
        proto_end(&content, entry);
    }
    proto_double(&content, START_TIME, start_time);
    proto_end(&content, start);
    add_plugin_value(event, "_hparams_/session_start_info", "hparams", &content, false);
}

void event_add_success(event_t *event, double end_time)
{
    buffer_t content = {0};
    size_t end = proto_begin(&content, HPARAMS_END);
    proto_int(&content, END_STATUS, STATUS_SUCCESS);
    proto_double(&content, END_TIME, end_time);
    proto_end(&content, end);
    add_plugin_value(event, "_hparams_/session_end_info", "hparams", &content, false);
}

static void append_band_chart(buffer_t *out, const char *name)
{
    size_t length = strlen(name);
    size_t chart = proto_begin(out, CATEGORY_CHART);
    proto_text(out, CHART_TITLE, name);
    size_t margin = proto_begin(out, CHART_MARGIN);
    size_t band = proto_begin(out, MARGIN_SERIES);
    /* Fields 1 to 3 are the tags of the value, its lower edge and its upper edge. */
    for (series_t series = SERIES_VALUE; series <= SERIES_MAX; series++) {
        char *room = buffer_room(out, length + SCALAR_ROOM);
        if (room)
            out->size += (size_t)(put_tag(room, 1 + series, name, length, series) - room);
    }
    proto_end(out, band);
    proto_end(out, margin);
    proto_end(out, chart);
}

void event_add_band_layout(event_t *event, const char *const *names, size_t count)
{
    buffer_t layout = {0};
    size_t category = proto_begin(&layout, LAYOUT_CATEGORY);
    proto_text(&layout, CATEGORY_TITLE, "Across ranks");
    for (size_t i = 0; i < count; i++)
        append_band_chart(&layout, names[i]);
    proto_end(&layout, category);
    add_plugin_value(event, "custom_scalars__config__", "custom_scalars", &layout, true);
}

static bool matches_checksum(const char *data, size_t size)
{
    char expected[4];
    put_checksum(expected, data, size);
    return memcmp(data + size, expected, sizeof expected) == 0;
}

uint64_t events_record_size(const char head[EVENTS_RECORD_HEAD_BYTES])
{
    return matches_checksum(head, 8) ? get_little_endian(head, 8) + 4 : 0;
}

static void read_value(proto_reader_t value, int64_t step, scalar_f on_scalar, void *data)
{
    proto_reader_t tag = value;
    for (proto_field_t field; proto_next(&value, &field);) {
        uint32_t bits = (uint32_t)field.integer;
        float number;
        memcpy(&number, &bits, sizeof number);
        if (field.number == VALUE_TAG)
            tag = field.bytes;
        else if (field.number == VALUE_SIMPLE)
            on_scalar(data, tag.at, (size_t)(tag.end - tag.at), step, number);
    }
}

bool events_read_scalars(const char *rest, size_t size, scalar_f on_scalar, void *data)
{
    if (size < 4 || !matches_checksum(rest, size - 4))
        return false;
    proto_reader_t event = {rest, rest + size - 4};
    int64_t step = 0;
    for (proto_field_t field, value; proto_next(&event, &field);) {
        step = field.number == EVENT_STEP ? (int64_t)field.integer : step;
        while (field.number == EVENT_SUMMARY && proto_next(&field.bytes, &value))
            read_value(value.bytes, step, on_scalar, data);
    }
    return event.at == event.end;
}
