/* Text cells of a CSV file. */
#pragma once

#include "base/base.h"

/* Quotes where needed. Text that a spreadsheet would run as a formula gets a leading apostrophe;
 * so does text that starts with one, so that a reader can always strip the first. */
void csv_append_text(buffer_t *out, const char *text);
