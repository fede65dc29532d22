#include "formats/attachment.h"

#include "base/memory.h"
#include "formats/histogram.h"

#define PARAGRAPH_BREAK "\n\n"

static bool has_paragraphs(const buffer_t *text, const char *paragraphs, size_t size)
{
    const char *end = text->data + text->size;
    for (const char *at = text->data; at && (size_t)(end - at) >= size;) {
        size_t after = (size_t)(end - at) - size;
        if (!memcmp(at, paragraphs, size) && (!after || (after >= 2 && !memcmp(at + size, PARAGRAPH_BREAK, 2))))
            return true;
        at = memmem(at, (size_t)(end - at), PARAGRAPH_BREAK, 2);
        at = at ? at + 2 : NULL;
    }
    return false;
}

/* Every rank may well log the same text, and once is enough. */
static bool merge_text(buffer_t *text, const char *more, size_t size)
{
    if (!size || has_paragraphs(text, more, size))
        return true;
    if (text->size + size > MERGED_TEXT_MAX_BYTES || !buffer_room(text, size + 2))
        return false;
    buffer_append_text(text, text->size ? PARAGRAPH_BREAK : "");
    buffer_append(text, more, size);
    return true;
}

bool attachments_add(attachments_t *attachments, uint32_t id, attachment_kind_t kind,
                     const char *bytes, size_t size)
{
    for (size_t i = 0; i < attachments->count; i++)
        if (attachments->all[i].id == id && attachments->all[i].kind == kind)
            return (kind == ATTACHMENT_TEXT ? merge_text : histogram_merge)(&attachments->all[i].bytes, bytes, size);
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
        buffer_append_json_string(out, attachment->bytes.data, attachment->bytes.size);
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
    bool added = histogram_parse(&histogram, json_object_get(line, "histogram"))
                 && attachments_add(attachments, id, ATTACHMENT_HISTOGRAM, histogram.data, histogram.size);
    buffer_free(&histogram);
    return added;
}
