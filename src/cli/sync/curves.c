#include "cli/sync/curves.h"

#include "cli/sync/keys.h"
#include "formats/crc32c.h"
#include "store/file_names.h"
#include "store/rows/line_reader.h"
#include "tools/memory.h"

/* What one line says of one name. */
typedef struct piece {
    int64_t step, timestamp_ms;
    uint64_t offset;
    row_value_t value;
} piece_t;

typedef struct curve {
    char *key;
    bool repeats_steps;
    piece_t *strays; /* the pieces that come after one of a higher step */
    size_t stray_count, stray_capacity, strays_taken;

    bool has_begun, is_open; /* an open point has not been given yet, and may still change */
    piece_t newest;
} curve_t;

struct curves {
    char *directory;
    names_t *names;
    curve_t *all; /* by the name's id */
    size_t count, capacity;
    json_t *ids_by_key;
    uint64_t damaged;

    uint64_t next, end; /* offsets */
    size_t last_line_size;
    uint32_t last_line_crc;
    row_t row, merged;
};

typedef struct reading {
    curves_t *curves;
    const trial_record_t *record;
    train_status_t (*take_piece)(struct reading *reading, curve_t *curve, const piece_t *piece);
    take_point_f take;
    void *data;
} reading_t;

static void add_new_curves(curves_t *curves, uint32_t highest_id)
{
    ARRAY_NEED(curves->all, curves->capacity, (size_t)highest_id + 1);
    for (; curves->count <= highest_id; curves->count++) {
        char *key = key_for_name(names_get(curves->names, (uint32_t)curves->count)->text);
        curves->all[curves->count].key = key;
        json_object_set_new(curves->ids_by_key, key, or_die(json_integer((int)curves->count)));
    }
}

/* TRAIN_ERR_FORMAT if it is damaged. */
static train_status_t parse_line(curves_t *curves, const trial_record_t *record, line_t line)
{
    row_head_t head;
    TRY(row_parse_head(&head, line.text, line.size));
    TRY(row_parse(&curves->row, line.text, line.size, curves->names,
                  record ? record_world_size_at(record, head.at_step) : 1));
    for (size_t i = 0; i < curves->row.count; i++)
        add_new_curves(curves, curves->row.values[i].name->id);
    return TRAIN_OK;
}

static train_status_t take_line(reading_t *reading, line_t line)
{
    curves_t *curves = reading->curves;
    const row_t *row = &curves->row;
    curves->next = line.offset + line.size + 1;
    curves->last_line_size = line.size;
    curves->last_line_crc = crc32c(0, line.text, line.size);
    train_status_t status = parse_line(curves, reading->record, line);
    if (status == TRAIN_ERR_FORMAT) {
        curves->damaged += !reading->take;
        return TRAIN_OK;
    }
    for (size_t i = 0; status == TRAIN_OK && i < row->count; i++) {
        piece_t piece = {row->head.step, row->head.timestamp_ms, line.offset, row->values[i]};
        status = reading->take_piece(reading, &curves->all[piece.value.name->id], &piece);
    }
    return status;
}

/* The file is opened anew each time: a resume may replace it, and NFS shows growth on opening. */
static train_status_t read_lines(reading_t *reading)
{
    curves_t *curves = reading->curves;
    if (curves->next >= curves->end)
        return TRAIN_OK;
    file_t file = {0};
    TRY(file_open(&file, path_join(curves->directory, RESULTS_FILE).text, O_RDONLY));
    line_reader_t lines = {.file = &file, .next = curves->next, .end = curves->end};
    line_t line;
    train_status_t status;
    while ((status = line_reader_next(&lines, &line)) == TRAIN_OK && line.text
           && (status = take_line(reading, line)) == TRAIN_OK) {
    }
    line_reader_free(&lines);
    TRY(file_close(&file, status));
    return curves_check_place(curves);
}

static train_status_t survey_piece(reading_t *reading, curve_t *curve, const piece_t *piece)
{
    (void)reading;
    if (curve->has_begun && piece->step < curve->newest.step) {
        ARRAY_NEED(curve->strays, curve->stray_capacity, curve->stray_count + 1);
        curve->strays[curve->stray_count++] = *piece;
    } else {
        curve->newest.step = piece->step;
        curve->has_begun = true;
    }
    return TRAIN_OK;
}

static int compare_pieces(const void *left, const void *right)
{
    const piece_t *a = left, *b = right;
    return (a->step != b->step ? a->step < b->step : a->offset < b->offset) ? -1 : 1;
}

static train_status_t survey(curves_t *curves, const trial_record_t *record)
{
    TRY(curves_extend(curves));
    TRY(read_lines(&(reading_t){curves, record, .take_piece = survey_piece}));
    for (size_t i = 0; i < curves->count; i++)
        ARRAY_SORT(curves->all[i].strays, curves->all[i].stray_count, compare_pieces);
    curves_restart(curves);
    return TRAIN_OK;
}

train_status_t curves_open(const char *directory, const trial_record_t *record, curves_t **out)
{
    curves_t *curves = or_die(memory_zeroed(1, sizeof *curves));
    *curves = (curves_t){.directory = or_die(string_copy(directory)),
                         .names = or_die(names_create()),
                         .ids_by_key = or_die(json_object())};
    train_status_t status = survey(curves, record);
    if (status == TRAIN_OK)
        *out = curves;
    else
        curves_close(curves);
    return status;
}

