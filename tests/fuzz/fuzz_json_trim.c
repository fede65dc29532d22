/* Trimming a JSON text, which must keep what is wanted just as jansson reads it. */
#include "formats/json_trim.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const json_wanted_t last[] = {{.key = "last"}, {0}};
    static const json_wanted_t own[] = {{"system/", last, .is_inverse = true}, {0}};
    static const json_wanted_t some[] = {{.key = "id"}, {"metrics", .inside = own}, {0}};
    buffer_auto_t copy = {0}, trimmed = {0};
    buffer_append(&copy, data, size);
    const char *text = buffer_text(&copy);
    json_auto_t *whole = NULL, *part = NULL;
    json_read(text, strlen(text), 0, NULL, &whole);
    if (!json_trim(text, some, &trimmed)) {
        REQUIRE(!whole || json_depth(whole) > 64 || strchr(text, '\\'));
        return 0;
    }
    json_read(trimmed.data, trimmed.size, 0, NULL, &part);
    json_t *id = json_object_get(whole, "id");
    REQUIRE(!whole || part);
    REQUIRE(!id || json_equal(json_object_get(part, "id"), id));
    return 0;
}
