/* One call to a ProfilerService, ours or TensorFlow's. */
#pragma once

#include "base/base.h"

/* `address` is HOST:PORT, with or without grpc://. Returns it without, or NULL for anything else.
 */
const char *grpc_plain_address(const char *address);

/* Appends the response's message to `response`. */
train_status_t grpc_call_service(const char *address, const char *method, const buffer_t *request,
                                 double timeout_s, buffer_t *response);
