#include "cli/commands/rerun/code.h"
#include "platform/programs.h"

#include "platform/process.h"
#include "store/record/program_sum.h"

#include <elf.h>
#include <sys/mman.h>

/* Of a file, from the least telling to the most. */
typedef enum build_match {
    BUILD_UNRELATED,
    BUILD_OTHER, /* it uses libtrain, but has another id */
    BUILD_SAME,
} build_match_t;

/* An id is a hash, so a program that holds its bytes at all is the one that it stands for. */
static build_match_t match_file(const char *path, const buffer_t *id)
{
    struct stat facts;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return BUILD_UNRELATED;
    size_t size =
        fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode) ? (size_t)facts.st_size : 0;
    char *bytes =
        size > SELFMAG ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
    close(descriptor);
    if (bytes == MAP_FAILED)
        return BUILD_UNRELATED;
    build_match_t match = memcmp(bytes, ELFMAG, SELFMAG) != 0                   ? BUILD_UNRELATED
                          : memmem(bytes, size, id->data, id->size)             ? BUILD_SAME
                          : memmem(bytes, size, "libtrain", strlen("libtrain")) ? BUILD_OTHER
                                                                                : BUILD_UNRELATED;
    munmap(bytes, size);
    return match;
}

/* The id is that of rank 0's executable, which may follow a word such as `env` or `numactl`. */
static void compare_build(const attempt_record_t *attempt)
{
    buffer_auto_t id = {0};
    for (const char *at = attempt->build_id; at && hex_value(at[0]) >= 0 && hex_value(at[1]) >= 0;
         at += 2)
        buffer_append_char(&id, (char)(hex_value(at[0]) << 4 | hex_value(at[1])));
    if (!id.size)
        return;
    const char *other = NULL;
    for (size_t i = 0; i < attempt->command.count; i++) {
        build_match_t match = match_file(program_on_path(attempt->command.all[i]).text, &id);
        if (match == BUILD_SAME)
            return;
        other = !other && match == BUILD_OTHER ? attempt->command.all[i] : other;
    }
    if (other)
        say("%s is another build than the trial ran, whose build id was %.12s", other,
            attempt->build_id);
    else
        say("the trial ran build id %.12s, which no program in the command has; trainctl show will "
            "give the new trial's",
            attempt->build_id);
}

void rerun_say_how_code_differs(const train_trial_t *trial, const attempt_record_t *attempt)
{
    const char *then = attempt->git_commit ? attempt->git_commit : trial->record.git_commit;
    path_t now = git_commit();
    compare_build(attempt);
    program_sum_t sum = program_sum_of(attempt->command.all, ".");
    if (attempt->program_crc32c && *sum.text && !text_equals(attempt->program_crc32c, sum.text))
        say("the program or its script has changed since the trial ran");
    if (then && *now.text && !text_equals(then, now.text))
        say("the git commit has changed from %.12s to %.12s", then, now.text);
    if (attempt->git_diff)
        say("the trial ran with uncommitted changes, which are in %s/%s", trial->info.directory,
            attempt->git_diff);
}
