#include "store/record/program_sum.h"

#include "formats/crc32c.h"
#include "platform/programs.h"

enum {
    BLOCK_BYTES = 16 << 10,
    MOST_BYTES = 1 << 20, /* of a larger file, the size and the build id, which comes early, do */
    MOST_WORDS = 256      /* what comes later is the program's data */
};

typedef struct summing {
    path_t directory;
    uint32_t sum;
    int files;
    bool has_unseen_module;
} summing_t;

/* Not by its mode: some file systems call every file executable. */
static bool is_code(const char *name, const char *start)
{
    const char *suffix = strrchr(name, '.');
    return text_starts_with(start, "#!") || text_starts_with(start, "\177ELF")
           || (suffix
               && strstr(" .py .sh .bash .jl .R .r .lua .pl .rb ",
                         path_format(" %s ", suffix).text));
}

static void add_if_code(summing_t *summing, const char *name)
{
    path_t path = *name == '/' ? path_format("%s", name) : path_join(summing->directory.text, name);
    struct stat facts;
    int descriptor = stat(path.text, &facts) == 0 && S_ISREG(facts.st_mode)
                         ? open(path.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                         : -1;
    if (descriptor < 0)
        return;
    char block[BLOCK_BYTES], start[5] = "";
    if (pread(descriptor, start, sizeof start - 1, 0) >= 0 && is_code(name, start)) {
        int64_t size = facts.st_size;
        summing->sum = crc32c(summing->sum, &size, sizeof size);
        summing->files++;
        ssize_t got;
        for (size_t done = 0;
             done < MOST_BYTES && (got = read(descriptor, block, sizeof block)) > 0;
             done += (size_t)got)
            summing->sum = crc32c(summing->sum, block, (size_t)got);
    }
    close(descriptor);
}

static void add_python_module(summing_t *summing, path_t name)
{
    for (char *dot = name.text; (dot = strchr(dot, '.'));)
        *dot = '/';
    const char *others = getenv("PYTHONPATH");
    path_t folders = path_format(".:%s", others ? others : "");
    int files = summing->files;
    for (char *rest = folders.text, *folder;
         summing->files == files && (folder = strsep(&rest, ":"));) {
        add_if_code(summing, path_format("%s/%s.py", folder, name.text).text);
        add_if_code(summing, path_format("%s/%s/__main__.py", folder, name.text).text);
    }
    summing->has_unseen_module |= summing->files == files;
}

static bool names_python(char *const *command)
{
    while (*command && !strstr(*command, "python"))
        command++;
    return *command;
}

program_sum_t program_sum_of(char *const *command, const char *directory)
{
    static const char gaps[] = " \t\n;&|'\"";
    summing_t summing = {path_format("%s", directory), .files = 0};
    program_sum_t result = {""};
    if (!command || !*command)
        return result;
    bool is_module = false, is_folder = false;
    for (size_t i = 1, words = 0; command[i] && words < MOST_WORDS; i++) {
        /* After -c comes a line for a shell. */
        bool is_line = command[i - 1][0] == '-' && text_equals(strrchr(command[i - 1], 'c'), "c");
        for (const char *at = command[i]; *at && words++ < MOST_WORDS; at += strspn(at, gaps)) {
            size_t length = is_line ? strcspn(at, gaps) : strlen(at);
            path_t word = path_format("%.*s", (int)length, at);
            if (is_module)
                add_python_module(&summing, word);
            else if (is_folder)
                summing.directory =
                    *at == '/' ? word : path_join(summing.directory.text, word.text);
            else if (*at != '-')
                add_if_code(&summing, word.text);
            is_module = text_equals(word.text, "-m");
            is_folder = is_line && text_equals(word.text, "cd");
            at += length;
        }
    }
    /* Only Python could say what an installed module holds, so the place stands for the project. */
    if (!summing.files && summing.has_unseen_module && names_python(command)) {
        path_t place = path_absolute(directory);
        summing.sum = crc32c(0, place.text, strlen(place.text));
        summing.files++;
    }
    /* An interpreter is no part of the project, and may differ from host to host. */
    if (!summing.files
        || (strchr(*command, '/') && **command != '/' && !strstr(*command, "python")))
        add_if_code(&summing, program_on_path(*command).text);
    if (summing.files)
        snprintf(result.text, sizeof result.text, "%08" PRIx32, summing.sum);
    return result;
}
