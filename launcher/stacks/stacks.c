#include "stacks/stacks.h"

#include "base/libraries/private_library.h"
#include "platform/process.h"
#include "stacks/python_frames.h"
#include "stacks/waits.h"

#include <elfutils/libdwfl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    MAX_FRAMES = 48,
    MAX_THREADS_READ = 256,
    MAX_THREADS_SHOWN = 8,
    SAMPLES = 8
};

#define STOP_WITHIN_S 0.5
#define SAMPLE_EVERY_S 0.007

typedef struct reading {
    Dwfl *session;
    pid_t process;
    json_t *symbols; /* by address: looking one up in a large library takes milliseconds */
    uint64_t python; /* the address of PYTHON_THREAD_SYMBOL, until its frames have been read */
    stacks_t *stacks;
} reading_t;

typedef struct frames {
    Dwarf_Addr addresses[MAX_FRAMES];
    int count;
    int interrupted; /* the first frame that a signal broke into, or 0 */
} frames_t;

static int take_frame(Dwfl_Frame *frame, void *data)
{
    frames_t *frames = data;
    Dwarf_Addr address;
    bool is_exact;
    if (!dwfl_frame_pc(frame, &address, &is_exact))
        return DWARF_CB_ABORT;
    /* The signal's trampoline has an exact address, and so has the frame that follows it. */
    if (is_exact && (!frames->interrupted || frames->interrupted == frames->count - 1))
        frames->interrupted = frames->count;
    /* A return address lies after the call, perhaps on the next line. */
    frames->addresses[frames->count++] = address - !is_exact;
    return frames->count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* Returns the signal to hand back on release, or -1 if the thread did not stop. */
static int hold_thread(pid_t thread)
{
    process_facts_t facts;
    /* One that is stuck in the kernel would never stop. */
    if (!process_read(thread, &facts) || facts.state == 'D' || facts.state == 'Z'
        || ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
        return -1;
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    for (double deadline = clock_now() + STOP_WITHIN_S; clock_now() < deadline;
         clock_sleep(0.001)) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)thread, &info, WSTOPPED | WNOHANG | __WALL) != 0)
            return -1;
        if (info.si_pid)
            return info.si_status >> 8 ? 0 : info.si_status;
    }
    return -1;
}

static frames_t unwind(reading_t *reading, pid_t thread)
{
    frames_t frames = {0};
    stacks_t *stacks = reading->stacks;
    int pending_signal = hold_thread(thread);
    if (pending_signal >= 0) {
        dwfl_getthread_frames(reading->session, thread, take_frame, &frames);
        /* While they stand still. */
        if (reading->python)
            snprintf(stacks->python_line, sizeof stacks->python_line, "%.199s",
                     python_frames_read(reading->process, reading->python, &stacks->text).text);
        if (stacks->text.size && reading->python)
            buffer_append_text(&stacks->text, "in native code:\n");
        reading->python = 0;
        ptrace(PTRACE_DETACH, thread, NULL, (long)pending_signal);
    }
    return frames;
}

/* C++'s library has the demangler, and is there wherever C++ programs are. */
static void append_function(buffer_t *out, const char *symbol)
{
    static char *(*demangle)(const char *, char *, size_t *, int *);
    if (text_starts_with(symbol, "_Z") && !demangle)
        private_library_load("libstdc++.so.6", NULL,
                             &(library_function_t){"__cxa_demangle", &demangle}, 1);
    int status;
    AUTO_FREE char *plain =
        text_starts_with(symbol, "_Z") && demangle ? demangle(symbol, NULL, NULL, &status) : NULL;
    buffer_printf(out, "%.*s", plain ? 200 : (int)strcspn(symbol, "@"), plain ? plain : symbol);
}

static bool is_mpi_housekeeping(const char *file)
{
    return text_starts_with(file, "libevent") || text_starts_with(file, "libpmix")
           || text_starts_with(file, "libopen-pal") || text_starts_with(file, "libucs");
}

static const char *find_source(Dwfl_Module *module, Dwarf_Addr address, int *line)
{
    const char *source =
        dwfl_lineinfo(dwfl_module_getsrc(module, address), NULL, line, NULL, NULL, NULL);
    /* clang leaves out the index of addresses, which libdw looks in. */
    Dwarf_Addr bias;
    for (Dwarf_Die *unit = NULL; !source && (unit = dwfl_module_nextcu(module, unit, &bias));) {
        Dwarf_Line *place =
            dwarf_haspc(unit, address - bias) > 0 ? dwarf_getsrc_die(unit, address - bias) : NULL;
        if (place && dwarf_lineno(place, line) == 0)
            source = dwarf_linesrc(place, NULL, NULL);
    }
    return source;
}

/* "" if it has none. */
static const char *symbol_at(const reading_t *reading, Dwarf_Addr address)
{
    char key[2 * sizeof address + 1];
    snprintf(key, sizeof key, "%llx", (unsigned long long)address);
    if (!json_object_get(reading->symbols, key)) {
        Dwfl_Module *module = dwfl_addrmodule(reading->session, address);
        const char *symbol = module ? dwfl_module_addrname(module, address) : NULL;
        json_object_set_new(reading->symbols, key, json_text(symbol ? symbol : ""));
    }
    return json_get_text(reading->symbols, key, "");
}

