/* One line of result.json. Whatever parses must be written as strict JSON that parses the same. */
#include "base/json.h"
#include "formats/row.h"
#include "support.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    names_t *names = names_create();
    row_t row = {0}, again = {0};
    buffer_t line = {0};
    row_parse_head(&row.head, (const char *)data, size);
    if (row_parse(&row, (const char *)data, size, names, 2) == TRAIN_OK) {
        json_t *parsed;
        row_format(&line, &row, 2);
        REQUIRE(!json_read(line.data, line.size, JSON_DECODE_INT_AS_REAL, NULL, &parsed));
        REQUIRE(!row_parse(&again, line.data, line.size - 1, names, 2));
        REQUIRE(again.count == row.count && again.head.step == row.head.step);
        for (size_t i = 0; i < row.count; i++)
            REQUIRE(again.values[i].value == row.values[i].value || isnan(row.values[i].value));
        REQUIRE(!row_merge(&row, &again, 2));
        json_decref(parsed);
    }
    buffer_free(&line);
    row_free(&row);
    row_free(&again);
    names_destroy(names);
    return 0;
}
