/* The memory of GPUs, reached through a driver that the program has loaded. For any thread. */
#pragma once

#include "platform/gpu/driver.h"

/* Sets *device to NULL if it is the host's memory. */
train_status_t device_find(const void *pointer, device_t **device);
/* Has any memory been found on one? If not, the rest cost nothing. */
bool devices_are_in_use(void);

/* As a train_tensor_t's `copy`, whose `user` is the device. */
int device_copy(void *to, const void *from, size_t bytes, bool to_host, void *device);
/* The same to the host, but it has arrived only after devices_wait. */
int device_begin_copy(void *to, const void *from, size_t bytes, const device_t *device);
train_status_t devices_wait(void);

/* From now on copies follow the work in this stream, and not all on the device. */
void devices_set_stream(void *stream);
/* On the program's thread: later copies come after the work that it has given so far. */
train_status_t devices_follow_program(void);

/* A copy into pinned memory is several times as fast. It does nothing for memory that has been
 * offered before, or if the driver refuses. Unpin it before it is unmapped. */
void devices_pin(char *memory, size_t bytes);
void devices_unpin(const char *memory);
