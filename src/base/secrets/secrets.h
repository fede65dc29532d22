/* The one redactor, for all that is stored or sent. It hides what rules.h takes for a secret, and
 * any secret that this process has met before, wherever that turns up again. Thread-safe. */
#pragma once

#include "base/json.h"
#include "base/strings.h"

#include <stdatomic.h>

#define SECRET_MARK "[redacted-secret]"

typedef enum text_kind {
    TEXT_IS_VALUE, /* a parameter or an argument. What is found in one is remembered */
    TEXT_IS_CODE,  /* where a bare word after a name is only another name */
    TEXT_IS_PROSE, /* anything else, such as an error */
} text_kind_t;

/* These only remember. The first reads the environment, so no other thread may be changing that. */
void secrets_note_variables(void);
void secrets_note_json(const json_t *value);
void secrets_note_command(char *const *command);
/* A value that goes into others. If it is a secret, even a plain word is then hidden in any of
 * them. */
void secrets_note_copied(const char *name, const char *value);

/* What one process has remembered, in memory that another can read. Start it zeroed. */
typedef struct shared_secrets {
    atomic_size_t used;
    char text[256 << 10]; /* each with its terminator, as far as they fit */
} shared_secrets_t;

/* Copies there all that this process remembers, now and from now on. */
void secrets_share(shared_secrets_t *shared);
/* It trusts nothing there, which a dying program may have written over. */
void secrets_note_shared(const shared_secrets_t *shared);

void secrets_append_hidden(buffer_t *out, const char *text, size_t size, text_kind_t kind);
/* In place, with a star for each byte but a newline. False if there was none. */
bool secrets_star_out(char *text, size_t size, text_kind_t kind);

/* In place, in an object or an array, whose items may be the words of a command. False if memory
 * ran out, and it must then not be stored. */
bool secrets_hide_inside(json_t *value, text_kind_t kind);
/* A copy of a value of that kind. NULL if memory ran out. */
json_t *secrets_hidden_copy(const json_t *value);
train_status_t secrets_hidden_command(char *const *command, strings_t *hidden);

/* Is it the mark, or does it have that anywhere inside? */
bool secrets_were_hidden_in(const json_t *value);