/* The outermost wait is the one that the program has called. */
static void note_wait(const reading_t *reading, const frames_t *frames, pid_t thread)
{
    stacks_t *stacks = reading->stacks;
    for (int i = frames->count; i-- > 0 && !*stacks->wait;) {
        const char *name =
            wait_name_of(symbol_at(reading, frames->addresses[i]), thread == reading->process);
        if (name)
            snprintf(stacks->wait, sizeof stacks->wait, "%.*s", (int)strcspn(name, "@"), name);
    }
}

/* Returns false for a thread that MPI started for itself. */
static bool describe(const reading_t *reading, const frames_t *frames, int first, buffer_t *out)
{
    bool is_programs = true;
    for (int i = first; i < frames->count; i++) {
        Dwarf_Addr address = frames->addresses[i], base = 0;
        Dwfl_Module *module = dwfl_addrmodule(reading->session, address);
        const char *symbol = symbol_at(reading, address);
        const char *file = dwfl_module_info(module, NULL, &base, NULL, NULL, NULL, NULL, NULL);
        int line = 0;
        const char *source = module ? find_source(module, address, &line) : NULL;
        file = path_base_name(file ? file : "?");
        buffer_printf(out, "#%-2d ", i - first);
        append_function(out, *symbol ? symbol : "?");
        if (source)
            buffer_printf(out, " at %s:%d\n", source, line);
        else
            buffer_printf(out, " in %s+0x%llx\n", file, (unsigned long long)(address - base));

        if (!text_starts_with(file, "libc.so") && !text_starts_with(file, "libpthread"))
            is_programs = !is_mpi_housekeeping(file);
        if (text_equals(symbol, "main"))
            break;
    }
    return is_programs;
}

static bool is_library_thread(pid_t process, pid_t thread)
{
    char name[32];
    return kernel_file_read(path_format("/proc/%d/task/%d/comm", process, thread).text, name,
                            sizeof name)
           && text_starts_with(name, THREAD_NAME_PREFIX);
}

/* The first sample is shown. */
static void sample_threads(reading_t *reading, bool is_shown)
{
    stacks_t *stacks = reading->stacks;
    pid_t process = reading->process;
    frames_t frames = unwind(reading, process);
    note_wait(reading, &frames, process);
    if (is_shown)
        describe(reading, &frames, 0, &stacks->text);
    strings_auto_t threads = {0};
    buffer_auto_t text = {0};
    directory_list(path_format("/proc/%d/task", process).text, "", &threads);
    for (size_t i = 0, shown = 0; i < MIN(threads.count, MAX_THREADS_READ); i++) {
        int64_t thread;
        if (!text_to_int(threads.all[i], &thread) || thread == process
            || is_library_thread(process, (pid_t)thread))
            continue;
        frames = unwind(reading, (pid_t)thread);
        note_wait(reading, &frames, (pid_t)thread);
        buffer_clear(&text);
        /* The threads of a pool are mostly all in one place. */
        if (is_shown && shown < MAX_THREADS_SHOWN && describe(reading, &frames, 0, &text)
            && !strstr(buffer_text(&stacks->text), buffer_text(&text))) {
            buffer_printf(&stacks->text, "another thread:\n%s", buffer_text(&text));
            shown++;
        }
    }
}

static int find_python(Dwfl_Module *module, void **unused, const char *file, Dwarf_Addr start,
                       void *address)
{
    (void)unused, (void)start;
    int count = strstr(file, "/_native.") ? dwfl_module_getsymtab(module) : 0;
    for (int i = 0; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr found;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &found, NULL, NULL, NULL);
        if (text_equals(name, PYTHON_THREAD_SYMBOL))
            *(uint64_t *)address = found;
    }
    return DWARF_CB_OK;
}

static void read_all(reading_t *reading, pid_t crashed_thread)
{
    stacks_t *stacks = reading->stacks;
    dwfl_getmodules(reading->session, find_python, &reading->python, 0);
    if (crashed_thread) {
        frames_t frames = unwind(reading, crashed_thread);
        describe(reading, &frames, frames.interrupted, &stacks->text);
        return;
    }
    sample_threads(reading, true);
    for (int i = 1; i < SAMPLES && stacks->text.size && !*stacks->wait; i++) {
        clock_sleep(SAMPLE_EVERY_S);
        sample_threads(reading, false);
    }
}

void stacks_read(pid_t process, pid_t crashed_thread, stacks_t *stacks)
{
    /* Only by build id: the standard search may ask a server, and a dying job has no time for it.
     */
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = dwfl_build_id_find_debuginfo};
    *stacks = (stacks_t){0};
    json_auto_t *symbols = json_object();
    Dwfl *session = dwfl_begin(&callbacks);
    if (session && dwfl_linux_proc_report(session, process) == 0
        && dwfl_report_end(session, NULL, NULL) == 0
        && dwfl_linux_proc_attach(session, process, true) == 0)
        read_all(&(reading_t){session, process, symbols, .stacks = stacks}, crashed_thread);
    dwfl_end(session);
}
