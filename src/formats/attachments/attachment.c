#include "formats/attachments/attachment.h"

#include "base/json.h"
#include "base/memory.h"
#include "formats/attachments/histogram.h"

/* Merged texts have a NUL between them. */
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
static bool merge_text(buffer_t *texts, const char *more, size_t size)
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

void attachment_append_text(buffer_t *out, const attachment_t *attachment)
{
    const buffer_t *texts = &attachment->bytes;
    for (size_t at = 0, length; at < texts->size; at += length + 1) {
        length = text_length(texts->data + at, texts->size - at);
        buffer_append_text(out, at ? "\n\n" : "");
        buffer_append(out, texts->data + at, length);
    }
}

bool attachments_add(attachments_t *attachments, uint32_t id, attachment_kind_t kind,
                     const char *bytes, size_t size)
{
    for (size_t i = 0; i < attachments->count; i++)
        if (attachments->all[i].id == id && attachments->all[i].kind == kind)
            return (kind == ATTACHMENT_TEXT ? merge_text : histogram_merge)(
                &attachments->all[i].bytes, bytes, size);
    attachment_t added = {id, kind, {0}};
    if (!ARRAY_RESERVE(attachments->all, attachments->capacity, attachments->count + 1)
        || !buffer_room(&added.bytes, size))
        return false;
    buffer_append(&added.bytes, bytes, size);
    attachments->all[attachments->count++] = added;
    return true;
}

void attachments_clear(attachments_t *attachments)
{
    while (attachments->count)
        buffer_free(&attachments->all[--attachments->count].bytes);
}

void attachments_free(attachments_t *attachments)
{
    attachments_clear(attachments);
    free(attachments->all);
    *attachments = (attachments_t){0};
}

void attachment_format(buffer_t *out, const attachment_t *attachment)
{
    if (attachment->kind == ATTACHMENT_TEXT) {
        buffer_append_text(out, ",\"text\":");
        buffer_t text = {0};
        attachment_append_text(&text, attachment);
        buffer_append_json_string(out, text.data, text.size);
        out->failed |= text.failed;
        buffer_free(&text);
    } else {
        buffer_append_text(out, ",\"histogram\":");
        histogram_format(out, &attachment->bytes);
    }
}

bool attachments_add_parsed(attachments_t *attachments, uint32_t id, const json_t *line)
{
    const char *text = json_get_text(line, "text", NULL);
    if (text)
        return attachments_add(attachments, id, ATTACHMENT_TEXT, text, strlen(text));
    buffer_t histogram = {0};
    bool added =
        histogram_parse(&histogram, json_object_get(line, "histogram"))
        && attachments_add(attachments, id, ATTACHMENT_HISTOGRAM, histogram.data, histogram.size);
    buffer_free(&histogram);
    return added;
}
