/* PNG files of 8-bit grey, RGB or RGBA pixels. */
#pragma once

#include "base/base.h"

typedef struct image_shape {
    int width, height, channels;
} image_shape_t;

train_status_t png_encode(buffer_t *out, const uint8_t *pixels, image_shape_t shape);

/* All zero unless the bytes start as those of png_encode do. */
image_shape_t png_shape(const buffer_t *png);
