/* Any bytes, with no terminator, as each kind of text. */
#include "base/base.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (text_kind_t kind = TEXT_IS_VALUE; kind <= TEXT_IS_PROSE; kind++) {
        buffer_auto_t hidden = {0};
        AUTO_FREE char *starred = malloc(size + !size);
        REQUIRE(starred);
        secrets_append_hidden(&hidden, (const char *)data, size, kind);
        memcpy(starred, data, size);
        if (secrets_star_out(starred, size, kind))
            REQUIRE(memmem(hidden.data, hidden.size, SECRET_MARK, strlen(SECRET_MARK)));
    }
    return 0;
}
