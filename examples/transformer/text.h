/* A text as tokens, one for each character. The alphabet is the same for every text, so a model
 * that has learnt one text can go on to another. */
#ifndef TEXT_H
#define TEXT_H

#include <stdint.h>

enum {
    NEWLINE = 0,
    ALPHABET = 96 /* the newline, and ASCII from ' ' to '~' */
};

typedef struct text {
    uint8_t *tokens;
    int64_t length;
} text_t;

/* Returns what went wrong, or NULL. The caller frees `tokens` either way. A byte that is not in the
 * alphabet becomes a space. */
const char *text_load(text_t *text, const char *path);

char text_character(uint8_t token);

#endif
