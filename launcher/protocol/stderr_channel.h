/* How wrappers talk to the supervisor: through their stderr, which the starter carries to it from
 * any host, with no port and no shared disk. Every frame is a line of text of one fixed size that
 * divides the starter's read size, so ranks' frames never cut into each other. */
#pragma once

#include "base/base.h"

typedef enum channel {
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_REPORTS, /* lines of JSON; see report.h */
} channel_t;

void stderr_channel_send(int descriptor, int rank, channel_t channel, const char *data,
                         size_t size);

typedef struct stderr_channel_handler {
    void (*on_data)(void *data, int rank, channel_t channel, const char *bytes, size_t size);
    void (*on_other_text)(void *data, const char *text, size_t size); /* the starter's own */
    void *data;
} stderr_channel_handler_t;

/* Handles the whole lines in `received`, and leaves the rest there. */
void stderr_channel_receive(buffer_t *received, const stderr_channel_handler_t *handler);
