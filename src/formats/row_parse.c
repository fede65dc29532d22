/* Reads lines as row_format writes them: no spaces, and the row's own keys before any metric. */
#include "formats/row.h"

/* After the first mismatch `at` is NULL, and every later read fails too. */
typedef struct cursor {
    const char *at, *end;
} cursor_t;

static inline bool accept(cursor_t *cursor, const char *literal)
{
    size_t length = strlen(literal);
    if (!cursor->at || (size_t)(cursor->end - cursor->at) < length
        || memcmp(cursor->at, literal, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static inline cursor_t *expect(cursor_t *cursor, const char *literal)
{
    if (!accept(cursor, literal))
        cursor->at = NULL;
    return cursor;
}

static int64_t read_int(cursor_t *cursor)
{
    int64_t value = 0;
    if (cursor->at)
        cursor->at = number_parse_int(cursor->at, cursor->end, &value);
    return value;
}

static int read_rank(cursor_t *cursor)
{
    int64_t rank = read_int(cursor);
    if (rank >= 0 && rank < INT32_MAX / 2)
        return (int)rank;
    cursor->at = NULL;
    return 0;
}

static double read_number(cursor_t *cursor)
{
    double value = 0;
    bool quoted = accept(cursor, "\"");
    if (cursor->at)
        cursor->at = number_parse(cursor->at, cursor->end, &value);
    if (quoted)
        expect(cursor, "\"");
    return value;
}

static int64_t read_thousandths(cursor_t *cursor)
{
    double seconds = read_number(cursor);
    if (fabs(seconds) < 1e12)
        return llround(seconds * 1000);
    cursor->at = NULL;
    return 0;
}

static size_t read_escape(cursor_t *cursor, char out[4])
{
    if (accept(cursor, "\"") || accept(cursor, "\\")) {
        out[0] = cursor->at[-1];
        return 1;
    }
    uint32_t code = 0;
    expect(cursor, "u");
    for (int i = 0; i < 4 && cursor->at; i++) {
        int digit = cursor->at < cursor->end ? hex_value(*cursor->at) : -1;
        code = code << 4 | (uint32_t)(digit & 0xf);
        cursor->at = digit < 0 ? NULL : cursor->at + 1;
    }
    return utf8_encode(out, code);
}

/* Returns the length, which is less than `size`. */
static size_t read_string(cursor_t *cursor, char *out, size_t size)
{
    size_t length = 0;
    expect(cursor, "\"");
    while (cursor->at && !accept(cursor, "\"")) {
        if (cursor->at == cursor->end || length + 5 > size)
            cursor->at = NULL;
        else if (accept(cursor, "\\"))
            length += read_escape(cursor, out + length);
        else
            out[length++] = *cursor->at++;
    }
    out[length] = '\0';
    return length;
}

static void read_head(cursor_t *cursor, row_head_t *head)
{
    head->step = read_int(expect(cursor, "{\"step\":"));
    head->timestamp_ms = read_thousandths(expect(cursor, ",\"timestamp\":"));
    head->time_total_ms = read_thousandths(expect(cursor, ",\"time_total_s\":"));
    head->iteration = read_int(expect(cursor, ",\"training_iteration\":"));
    head->at_step = accept(cursor, ",\"at_step\":") ? read_int(cursor) : head->step;
    head->late = accept(cursor, ",\"late\":true");
    head->checkpoint[0] = '\0';
    if (!accept(cursor, ",\"checkpoint_dir_name\":"))
        return;
    /* It is written again as it is, with no escapes. */
    size_t length = read_string(cursor, head->checkpoint, sizeof head->checkpoint);
    if (strspn(head->checkpoint, "abcdefghijklmnopqrstuvwxyz_0123456789") != length)
        cursor->at = NULL;
}

static train_status_t outcome(const cursor_t *cursor)
{
    return cursor->at ? TRAIN_OK : FAIL(TRAIN_ERR_FORMAT, "the line is not a row of metrics");
}

train_status_t row_parse_head(row_head_t *head, const char *line, size_t size)
{
    cursor_t cursor = {line, line + size};
    read_head(&cursor, head);
    head->is_blank = accept(&cursor, "}");
    return outcome(&cursor);
}

/* `guess` may be NULL. Lines mostly repeat the names of the one before, in the same order. */
static train_status_t read_name(cursor_t *cursor, names_t *names, const name_t *guess,
                                const name_t **name)
{
    if (guess && cursor->at && cursor->end - cursor->at >= guess->key_length
        && memcmp(cursor->at, guess->key, guess->key_length) == 0) {
        cursor->at += guess->key_length;
        *name = guess;
        return TRAIN_OK;
    }
    char text[NAME_MAX_BYTES + 5];
    size_t length = read_string(cursor, text, sizeof text);
    TRY(outcome(expect(cursor, ":")));
    train_status_t status = names_intern(names, text, length, name);
    return status == TRAIN_ERR_ARGUMENT ? TRAIN_ERR_FORMAT : status;
}

static train_reduction_t read_reduction(cursor_t *cursor)
{
    char text[24];
    read_string(cursor, text, sizeof text);
    for (train_reduction_t how = TRAIN_REDUCE_MEAN; how <= LAST_REDUCTION; how++)
        if (text_equals(text, reduction_name(how)))
            return how;
    cursor->at = NULL;
    return TRAIN_REDUCE_MEAN;
}

static void read_spread_entry(cursor_t *cursor, row_value_t *value)
{
    value->ranks = read_rank(expect(cursor, "{\"ranks\":"));
    value->weight = read_number(expect(cursor, ",\"weight\":"));
    value->min = read_number(expect(cursor, ",\"min\":"));
    value->min_rank = read_rank(expect(cursor, ",\"min_rank\":"));
    value->max = read_number(expect(cursor, ",\"max\":"));
    value->max_rank = read_rank(expect(cursor, ",\"max_rank\":"));
    value->std = read_number(expect(cursor, ",\"std\":"));
    if (accept(cursor, "}"))
        return;
    if (accept(cursor, ",\"nan_rank\":"))
        value->nan_rank = read_rank(cursor);
    if (accept(cursor, ",\"reduce\":"))
        value->reduction = read_reduction(cursor);
    if (accept(cursor, ",\"last_rank\":"))
        value->last_rank = read_rank(cursor);
    expect(cursor, "}");
}

static train_status_t read_spread(cursor_t *cursor, row_t *row, names_t *names)
{
    size_t next = 0;
    do {
        const name_t *name;
        TRY(read_name(cursor, names, next < row->count ? row->values[next].name : NULL, &name));
        row_value_t *value = row_find(row, name);
        if (!value)
            return FAIL(TRAIN_ERR_FORMAT, "\"%s\" has a spread but no value", name->text);
        read_spread_entry(cursor, value);
        next = (size_t)(value - row->values) + 1;
    } while (accept(cursor, ","));
    return outcome(expect(cursor, "}"));
}

static train_status_t read_value(cursor_t *cursor, row_t *row, names_t *names, int world_size)
{
    const name_t *name;
    const name_t *guess = row->count < row->capacity ? row->values[row->count].name : NULL;
    TRY(read_name(cursor, names, guess, &name));
    if (row_find(row, name))
        return FAIL(TRAIN_ERR_FORMAT, "\"%s\" appears twice", name->text);
    row_value_t *value = row_add(row, name);
    if (!value)
        return FAIL_MEMORY();
    const char *digits = cursor->at;
    value->value = read_number(cursor);
    if (cursor->at && *digits != '"') {
        value->digits = digits;
        value->digit_count = (size_t)(cursor->at - digits);
    }
    row_value_set_uniform(value, world_size);
    return TRAIN_OK;
}

train_status_t row_parse(row_t *row, const char *line, size_t size, names_t *names, int world_size)
{
    cursor_t cursor = {line, line + size};
    read_head(&cursor, &row->head);
    row->count = 0;
    while (accept(&cursor, ",")) {
        if (accept(&cursor, "\"spread\":{")) {
            TRY(read_spread(&cursor, row, names));
            break;
        }
        TRY(read_value(&cursor, row, names, world_size));
    }
    expect(&cursor, "}");
    accept(&cursor, "\r");
    if (cursor.at != cursor.end)
        cursor.at = NULL;
    return outcome(&cursor);
}
