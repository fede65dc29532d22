/* What the fuzzing harnesses share. */
#ifndef TESTS_FUZZ_SUPPORT_H
#define TESTS_FUZZ_SUPPORT_H

#include "base/files/file.h"
#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property of the parser's, beyond not crashing. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
_Noreturn void fuzz_fail(const char *what);

/* As a C string, to be freed. */
char *fuzz_text(const uint8_t *data, size_t size);

/* The process's own directory, emptied. */
const char *fuzz_directory(void);
/* The same, with a copy of the stored trial in it. */
const char *fuzz_trial(void);
void fuzz_put(const char *directory, const char *name, const void *data, size_t size);

/* Makes every call of the reader's. */
void fuzz_read_trial(const char *directory);

#endif
