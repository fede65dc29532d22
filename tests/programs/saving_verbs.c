/* Checkpoints and stopping. */
#include "script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void save_for(script_t *script, int64_t next_step, double seconds, bool vote)
{
    const char *directory;
    char path[4200];
    if ((script->status = train_checkpoint_begin(script->ctx, next_step, &directory)) != TRAIN_OK)
        return;
    snprintf(path, sizeof path, "%s/shards", directory);
    mkdir(path, 0777);
    snprintf(path, sizeof path, "%s/shards/rank_%d", directory, script->rank);
    FILE *file = fopen(path, "w");
    bool written = file && fprintf(file, "next step %lld\n", (long long)next_step) > 0;
    written = file && fclose(file) == 0 && written;
    script_sleep(seconds);
    script->status = train_checkpoint_commit(script->ctx, vote && written);
}

/* save [VOTE [NEXT_STEP]] */
VERB(save)
{
    save_for(script,
             words[0] && words[1] ? (int64_t)script_number(script, words[1]) : script->step + 1, 0,
             !words[0] || script_number(script, words[0]) != 0);
}

VERB(save_every)
{
    if ((script->step + 1) % (int64_t)script_number(script, words[0]) == 0)
        save_for(script, script->step + 1, 0, true);
}

VERB(load)
{
    int64_t next_step;
    char path[4200], line[64] = "nothing\n";
    const char *directory = train_get_checkpoint(script->ctx, &next_step);
    snprintf(path, sizeof path, "%s/shards/rank_0", directory ? directory : "");
    FILE *file = directory ? fopen(path, "r") : NULL;
    if (file && (!fgets(line, sizeof line, file) || fclose(file) != 0))
        exit(1);
    printf("start %lld, loaded %s", (long long)next_step, line);
}

static void leave(script_t *script)
{
    printf("rank %d stops after step %lld, for reason %d\n", script->rank, (long long)script->step,
           train_get_stop_reason(script->ctx));
    script->leaving = true;
}

/* poll SECONDS: if told to stop, take that long to save. */
VERB(poll)
{
    if (train_should_stop(script->ctx)) {
        save_for(script, script->step + 1, script_number(script, words[0]), true);
        leave(script);
    }
}

VERB(save_if_due)
{
    if (!train_should_checkpoint(script->ctx))
        return;
    save_for(script, script->step + 1, words[0] && words[1] ? script_number(script, words[1]) : 0,
             !words[0] || script_number(script, words[0]) != 0);
}

VERB(leave_if_told)
{
    if (train_should_stop(script->ctx))
        leave(script);
}

const verb_t saving_verbs[] = {
    {"save", save, false},
    {"save_every", save_every, false},
    {"load", load, false},
    {"poll", poll, false},
    {"save_if_due", save_if_due, false},
    {"leave_if_told", leave_if_told, false},
    {0},
};
