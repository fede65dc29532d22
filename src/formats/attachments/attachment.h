/* Histograms, texts and images: what a step may have besides scalars. Each is a run of bytes that
 * can be merged with another of its kind. */
#pragma once

#include "base/base.h"

enum {
    IMAGE_MAX_BYTES = 16 << 20, /* before it is compressed */
    TEXT_MAX_BYTES = 64 << 10,
    MERGED_TEXT_MAX_BYTES = 1 << 20
};

typedef enum attachment_kind {
    ATTACHMENT_HISTOGRAM,
    ATTACHMENT_TEXT,
    ATTACHMENT_IMAGE,
} attachment_kind_t;

typedef struct attachment {
    uint32_t id; /* of its name */
    attachment_kind_t kind;
    buffer_t bytes;
} attachment_t;

/* Those of one step. Start it zeroed. */
typedef struct attachments {
    attachment_t *all;
    size_t count, capacity;
} attachments_t;

/* Merges it with one of the same name and kind, if there is one. False if it had to be dropped. */
bool attachments_add(attachments_t *attachments, uint32_t id, attachment_kind_t kind,
                     const char *bytes, size_t size);
void attachments_clear(attachments_t *attachments);
void attachments_free(attachments_t *attachments);

/* As members of a line of summaries.json, each after a comma; and back from such a line. */
void attachment_format(buffer_t *out, const attachment_t *attachment);
bool attachments_add_parsed(attachments_t *attachments, uint32_t id, const json_t *line);
