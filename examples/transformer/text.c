#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static uint8_t token_of(uint8_t byte)
{
    if (byte == '\n')
        return NEWLINE;
    return byte >= ' ' && byte <= '~' ? byte - ' ' + 1 : 1;
}

char text_character(uint8_t token)
{
    return (char)(token == NEWLINE ? '\n' : token - 1 + ' ');
}

static const char *read_tokens(text_t *text, FILE *file, size_t length)
{
    if (!(text->tokens = malloc(length + 1)))
        return "out of memory";
    if (fread(text->tokens, 1, length, file) != length)
        return ferror(file) ? strerror(errno) : "it is shorter than its size says";
    for (size_t i = 0; i < length; i++)
        text->tokens[i] = token_of(text->tokens[i]);
    text->length = (int64_t)length;
    return NULL;
}

const char *text_load(text_t *text, const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0)
        return strerror(errno);
    /* Every rank reads all of it, which a pipe would not allow. */
    if (!S_ISREG(about.st_mode))
        return "it is not a regular file";
    FILE *file = fopen(path, "rb");
    if (!file)
        return strerror(errno);
    const char *problem = read_tokens(text, file, (size_t)about.st_size);
    fclose(file);
    return problem;
}
