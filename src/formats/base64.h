/* Base64 with padding, as RFC 4648 has it. */
#pragma once

#include "base/base.h"

void base64_encode(buffer_t *out, const void *data, size_t size);
/* False if the text is anything else, or for want of memory. */
bool base64_decode(buffer_t *out, const char *text, size_t length);
