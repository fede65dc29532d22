#include "formats/attachments/attachment.h"

#include "formats/attachments/kind.h"

static const attachment_class_t *const classes[] = {[ATTACHMENT_HISTOGRAM] = &histogram_class,
                                                    [ATTACHMENT_TEXT] = &text_class,
                                                    [ATTACHMENT_IMAGE] = &image_class};

const attachment_class_t *attachment_class(attachment_kind_t kind)
{
    return classes[kind];
}

bool attachments_add(attachments_t *attachments, uint32_t id, attachment_kind_t kind,
                     const char *bytes, size_t size)
{
    for (size_t i = 0; i < attachments->count; i++)
        if (attachments->all[i].id == id && attachments->all[i].kind == kind)
            return classes[kind]->merge(&attachments->all[i].bytes, bytes, size);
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
    buffer_printf(out, ",\"%s\":", classes[attachment->kind]->key);
    classes[attachment->kind]->format(out, &attachment->bytes);
}

bool attachments_add_parsed(attachments_t *attachments, uint32_t id, const json_t *line)
{
    bool added = false;
    for (attachment_kind_t kind = 0; kind < COUNT_OF(classes) && !added; kind++) {
        buffer_auto_t bytes = {0};
        added = classes[kind]->parse(&bytes, json_object_get(line, classes[kind]->key))
                && attachments_add(attachments, id, kind, bytes.data, bytes.size);
    }
    return added;
}
