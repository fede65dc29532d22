/* A tiny language, so that a test can spell out on the command line what each rank does. Every
 * argument is a line:   [@RANK] [#STEP] [first] VERB [WORD]...
 * The guards limit it to one rank, one step, or the first attempt. Words may hold %XX. A number may
 * be a list, 1,2,3, with an entry for each rank. "for N" ... "end" runs the steps up to N. */
#ifndef TESTS_SCRIPT_H
#define TESTS_SCRIPT_H

#include <train/train.h>

typedef struct script {
    train_context_t *ctx; /* made by the first verb that needs it */
    int rank;
    int64_t step;
    bool has_restored; /* so train_get_checkpoint is not asked for the first step */
    int64_t restored_step;
    bool leaving;          /* the loop */
    train_status_t status; /* of the latest call */
} script_t;

typedef struct verb {
    const char *name;
    void (*run)(script_t *script, char **words);
    bool before_context;
} verb_t;

/* Each ends with a NULL name. */
extern const verb_t setup_verbs[], metric_verbs[], object_verbs[], saving_verbs[], mishap_verbs[],
    span_verbs[], random_verbs[], parallel_verbs[], state_verbs[], mpi_verbs[];

/* Also "nan", "inf", "step", and "mix": a value that differs for every rank and step. */
double script_number(const script_t *script, const char *word);
void script_sleep(double seconds);

#define VERB(name) \
    static void name(__attribute__((unused)) script_t *script, __attribute__((unused)) char **words)

#endif
