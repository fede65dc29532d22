/* Rewrites the text as strict JSON, with every line where it was, and leaves the rest to jansson.
 */
#include "config/documents/document.h"

typedef struct rewriter {
    const char *at, *end;
    buffer_t strict;
    char last;    /* that was neither a space nor in a comment */
    size_t comma; /* where the last one is, if that follows a value; else 0 */
} rewriter_t;

static size_t left_of(const rewriter_t *self)
{
    return (size_t)(self->end - self->at);
}

static bool is_at(const rewriter_t *self, const char *word)
{
    return left_of(self) >= strlen(word) && memcmp(self->at, word, strlen(word)) == 0;
}

/* 0 if none starts here. One that never ends is left for jansson to point at. */
static size_t comment_length(const rewriter_t *self)
{
    size_t length = 0;
    if (is_at(self, "/*")) {
        const char *close = memmem(self->at + 2, left_of(self) - 2, "*/", 2);
        return close ? (size_t)(close + 2 - self->at) : 0;
    }
    if (is_at(self, "//") || is_at(self, "#"))
        while (length < left_of(self) && self->at[length] != '\n' && self->at[length] != '\r')
            length++;
    return length;
}

static size_t string_length(const rewriter_t *self)
{
    size_t length = 1;
    while (length < left_of(self) && self->at[length] != '"')
        length += self->at[length] == '\\' ? 2 : 1;
    return MIN(length + 1, left_of(self));
}

static size_t blank_out(rewriter_t *self, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((self->at[i] & 0xc0) != 0x80) /* columns count characters */
            buffer_append_char(&self->strict, self->at[i] == '\n' ? '\n' : ' ');
    return length;
}

static size_t copy_token(rewriter_t *self)
{
    static const char *const numbers[] = {"Infinity", "-Infinity", "NaN"};
    char first = *self->at;
    if ((first == '}' || first == ']') && self->comma && !self->strict.failed)
        self->strict.data[self->comma] = ' ';
    bool follows_value = self->last && !strchr("[{,:", self->last);
    self->comma = first == ',' && follows_value ? self->strict.size : 0;
    self->last = first;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (is_at(self, numbers[i])) {
            buffer_printf(&self->strict, "\"%s\"", numbers[i]);
            return strlen(numbers[i]);
        }
    }
    size_t length = first == '"' ? string_length(self) : 1;
    buffer_append(&self->strict, self->at, length);
    return length;
}

train_status_t loose_json_parse(const char *text, size_t size, const char *origin, json_t **object)
{
    rewriter_t self = {.at = text, .end = text + size};
    while (self.at < self.end) {
        size_t blank = *self.at && strchr(" \t\r\n", *self.at) ? 1 : comment_length(&self);
        if (!blank && is_at(&self, "/*")) {
            buffer_append_char(&self.strict, '/');
            break;
        }
        self.at += blank ? blank_out(&self, blank) : copy_token(&self);
    }
    train_status_t status =
        self.strict.failed ? FAIL_MEMORY()
                           : json_parse_object(self.strict.data, self.strict.size, origin, object);
    buffer_free(&self.strict);
    return status;
}
