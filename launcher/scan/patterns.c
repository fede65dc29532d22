#include "scan/patterns.h"

#include "tools/memory.h"

#include <strings.h>

#define BLANKS " \t"
#define DIGITS "0123456789"

enum {
    LONGEST_LINE_BYTES = 4096 /* the rest of one is not looked at */
};

static void add_part(pattern_t *pattern, part_t part)
{
    ARRAY_NEED(pattern->parts.all, pattern->parts.capacity, pattern->parts.count + 1);
    pattern->parts.all[pattern->parts.count++] = part;
}

static train_status_t parse_field(pattern_t *pattern, const char *text, size_t size, names_t *names)
{
    char *name = or_die(string_format("%.*s", (int)size, text));
    add_part(pattern, (part_t){!size                       ? PART_GAP
                               : text_equals(name, "step") ? PART_STEP
                                                           : PART_METRIC,
                               name});
    if (strpbrk(name, "{:'\""))
        return FAIL(TRAIN_ERR_SETTING,
                    "{%.100s} is not a metric's name. For a brace that is printed, write two",
                    name);
    return size && !text_equals(name, "step")
               ? names_intern(names, name, size, &(const name_t *){NULL})
               : TRAIN_OK;
}

static train_status_t parse(pattern_t *pattern, names_t *names)
{
    buffer_auto_t text = {0};
    size_t metrics = 0, steps = 0;
    for (const char *at = pattern->source;; at++) {
        bool is_doubled = (*at == '{' || *at == '}') && at[1] == *at;
        if (*at && (*at != '{' || is_doubled)) {
            buffer_append_char(&text, *(at += is_doubled));
            continue;
        }
        if (text.size)
            add_part(pattern, (part_t){PART_TEXT, or_die(buffer_take(&text))});
        if (!*at)
            break;
        const char *end = strchr(at, '}');
        if (!end)
            return FAIL(TRAIN_ERR_SETTING,
                        "a { is not closed. For a brace that is printed, write two");
        TRY(parse_field(pattern, at + 1, (size_t)(end - at - 1), names));
        metrics += pattern->parts.all[pattern->parts.count - 1].kind == PART_METRIC;
        steps += pattern->parts.all[pattern->parts.count - 1].kind == PART_STEP;
        at = end;
    }
    if (metrics + steps == 0 || metrics > MOST_FIELDS || steps > 1)
        return FAIL(
            TRAIN_ERR_SETTING,
            "it needs a number in braces, as in 'loss {loss}', and may have %d and one {step}",
            MOST_FIELDS);
    return TRAIN_OK;
}

train_status_t patterns_parse(const strings_t *texts, patterns_t *patterns)
{
    names_t *names = texts->count ? or_die(names_create()) : NULL;
    train_status_t status = TRAIN_OK;
    ARRAY_NEED(patterns->all, patterns->capacity, texts->count + 1);
    for (size_t i = 0; status == TRAIN_OK && i < texts->count; i++) {
        patterns->all[patterns->count++] = (pattern_t){.source = texts->all[i]};
        if ((status = parse(&patterns->all[i], names)) != TRAIN_OK)
            status = FAIL(TRAIN_ERR_SETTING, "--scan '%.200s': %.700s", texts->all[i],
                          train_last_error());
    }
    names_destroy(names);
    return status;
}

void patterns_free(patterns_t *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        for (size_t part = 0; part < patterns->all[i].parts.count; part++)
            free(patterns->all[i].parts.all[part].text);
        free(patterns->all[i].parts.all);
    }
    free(patterns->all);
    *patterns = (patterns_t){0};
}

bool patterns_give(const patterns_t *patterns, const char *metric)
{
    for (const pattern_t *each = patterns->all; each < patterns->all + patterns->count; each++)
        for (size_t i = 0; i < each->parts.count; i++)
            if (each->parts.all[i].kind == PART_METRIC
                && text_equals(each->parts.all[i].text, metric))
                return true;
    return false;
}

/* Each of these gives the end of what it has matched, or NULL. A blank stands for any run of them.
 */
static const char *match_text(const char *text, const char *at)
{
    for (; *text; text++) {
        if (*text == ' ' || *text == '\t')
            at += strspn(at, BLANKS);
        else if (*text != *at++)
            return NULL;
    }
    return at;
}

static const char *match_word(const char *at, double *value)
{
    const char *word = at + (*at == '-' || *at == '+');
    size_t length = strncasecmp(word, "infinity", 8) == 0 ? 8 : 3;
    bool is_nan = strncasecmp(word, "nan", 3) == 0;
    *value = is_nan ? NAN : *at == '-' ? -INFINITY : INFINITY;
    return (is_nan || strncasecmp(word, "inf", 3) == 0) && !is_alphanumeric(word[length])
               ? word + length
               : NULL;
}

