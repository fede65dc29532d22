#include "formats/csv.h"

void csv_append_text(buffer_t *out, const char *text)
{
    /* Spreadsheets may trim spaces before they look, and some locales split cells at ";". */
    char first = text[strspn(text, " ")];
    bool quoted = strpbrk(text, ",;\"\t\r\n") != NULL;
    if (quoted)
        buffer_append_char(out, '"');
    if (first && strchr("=+-@'\t\r", first))
        buffer_append_char(out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            buffer_append_char(out, '"');
        buffer_append_char(out, *text);
    }
    if (quoted)
        buffer_append_char(out, '"');
}
