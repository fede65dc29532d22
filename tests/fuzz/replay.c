/* Runs a harness on the files that it is given, for a build without libFuzzer. */
#include "base/files/file.h"
#include "support.h"

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        buffer_t input = {0};
        REQUIRE(!file_load(argv[i], SIZE_MAX, &input));
        LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
        buffer_free(&input);
    }
    return 0;
}
