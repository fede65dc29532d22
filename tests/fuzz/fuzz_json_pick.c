/* The quick reader of JSON, which must never accept what jansson refuses, nor read it otherwise. */
#include "formats/json_pick.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const json_pick_t some[] = {{.key = "id"}, {"metrics", .column = "last"}, {0}};
    buffer_auto_t padded = {0};
    buffer_append(&padded, data, size);
    buffer_append(&padded, (char[JSON_PICK_PADDING]){0}, JSON_PICK_PADDING);
    REQUIRE(!padded.failed);
    const char *text = padded.data;
    buffer_auto_t column = {0};
    json_auto_t *expected = NULL, *whole = json_pick(text, size, NULL, NULL),
                *part = json_pick(text, size, some, &column);
    json_read(text, size, 0, NULL, &expected);
    bool may_give_up = json_depth(expected) > 64 || size > 1023 || strlen(text) < size;
    REQUIRE(!whole || json_equal(whole, expected));
    REQUIRE(expected ? (whole && part) || may_give_up : !part);
    json_t *id = json_object_get(expected, "id");
    REQUIRE(!part || !id || json_equal(json_object_get(part, "id"), id));
    return 0;
}