/* As C, Python and Fortran print them. It may have commas between thousands, if `has_groups`. */
static const char *match_number(const char *at, bool has_groups, double *value)
{
    char plain[2 * NUMBER_ROOM];
    at += strspn(at, BLANKS);
    const char *digits = at + (*at == '-' || *at == '+'), *end = digits + strspn(digits, DIGITS);
    while (has_groups && end > digits && *end == ',' && strspn(end + 1, DIGITS) == 3)
        end += 4;
    if (*end == '.' && is_digit(end[1]))
        end += 1 + strspn(end + 1, DIGITS);
    if (end == digits)
        return match_word(at, value);
    const char *power =
        *end && strchr("eEdD", *end) ? end + 1 + (end[1] == '-' || end[1] == '+') : "";
    end = is_digit(*power) ? power + strspn(power, DIGITS) : end;
    if (end - digits >= (ptrdiff_t)sizeof plain - 2)
        return NULL;
    char *to = stpcpy(plain, *digits == '.' ? "0" : "");
    for (const char *from = digits; from < end; from++)
        if (*from != ',')
            *to++ = (char)(*from == 'd' || *from == 'D' ? 'e' : *from);
    if (!number_parse(plain, to, value))
        return NULL;
    *value = *at == '-' ? -*value : *value;
    return end;
}

static const char *match_parts(const part_t *part, const part_t *end, const char *at,
                               bool has_groups, match_t *match)
{
    for (double value; at && part < end; part++) {
        if (part->kind == PART_TEXT) {
            at = match_text(part->text, at);
        } else if (!(at = match_number(at, has_groups, &value))) {
            break;
        } else if (part->kind == PART_METRIC) {
            match->values[match->count++] = (struct field_value){part->text, value};
        } else {
            at = value >= 0 && value <= 0x1p53 && value == floor(value) ? at : NULL;
            match->step = at ? (int64_t)value : -1;
        }
    }
    return at;
}

static bool is_of_word(char character)
{
    return is_alphanumeric(character) || character == '_';
}

/* So "loss" is not found in "val_loss", nor a number inside another. */
static bool may_start_at(const part_t *part, const char *line, const char *at)
{
    if (at == line)
        return true;
    return part->kind == PART_TEXT ? !is_of_word(*part->text) || !is_of_word(at[-1])
                                   : !is_of_word(at[-1]) && at[-1] != '.';
}

/* For parts with no gap among them. */
static const char *find_parts(const part_t *first, const part_t *end, const char *line,
                              const char *at, match_t *match)
{
    for (size_t before = match->count; first == end || *at; at++) {
        for (int has_groups = 1; has_groups >= 0 && (first == end || may_start_at(first, line, at));
             has_groups--) {
            match->count = before;
            const char *rest = match_parts(first, end, at, has_groups, match);
            if (rest)
                return rest;
        }
    }
    return NULL;
}

bool pattern_match(const pattern_t *pattern, const char *line, match_t *match)
{
    const part_t *last = pattern->parts.all + pattern->parts.count;
    const char *at = line;
    match->step = -1;
    match->count = 0;
    for (const part_t *first = pattern->parts.all, *end; at && first < last;
         first = end + (end < last)) {
        for (end = first; end < last && end->kind != PART_GAP;)
            end++;
        at = find_parts(first, end, line, at, match);
    }
    return at;
}

static void pass_on(buffer_t *partial, line_f on_line, void *data)
{
    char *to = partial->data;
    for (size_t at = 0; at < partial->size; at++) {
        if (partial->data[at] != '\033')
            *to++ = partial->data[at];
        else if (at + 1 < partial->size && partial->data[at + 1] == '[')
            for (at += 2; at < partial->size && partial->data[at] < '@';)
                at++;
    }
    if (partial->size && on_line) {
        *to = '\0';
        on_line(data, partial->data);
    }
    buffer_clear(partial);
}

void line_cutter_take(line_cutter_t *cutter, channel_t channel, const char *bytes, size_t size,
                      line_f on_line, void *data)
{
    buffer_t *partial = &cutter->partial[channel];
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == '\n' || bytes[at] == '\r')
            pass_on(partial, on_line, data);
        else if (bytes[at] && partial->size < LONGEST_LINE_BYTES)
            buffer_append_char(partial, bytes[at]);
    }
}

void line_cutter_finish(line_cutter_t *cutter, line_f on_line, void *data)
{
    for (size_t i = 0; i < COUNT_OF(cutter->partial); i++) {
        pass_on(&cutter->partial[i], on_line, data);
        buffer_free(&cutter->partial[i]);
    }
}
