/* Shuffles that are computed one place at a time, and never stored. */
#pragma once

#include <stdint.h>

/* Which of `count` things a shuffle puts at `place`, for 0 <= place < count. Resumed programs rely
 * on these values, so they may never change. */
int64_t shuffle_at(uint64_t seed, int64_t epoch, int64_t count, int64_t place);
