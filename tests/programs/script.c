#include "script.h"

#include "napping.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_WORDS = 16,
    BAD_SCRIPT = 99
};

double script_number(const script_t *script, const char *word)
{
    int count = 1;
    for (const char *at = word; (at = strchr(at, ',')); at++)
        count++;
    for (int skip = script->rank % count; skip; skip--)
        word = strchr(word, ',') + 1;
    if (!strncmp(word, "step", 4))
        return (double)script->step * (word[4] == '*' ? strtod(word + 5, NULL) : 1);
    if (!strncmp(word, "mix", 3))
        return 1 / ((double)script->step + 3) + script->rank / 7.0;
    return strtod(word, NULL);
}

void script_sleep(double seconds)
{
    struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (nanosleep(&left, &left) != 0) {
    }
}

static void unescape(char *word)
{
    char *out = word;
    while (*word) {
        bool escaped = *word == '%';
        *out++ = (char)(escaped ? strtol((char[]){word[1], word[2], 0}, NULL, 16) : *word);
        word += escaped ? 3 : 1;
    }
    *out = '\0';
}

static const verb_t *find_verb(const char *name)
{
    const verb_t *tables[] = {setup_verbs, metric_verbs, object_verbs,   saving_verbs, mishap_verbs,
                              span_verbs,  random_verbs, parallel_verbs, state_verbs,  mpi_verbs};
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const verb_t *verb = tables[i]; name && verb->name; verb++)
            if (!strcmp(verb->name, name))
                return verb;
    fprintf(stderr, "unknown verb %s\n", name ? name : "");
    exit(BAD_SCRIPT);
}

static void need_context(script_t *script)
{
    if (!script->ctx && !(script->ctx = train_get_context())) {
        printf("no context on rank %d\n", script->rank);
        exit(1);
    }
}

/* Returns the line after its guards, or NULL if they rule it out. */
static const char *pass_guards(script_t *script, const char *line)
{
    for (;; line += strcspn(line, " ") + 1) {
        if (!strncmp(line, "first ", 6)) {
            need_context(script);
            if (script->has_restored ? script->restored_step > 0
                                     : !!train_get_checkpoint(script->ctx, NULL))
                return NULL;
        } else if (!strncmp(line, "once ", 5)) { /* in all of a test, for the word that follows */
            line += 5;
            char mark[64];
            snprintf(mark, sizeof mark, "once-%.*s-%d", (int)strcspn(line, " "), line,
                     script->rank);
            FILE *file = fopen(mark, "wx");
            if (!file || fclose(file))
                return NULL;
        } else if (*line != '@' && *line != '#') {
            return line;
        } else if (strtoll(line + 1, NULL, 10) != (*line == '@' ? script->rank : script->step)) {
            return NULL;
        }
    }
}

static void run_line(script_t *script, const char *line)
{
    char text[2048], *words[MAX_WORDS] = {0}, *rest = NULL;
    if (!(line = pass_guards(script, line)))
        return;
    snprintf(text, sizeof text, "%s", line);
    for (int i = 0; i < MAX_WORDS - 1 && (words[i] = strtok_r(i ? NULL : text, " ", &rest)); i++)
        unescape(words[i]);
    const verb_t *verb = find_verb(words[0]);
    if (!verb->before_context)
        need_context(script);
    napping_begin_wait();
    verb->run(script, words + 1);
}

/* "count" is "for" without train_step. Returns the loop's last line. */
static char **run_loop(script_t *script, char **lines)
{
    const char *head = pass_guards(script, *lines);
    char **end = lines;
    while (strcmp(*end, "end") != 0)
        end++;
    if (!head)
        return end;
    need_context(script);
    int64_t limit = (int64_t)script_number(script, strchr(head, ' ') + 1);
    if (!script->has_restored)
        train_get_checkpoint(script->ctx, &script->step);
    for (script->leaving = false; script->step < limit && !script->leaving; script->step++) {
        if (*head == 'f')
            train_step(script->ctx, script->step);
        for (char **line = lines + 1; line < end && !script->leaving; line++)
            run_line(script, *line);
    }
    return end;
}

static bool is_loop(const char *line)
{
    line += *line == '@' ? strcspn(line, " ") + 1 : 0;
    return !strncmp(line, "for ", 4) || !strncmp(line, "count ", 6);
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    script_t script = {.rank = rank ? (int)strtol(rank, NULL, 10) : 0};
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char **line = argv + 1; line < argv + argc; line++) {
        if (is_loop(*line))
            line = run_loop(&script, line);
        else
            run_line(&script, *line);
    }
    return 0;
}