void curves_close(curves_t *curves)
{
    if (!curves)
        return;
    for (size_t i = 0; i < curves->count; i++) {
        free(curves->all[i].key);
        free(curves->all[i].strays);
    }
    free(curves->all);
    free(curves->directory);
    names_destroy(curves->names);
    json_decref(curves->ids_by_key);
    row_free(&curves->row);
    row_free(&curves->merged);
    free(curves);
}

static train_status_t give(const reading_t *reading, const curve_t *curve, const piece_t *piece)
{
    curve_point_t point = {piece->value.name->id, curve->key, piece->step, piece->timestamp_ms,
                           piece->value.value};
    return reading->take(&point, reading->data);
}

static void merge(curves_t *curves, piece_t *into, piece_t more)
{
    curves->merged.count = 0;
    row_value_t *value = or_die(row_add(&curves->merged, into->value.name));
    *value = into->value;
    row_merge(&curves->merged, &(row_t){.values = &more.value, .count = 1}, INT_MAX);
    into->value = *value;
}

static void merge_strays(curves_t *curves, curve_t *curve, piece_t *into)
{
    while (curve->strays_taken < curve->stray_count
           && curve->strays[curve->strays_taken].step == into->step)
        merge(curves, into, curve->strays[curve->strays_taken++]);
}

static train_status_t close_point(const reading_t *reading, curve_t *curve)
{
    if (!curve->is_open)
        return TRAIN_OK;
    curve->is_open = false;
    while (curve->strays_taken < curve->stray_count
           && curve->strays[curve->strays_taken].step < curve->newest.step) {
        piece_t earlier = curve->strays[curve->strays_taken++];
        merge_strays(reading->curves, curve, &earlier);
        TRY(give(reading, curve, &earlier));
    }
    merge_strays(reading->curves, curve, &curve->newest);
    return give(reading, curve, &curve->newest);
}

static train_status_t gather_piece(reading_t *reading, curve_t *curve, const piece_t *piece)
{
    if (!curve->has_begun || piece->step > curve->newest.step) {
        TRY(close_point(reading, curve));
        curve->newest = *piece;
        curve->has_begun = curve->is_open = true;
    } else if (piece->step == curve->newest.step) {
        curve->repeats_steps = true;
        merge(reading->curves, &curve->newest, *piece);
    }
    return TRAIN_OK;
}

train_status_t curves_read(curves_t *curves, const trial_record_t *record, bool is_last,
                           take_point_f take, void *data)
{
    reading_t reading = {curves, record, gather_piece, take, data};
    TRY(read_lines(&reading));
    for (size_t i = 0; i < curves->count; i++)
        if (is_last || !curves->all[i].repeats_steps)
            TRY(close_point(&reading, &curves->all[i]));
    return TRAIN_OK;
}

void curves_restart(curves_t *curves)
{
    curves->next = 0;
    for (size_t i = 0; i < curves->count; i++) {
        curves->all[i].has_begun = curves->all[i].is_open = false;
        curves->all[i].strays_taken = 0;
    }
}

train_status_t curves_extend(curves_t *curves)
{
    path_t path = path_join(curves->directory, RESULTS_FILE);
    file_t file = {0};
    if (!curves->end && !path_exists(path.text))
        return TRAIN_OK;
    TRY(file_open(&file, path.text, O_RDONLY));
    return file_close(&file, file_size(&file, &curves->end));
}

train_status_t curves_check_place(const curves_t *curves)
{
    if (!curves->next)
        return TRAIN_OK;
    size_t size = curves->last_line_size, got;
    AUTO_FREE char *line = or_die(memory_zeroed(size + 1, 1));
    file_t file = {0};
    TRY(file_open(&file, path_join(curves->directory, RESULTS_FILE).text, O_RDONLY));
    TRY(file_close(&file, file_read_at(&file, curves->next - size - 1, line, size, &got)));
    if (got != size || crc32c(0, line, size) != curves->last_line_crc)
        return FAIL(TRAIN_ERR_STATE, RESULTS_FILE " keeps changing while it is being read");
    return TRAIN_OK;
}

train_status_t curves_add_superseded(curves_t *curves)
{
    path_t path = path_join(curves->directory, SUPERSEDED_FILE);
    file_t file = {0};
    if (!path_exists(path.text))
        return TRAIN_OK;
    TRY(file_open(&file, path.text, O_RDONLY));
    line_reader_t lines = {.file = &file, .end = UINT64_MAX};
    line_t line;
    train_status_t status;
    /* The lines of summaries.json that lie among these fail to parse. */
    while ((status = line_reader_next(&lines, &line)) == TRAIN_OK && line.text)
        parse_line(curves, NULL, line);
    line_reader_free(&lines);
    return file_close(&file, status);
}

bool curves_find(const curves_t *curves, const char *key, uint32_t *curve)
{
    int64_t id = json_get_int(curves->ids_by_key, key, -1);
    *curve = (uint32_t)id;
    return id >= 0;
}

json_t *curves_renamed(const curves_t *curves)
{
    json_t *renamed = or_die(json_object());
    for (uint32_t id = 0; id < curves->count; id++) {
        const char *name = names_get(curves->names, id)->text;
        if (!text_equals(name, curves->all[id].key))
            json_object_set_new(renamed, curves->all[id].key, json_text(name));
    }
    return renamed;
}

uint64_t curves_damaged(const curves_t *curves)
{
    return curves->damaged;
}
