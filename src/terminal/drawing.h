/* Small pictures made of characters, for a terminal. */
#pragma once

#include "base/base.h"

/* By the locale's variables. Without it, pictures are ASCII. */
bool terminal_has_utf8(void);

/* A character for each value, as high as its place between the least and the greatest. */
void draw_sparkline(buffer_t *out, const double *values, size_t count, bool utf8);
void draw_bar(buffer_t *out, double share, size_t width, bool utf8);

/* "42s", "3m07s", "2h05m", "3d04h". */
typedef struct duration_text {
    char text[32];
} duration_text_t;

duration_text_t duration_brief(double seconds);
