/* Dividing a count of things into contiguous shares. */
#pragma once

#include <stdint.h>
#include <sys/param.h>

typedef struct shard {
    int64_t offset, extent;
} shard_t;

/* For a count that is not negative, and 0 <= part < parts. The first shares are the larger. */
static inline shard_t shard_of(int64_t count, int part, int parts)
{
    int64_t least = count / parts, larger = count % parts;
    return (shard_t){least * part + MIN(part, larger), least + (part < larger)};
}
