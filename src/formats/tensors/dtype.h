/* The types of tensors' elements. */
#pragma once

#include "base/base.h"

#include <train/state.h>

/* 0 for a value that is no type. */
size_t dtype_size(train_dtype_t dtype);
/* As safetensors spells them. The second gives 0 for one that we lack. */
const char *dtype_name(train_dtype_t dtype);
train_dtype_t dtype_from_name(const char *name);

/* A tensor whose type we lack is handled as its bytes. */
static inline train_dtype_t dtype_or_byte(train_dtype_t dtype)
{
    return dtype ? dtype : TRAIN_U8;
}

/* Is any of the whole elements in these bytes a NaN? */
bool dtype_has_nan(train_dtype_t dtype, const void *data, size_t bytes);

/* Any float converts to another that has 16 bits or more. One that widens keeps its exact value. */
bool dtype_converts(train_dtype_t from, train_dtype_t to);
bool dtype_widens(train_dtype_t from, train_dtype_t to);
/* Between two types that differ. It rounds to the nearest and then to even, and gives how many
 * values were too large for their new type, and have become infinite. */
size_t dtype_convert(void *to, train_dtype_t to_type, const void *from, train_dtype_t from_type,
                     size_t count);
