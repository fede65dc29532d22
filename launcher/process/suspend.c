#include "process/suspend.h"

#include "platform/process.h"
#include "tools/memory.h"

typedef struct relative {
    pid_t pid, parent;
    bool is_reached, is_suspended;
} relative_t;

typedef struct family {
    relative_t *all;
    size_t count, capacity;
} family_t;

static void list_processes(family_t *family)
{
    strings_auto_t names = {0};
    directory_list("/proc", "", &names);
    for (size_t i = 0; i < names.count; i++) {
        pid_t pid = (pid_t)strtol(names.all[i], NULL, 10);
        process_facts_t facts;
        if (pid <= 0 || !process_read(pid, &facts))
            continue;
        ARRAY_NEED(family->all, family->capacity, family->count + 1);
        family->all[family->count++] = (relative_t){.pid = pid, .parent = facts.parent};
    }
}

static bool is_wrapper(pid_t pid)
{
    char words[PATH_MAX + sizeof WRAPPER_FLAG + 1] = "";
    return kernel_file_read(path_format("/proc/%d/cmdline", (int)pid).text, words, sizeof words - 1)
           && text_equals(words + strlen(words) + 1, WRAPPER_FLAG);
}

/* Parents first, so that no wrapper sees its program stand still. */
static void suspend_below(family_t *family, pid_t parent, bool children, bool in_rank)
{
    for (size_t i = 0; i < family->count; i++) {
        relative_t *child = &family->all[i];
        if (child->parent != parent || child->is_reached)
            continue;
        bool is_of_rank = in_rank || is_wrapper(child->pid);
        child->is_reached = true;
        child->is_suspended = (children || is_of_rank) && kill(child->pid, SIGSTOP) == 0;
        suspend_below(family, child->pid, false, is_of_rank);
    }
}

static void continue_below(family_t *family, pid_t parent)
{
    for (size_t i = 0; i < family->count; i++) {
        relative_t *child = &family->all[i];
        if (child->parent != parent || !child->is_reached)
            continue;
        child->is_reached = false;
        continue_below(family, child->pid);
        if (child->is_suspended)
            kill(child->pid, SIGCONT);
    }
}

void suspend_with_ranks(bool children_too)
{
    family_t family = {0};
    sigset_t suspension, earlier_mask;
    list_processes(&family);
    suspend_below(&family, getpid(), children_too, false);

    /* Not SIGSTOP: the kernel discards this one where there is no shell to continue us. */
    sigemptyset(&suspension);
    sigaddset(&suspension, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &suspension, &earlier_mask);
    pthread_sigmask(SIG_SETMASK, &earlier_mask, NULL);

    continue_below(&family, getpid());
    free(family.all);
}
