/* Error text for the calling thread, and messages on stderr. */
#pragma once

#include <stdio.h>
#include <train/train.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

enum {
    ERROR_TEXT_SIZE = 1024
};

/* Sets this thread's error text and yields `status`. Arguments may include the old text. */
#define FAIL(status, ...) (error_format(__VA_ARGS__), (status))
#define FAIL_MEMORY() FAIL(TRAIN_ERR_MEMORY, "out of memory")

/* Returns from the caller if `call` fails. */
#define TRY(call) \
    do { \
        train_status_t tried = (call); \
        if (tried != TRAIN_OK) \
            return tried; \
    } while (0)

void error_format(const char *format, ...) PRINTF_LIKE(1);

/* For the way out of a public call: prints the first failure of each kind. */
train_status_t error_report(train_status_t status);

/* One line on stderr, in one write, with control characters made visible. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* What starts each such line. Set it before other threads speak. */
void say_as(const char *format, ...) PRINTF_LIKE(1);
