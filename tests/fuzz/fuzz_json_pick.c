/* The quick reader of JSON, which must never accept what jansson refuses, nor read it otherwise. */
#include "formats/json_pick.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const json_pick_t some[] = {{.key = "id"}, {"metrics", .column = "last"}, {0}};
    AUTO_FREE char *text = calloc(size + JSON_PICK_PADDING, 1);
    REQUIRE(text);
    memcpy(text, size ? data : (const uint8_t *)"", size);
    buffer_auto_t column = {0};
    json_auto_t *expected = NULL, *whole = json_pick(text, size, NULL, NULL),
                *part = json_pick(text, size, some, &column);
    json_read(text, size, 0, NULL, &expected);
    REQUIRE(!whole == !part);
    REQUIRE(whole ? json_equal(whole, expected) : !expected || json_depth(expected) > 64);
    json_t *id = json_object_get(expected, "id");
    REQUIRE(!part || !id || json_equal(json_object_get(part, "id"), id));
    return 0;
}
