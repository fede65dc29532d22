/* Texts. Merged ones have a NUL between them, and are shown as paragraphs. */
#include "formats/attachments/kind.h"

static size_t text_length(const char *text, size_t size)
{
    return size ? strnlen(text, size) : 0;
}

static bool has_text(const buffer_t *texts, const char *text, size_t size)
{
    for (size_t at = 0, length; at < texts->size; at += length + 1)
        if ((length = text_length(texts->data + at, texts->size - at)) == size
            && !memcmp(texts->data + at, text, size))
            return true;
    return false;
}

/* Every rank may well log the same text, and once is enough. */
static bool merge(buffer_t *texts, const char *more, size_t size)
{
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = text_length(more + at, size - at);
        if (has_text(texts, more + at, length))
            continue;
        if (texts->size + length > MERGED_TEXT_MAX_BYTES || !buffer_room(texts, length + 1))
            return false;
        buffer_append(texts, "", texts->size ? 1 : 0);
        buffer_append(texts, more + at, length);
    }
    return true;
}

static bool parse(buffer_t *texts, const json_t *member)
{
    buffer_append_text(texts, json_is_string(member) ? json_string_value(member) : "");
    return json_is_string(member) && !texts->failed;
}

buffer_t text_paragraphs(const buffer_t *texts)
{
    buffer_t out = {0};
    for (size_t at = 0, length; at < texts->size; at += length + 1) {
        length = text_length(texts->data + at, texts->size - at);
        buffer_append_text(&out, at ? "\n\n" : "");
        secrets_append_hidden(&out, texts->data + at, length, TEXT_IS_PROSE);
    }
    return out;
}

static void format(buffer_t *out, const buffer_t *texts)
{
    buffer_auto_t text = text_paragraphs(texts);
    buffer_append_json_string(out, text.data, text.size);
    out->failed |= text.failed;
}

static void add_to_event(event_t *event, const char *name, const buffer_t *texts)
{
    buffer_t text = text_paragraphs(texts);
    event_add_text(event, name, &text);
}

const attachment_class_t text_class = {"text", merge, parse, format, add_to_event};
