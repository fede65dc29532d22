/* trainrun's stdout and stderr, which the ranks' lines and its own messages share. Nothing here
 * waits for a reader. */
#pragma once

#include "base/base.h"

/* `owner` tells writers apart: if another has left a line unfinished, that is ended first.
 * `prefix` starts each line. Output may be held until terminal_flush. */
void terminal_write(int descriptor, int owner, const char *prefix, const char *text, size_t size);
void terminal_flush(void);

/* How many columns and rows a status may take; none unless it can be drawn without harm. */
typedef struct terminal_room {
    size_t columns, rows;
} terminal_room_t;

bool terminal_is_interactive(void);
terminal_room_t terminal_room(void);

/* Keeps these lines, which must fit that room, below all other output. "" removes them. */
void terminal_set_status(const char *lines);

/* Lines of trainrun's own, on stderr. Control characters other than newlines are made visible. */
void terminal_say(const char *format, ...) PRINTF_LIKE(1);

/* For Ctrl-Z: leaves the screen to the shell, and does suspend_with_ranks. Returns how long for. */
double terminal_suspend(bool children_too);
