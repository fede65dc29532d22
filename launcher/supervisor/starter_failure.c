#include "supervisor/starter_failure.h"

#include "watchdog/lost_host.h"

static bool is_in_name(char character)
{
    return is_alphanumeric(character) || character == '-' || character == '_';
}

static bool is_named_in(const char *text, const char *name)
{
    for (const char *at = text; (at = strstr(at, name)); at++)
        if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
            return true;
    return false;
}

static bool has_started_on(const job_t *job, const host_t *host)
{
    for (int rank = 0; rank < job->size; rank++)
        if (job->ranks[rank].host && host_names_match(job->ranks[rank].host, host->name))
            return true;
    return false;
}

static bool is_failure_to_connect(const char *line)
{
    static const char *const signs[] = {"ssh: ",        "Connection ",  "Permission denied",
                                        "No route to ", "No such file", "unable to run"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(line, signs[i]))
            return true;
    return false;
}

/* By ssh's complaint. Banners, warnings and what Open MPI then says between rules also name hosts
 * that were only slower to answer. */
static const char *unreached_host(const hosts_t *hosts, const job_t *job, const char *messages)
{
    bool is_framed = false;
    for (const char *at = messages; *at; at += *at == '\n') {
        path_t line = path_format("%.*s", (int)MIN(strcspn(at, "\n"), 1000), at);
        at += strcspn(at, "\n");
        is_framed ^= text_starts_with(line.text, "-----");
        if (is_framed || !is_failure_to_connect(line.text))
            continue;
        for (const host_t *host = hosts->all; host && host < hosts->all + hosts->count; host++)
            if (is_named_in(line.text, host->name) && !host_is_this_one(host)
                && !text_starts_with(line.text, path_format("[%s:", host->name).text)
                && !has_started_on(job, host))
                return host->name;
    }
    return NULL;
}

outcome_t outcome_of_starter_exit(const starter_t *starter, const job_t *job, int exit_status,
                                  const char *messages)
{
    const hosts_t *hosts = &starter->hosts;
    const char *unreached = job->started < job->size ? unreached_host(hosts, job, messages) : NULL;
    /* That one, or those that the complaint names, or else all that may be the trouble. */
    buffer_auto_t list = {0};
    buffer_append_text(&list, unreached ? unreached : "");
    for (int only_named = 1; only_named >= 0 && !list.size; only_named--)
        for (size_t i = 0; i < hosts->count && list.size < 200; i++)
            if (!host_is_this_one(&hosts->all[i])
                && (!only_named || is_named_in(messages, hosts->all[i].name)))
                buffer_printf(&list, "%s%s", list.size ? ", " : "", hosts->all[i].name);
    outcome_t outcome = outcome_of_starter(job, path_base_name(starter->program.text), exit_status,
                                           messages, buffer_text(&list));
    if (unreached && outcome.failure->rank < 0) {
        outcome.failure->kind = FAILURE_HOST;
        string_assign(&outcome.failure->host, unreached);
    }
    return outcome;
}

void look_for_lost_host(outcome_t *outcome, const attempt_plan_t *plan, const job_t *job,
                        const char *messages)
{
    const failure_t *failure = outcome->failure;
    if (!failure || failure->kind == FAILURE_HOST || plan->starter->on_this_host)
        return;
    path_t named = starter_lost_host(messages);
    const char *host = *named.text ? named.text : job_vanished_host(job, plan->spec->survivors_dir);
    if (host)
        outcome_blame_host(outcome, job, host,
                           *named.text ? "the starter has lost touch with it"
                                       : "all its processes are gone",
                           false);
}
