/* A kind of attachment. To add one, fill in an attachment_class_t in a file of its own, and list it
 * in attachment.c. */
#pragma once

#include "formats/attachments/attachment.h"
#include "formats/events.h"

typedef struct attachment_class {
    const char *key; /* of its member in a line of summaries.json */
    /* Both give false if memory ran out, a limit was reached, or the JSON has another shape. */
    bool (*merge)(buffer_t *bytes, const char *more, size_t size);
    bool (*parse)(buffer_t *bytes, const json_t *member);
    void (*format)(buffer_t *out, const buffer_t *bytes);
    void (*add_to_event)(event_t *event, const char *name, const buffer_t *bytes);
} attachment_class_t;

extern const attachment_class_t histogram_class, text_class, image_class;

/* Merged texts, as one. */
buffer_t text_paragraphs(const buffer_t *texts);

const attachment_class_t *attachment_class(attachment_kind_t kind);
