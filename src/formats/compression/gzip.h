/* Compresses a stream as gzip. */
#pragma once

#include "base/base.h"

typedef struct gzip gzip_t;

train_status_t gzip_create(gzip_t **gzip);
/* Appends to `out` what is ready. `is_last` ends the stream. */
train_status_t gzip_add(gzip_t *gzip, const buffer_t *data, bool is_last, buffer_t *out);
void gzip_destroy(gzip_t *gzip);
