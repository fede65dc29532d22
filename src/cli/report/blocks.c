#include "cli/report/blocks.h"

#include "tools/memory.h"

size_t blocks_place(blocks_t *blocks, const char *name)
{
    if (!blocks->places)
        blocks->places = or_die(json_object());
    int64_t known = json_get_int(blocks->places, name, -1);
    if (known >= 0)
        return (size_t)known;
    if (json_object_set_new_nocheck(blocks->places, name, json_integer((json_int_t)blocks->count)))
        or_die(NULL);
    ARRAY_NEED(blocks->all, blocks->capacity, blocks->count + 1);
    blocks->all[blocks->count] = (buffer_t){0};
    return blocks->count++;
}

void blocks_add(blocks_t *blocks, size_t place, size_t trial, const buffer_t *json)
{
    buffer_t *block = &blocks->all[place];
    buffer_printf(block, "%zu ", trial);
    buffer_append(block, json->data, json->size);
    buffer_append_char(block, '\n');
    block->failed |= json->failed;
    blocks->bytes += json->size;
}

void blocks_append(buffer_t *page, const blocks_t *blocks, const char *kind)
{
    for (size_t i = 0; i < blocks->count; i++) {
        buffer_printf(page, "<script id=\"%s-%zu\" type=\"text/plain\">", kind, i);
        append_in_script(page, &blocks->all[i]);
        buffer_append_text(page, "</script>\n");
    }
}

void blocks_free(blocks_t *blocks)
{
    for (size_t i = 0; i < blocks->count; i++)
        buffer_free(&blocks->all[i]);
    free(blocks->all);
    json_decref(blocks->places);
}

void append_in_script(buffer_t *page, const buffer_t *json)
{
    page->failed |= json->failed;
    for (size_t at = 0; at < json->size; at++) {
        const char *bracket = memchr(json->data + at, '<', json->size - at);
        size_t plain = bracket ? (size_t)(bracket - json->data) - at : json->size - at;
        buffer_append(page, json->data + at, plain);
        buffer_append_text(page, bracket ? "\\u003c" : "");
        at += plain;
    }
}
