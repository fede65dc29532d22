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

/* A status with its text, to keep for later or to carry to another thread or rank. */
typedef struct saved_error {
    train_status_t status;
    char text[ERROR_TEXT_SIZE];
} saved_error_t;

saved_error_t error_save(train_status_t status);
/* Makes it this thread's latest failure, if it is one, and returns its status. */
train_status_t error_restore(const saved_error_t *saved);

/* For the way out of a public call: prints the first failure of each kind. */
train_status_t error_report(train_status_t status);

/* One line for the message handler, or else on stderr in one write. Control characters are made
 * visible. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* What starts each such line. Set it before other threads speak. */
void say_as(const char *format, ...) PRINTF_LIKE(1);
