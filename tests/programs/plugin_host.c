/* Usage: plugin_host LIBRARY
 * Links neither libtrain nor MPI. It opens the library for each step, on a thread that outlives the
 * closing, and leaves the trial to be finalized at exit. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <train/train.h>

#define LOAD(library, name) \
    __typeof__(train_##name) *name; /* NOLINT(bugprone-macro-parentheses) */ \
    memcpy(&(name), &(void *){dlsym(library, "train_" #name)}, sizeof(name))

static const char *path;
static int64_t next_step;

static void *log_a_step(void *unused)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    LOAD(library, get_context);
    LOAD(library, step);
    LOAD(library, log);
    LOAD(library, span_begin);
    LOAD(library, span_end);
    span_begin(get_context(), "step");
    if (step(get_context(), next_step) || log(get_context(), "loss", (double)next_step))
        exit(1);
    span_end(get_context());
    next_step++;
    dlclose(library);
    return unused;
}

int main(int argc, char **argv)
{
    path = argv[argc - 1];
    log_a_step(NULL);
    for (pthread_t thread; next_step < 20; pthread_join(thread, NULL))
        pthread_create(&thread, NULL, log_a_step, NULL);
    return 0;
}
