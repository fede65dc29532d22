#include "platform/process.h"

#include "formats/crc32c.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    PARENT = 4,
    USER_TICKS = 14,
    SYSTEM_TICKS = 15,
    START_TICKS = 22,
    RESIDENT_PAGES = 24
};

bool kernel_file_read(const char *path, char *text, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    size_t length = 0;
    ssize_t count = 1;
    while (count > 0 && length + 1 < size) {
        count = read(descriptor, text + length, size - 1 - length);
        length += count > 0 ? (size_t)count : 0;
    }
    close(descriptor);
    text[length] = '\0';
    return length > 0;
}

bool kernel_file_read_heads(const char *path, char *text, size_t size)
{
    enum {
        HEAD_BYTES = 64
    };
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    char block[4096];
    size_t length = 0, column = 0;
    for (ssize_t count; length + 1 < size && (count = read(descriptor, block, sizeof block)) > 0;) {
        for (ssize_t i = 0; i < count && length + 1 < size; i++) {
            column = block[i] == '\n' ? 0 : column + 1;
            if (column <= HEAD_BYTES)
                text[length++] = block[i];
        }
    }
    close(descriptor);
    text[length] = '\0';
    return length > 0;
}

bool kernel_text_number(const char *text, const char *key, uint64_t *value)
{
    const char *line = text;
    while (line && !text_starts_with(line, key))
        line = (line = strchr(line, '\n')) ? line + 1 : NULL;
    if (!line)
        return false;
    line += strlen(key) + strspn(line + strlen(key), " \t");
    int64_t number;
    if (!is_digit(*line) || !number_parse_int(line, line + strcspn(line, "\n"), &number))
        return false;
    *value = (uint64_t)number;
    return true;
}

bool process_read(pid_t pid, process_facts_t *facts)
{
    char path[32], text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    /* The name before the state may hold anything, brackets included. */
    const char *at = kernel_file_read(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < 4)
        return false;
    const char *end = at + strlen(at);
    int64_t fields[RESIDENT_PAGES + 1] = {0};
    facts->state = at[2];
    at += 2;
    for (int field = PARENT; field <= RESIDENT_PAGES && (at = strchr(at, ' ')); field++)
        number_parse_int(++at, end, &fields[field]);
    facts->parent = (pid_t)fields[PARENT];
    facts->start_ticks = (uint64_t)fields[START_TICKS];
    facts->cpu_s =
        (double)(fields[USER_TICKS] + fields[SYSTEM_TICKS]) / (double)sysconf(_SC_CLK_TCK);
    facts->resident_bytes = (uint64_t)fields[RESIDENT_PAGES] * (uint64_t)sysconf(_SC_PAGESIZE);
    return true;
}

bool process_has_dead_child(pid_t pid)
{
    char children[16 << 10];
    if (!kernel_file_read(path_format("/proc/%d/task/%d/children", pid, pid).text, children,
                          sizeof children))
        return false;
    const char *end = children + strlen(children);
    int64_t child;
    for (const char *at = children; at < end && (at = number_parse_int(at, end, &child)); at++) {
        process_facts_t facts;
        if (process_read((pid_t)child, &facts) && facts.state == 'Z')
            return true;
    }
    return false;
}

static bool mask_has(const char *status, const char *key, int signal_number)
{
    const char *line = strstr(status, key);
    return line && strtoull(line + strlen(key), NULL, 16) >> (signal_number - 1) & 1;
}

signal_action_t process_signal_action(pid_t pid, int signal_number)
{
    char status[8192];
    if (!kernel_file_read_heads(path_format("/proc/%d/status", (int)pid).text, status,
                                sizeof status))
        return SIGNAL_UNKNOWN;
    return mask_has(status, "\nSigCgt:", signal_number)   ? SIGNAL_CAUGHT
           : mask_has(status, "\nSigIgn:", signal_number) ? SIGNAL_IGNORED
                                                          : SIGNAL_DEFAULT;
}

train_status_t process_command(strings_t *command)
{
    buffer_auto_t words = {0};
    bool has_memory = file_load("/proc/self/cmdline", SIZE_MAX, &words) != TRAIN_ERR_MEMORY;
    const char *text = buffer_text(&words);
    for (size_t at = 0; has_memory && at < words.size; at += strlen(text + at) + 1)
        has_memory = strings_add(command, "%s", text + at);
    return has_memory ? TRAIN_OK : FAIL_MEMORY();
}

signal_name_t signal_name(int signal_number)
{
#define NAMED(name) [name] = #name
    static const char *const names[NSIG] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
    };
    signal_name_t name;
    if (signal_number > 0 && signal_number < NSIG && names[signal_number])
        snprintf(name.text, sizeof name.text, "%s", names[signal_number]);
    else
        snprintf(name.text, sizeof name.text, "signal %d", signal_number % 1000);
    return name;
}

int variable_as_int(const char *name)
{
    const char *text = getenv(name);
    int64_t value;
    return text && text_to_int(text, &value) && value >= 0 && value <= INT32_MAX ? (int)value : -1;
}

host_name_t host_name(void)
{
    host_name_t name = {"localhost"};
    gethostname(name.text, sizeof name.text - 1);
    return name;
}

uint32_t process_space_id(void)
{
    char boot[128] = "", space[64];
    if (!kernel_file_read("/proc/sys/kernel/random/boot_id", boot, sizeof boot))
        snprintf(boot, sizeof boot, "%s", host_name().text);
    ssize_t length = readlink("/proc/self/ns/pid", space, sizeof space);
    return crc32c(crc32c(0, boot, strlen(boot)), space, length > 0 ? (size_t)length : 0);
}
