#include "store/record/attempts.h"

#include "config/param_tree.h"
#include "config/params.h"
#include "config/recorded.h"
#include "store/record/program_sum.h"

attempt_record_t *attempts_own(const trial_record_t *record, size_t count)
{
    for (size_t i = count; i-- > 0;)
        if (record->attempts.all[i].first_step >= 0 && !record->attempts.all[i].took_no_step)
            return &record->attempts.all[i];
    return count ? &record->attempts.all[count - 1] : NULL;
}

train_status_t attempts_complete(trial_record_t *record, const char *directory)
{
    attempt_record_t *own = attempts_own(record, record->attempts.count);
    json_t *stored = NULL;
    if (!own)
        return TRAIN_OK;
    if (own->first_step >= 0 && record_load_params(directory, &stored) == TRAIN_ERR_MEMORY)
        return TRAIN_ERR_MEMORY;
    TRY(stored ? json_assign(&own->params, stored) : TRAIN_OK);
    if (own->settings)
        return TRAIN_OK;
    TRY(own->params
            ? TRAIN_OK
            : json_assign(&own->params, record->given_params ? json_deep_copy(record->given_params)
                                                             : json_object()));
    TRY(string_assign(&own->working_dir, record->working_dir));
    TRY(json_assign(&own->settings,
                    recorded_settings_infer(record->given_params, stored, record->world_size)));
    return own->command.count || strings_add_all(&own->command, record->command.all)
               ? TRAIN_OK
               : FAIL_MEMORY();
}

/* As far as a record can hold it: bytes that are not UTF-8 are lost there. */
static bool is_same_command(char *const *a, char *const *b)
{
    for (; a && b && *a && *b; a++, b++) {
        json_auto_t *first = json_text(*a), *second = json_text(*b);
        if (!text_equals(*a, *b) && !json_equal(first, second))
            return false;
    }
    return !(a && *a) && !(b && *b);
}

static path_t command_text(char *const *command)
{
    buffer_auto_t text = {0};
    buffer_append_command(&text, command);
    return path_format("%.400s%s", buffer_text(&text), text.size > 400 ? "..." : "");
}

train_status_t command_check_whole(char *const *command, const char *remedy)
{
    for (char *const *word = command; *word; word++)
        if (strstr(*word, SECRET_MARK))
            return FAIL(TRAIN_ERR_SETTING,
                        "the command had a secret, which was not recorded: %s. %s, with the secret",
                        command_text(command).text, remedy);
    return TRAIN_OK;
}

static path_t value_text(const json_t *value)
{
    AUTO_FREE char *text = json_to_text(value);
    return path_format("%.200s", text ? text : "?");
}

path_t origin_name(const char *given)
{
    const char *at_sign = strrchr(given, '@');
    bool is_path =
        strchr(given, '/') || path_exists(given)
        || (at_sign && path_exists(path_format("%.*s", (int)(at_sign - given), given).text));
    return is_path ? path_absolute(given) : path_format("%s", given);
}

bool origin_is_named(const char *recorded, const char *given)
{
    return text_equals(recorded, given) || text_equals(recorded, path_absolute(given).text);
}

static void compare_origin(const char *flag, const char *recorded, const char *given,
                           comparison_t *comparison)
{
    comparison->omits_params |= recorded && !given;
    if (given && !*comparison->contradiction.text && !origin_is_named(recorded, given))
        comparison->contradiction = path_format("it was not started with this %s", flag);
}

static bool is_secret(const json_t *value)
{
    return text_equals(json_string_value(value), SECRET_MARK);
}

static void compare_params(const attempt_record_t *attempt, json_t *given, const json_t *given_then,
                           comparison_t *comparison)
{
    FOR_EACH_MEMBER (given, name, value) {
        /* Release 0.1 kept a list of objects whole. */
        const json_t *own = param_tree_find(attempt->params, name, NULL);
        if (is_secret(value) || is_secret(own))
            continue;
        comparison->adds_params |= !own;
        /* An unfinished trial may have yet to read it. */
        if (!own && attempt->status == TRIAL_FINISHED && !*comparison->contradiction.text)
            comparison->contradiction = path_format("it finished without a %s", name);
        /* A value that the program could not use is recorded as the default that it used. */
        if (own && !json_same_value(own, value)
            && !json_same_value(json_object_get(given_then, name), value)
            && !*comparison->contradiction.text)
            comparison->contradiction = path_format("its %s is %s, not %s", name,
                                                    value_text(own).text, value_text(value).text);
    }
}

static train_status_t params_of(const json_t *recorded, const json_t *like, json_t **params)
{
    AUTO(settings_clear) settings_t settings = {0};
    TRY(settings_take_recorded_params(&settings, recorded));
    return json_assign(params, params_given_like(&settings, like));
}

train_status_t attempts_compare(const trial_record_t *record, const attempt_record_t *attempt,
                                const settings_t *settings, char *const *command,
                                comparison_t *comparison)
{
    strings_auto_t words = {0};
    json_auto_t *given = params_given_like(settings, attempt->params), *given_then = NULL,
                *handed_down = NULL;
    TRY(given && secrets_hide_inside(given, TEXT_IS_VALUE) ? TRAIN_OK : FAIL_MEMORY());
    TRY(params_of(attempt->settings, attempt->params, &given_then));
    TRY(params_of(record->parent ? record->parent->settings : NULL, attempt->params, &handed_down));
    TRY(secrets_hidden_command(command, &words));

    *comparison = (comparison_t){.same_command =
                                     !command || is_same_command(attempt->command.all, words.all)};
    if (!comparison->same_command)
        comparison->contradiction =
            path_format("its command is %s", command_text(attempt->command.all).text);
    compare_params(attempt, given, given_then, comparison);
    FOR_EACH_MEMBER (given_then, name, value)
        comparison->omits_params |= !json_object_get(given, name) && !is_secret(value)
                                    && !json_same_value(json_object_get(handed_down, name), value);
    compare_origin("--from-checkpoint", record->from_checkpoint, settings->from_checkpoint,
                   comparison);
    compare_origin("--init-from", record->init_from, settings->init_from, comparison);
    if (settings->init_from && !settings->parent && !*comparison->contradiction.text
        && !settings_have_init_rules(settings, record->parent ? record->parent->rules : NULL))
        comparison->contradiction =
            path_format("it was started with another --init-only, --init-skip or --init-rename");
    return TRAIN_OK;
}

bool attempts_ran_other_program(const attempt_record_t *attempt, const char *sum)
{
    /* Up to release 0.2.0 none was recorded, but the files may still be there. */
    program_sum_t found = !attempt->program_crc32c && attempt->working_dir
                              ? program_sum_of(attempt->command.all, attempt->working_dir)
                              : (program_sum_t){""};
    const char *then = attempt->program_crc32c ? attempt->program_crc32c : found.text;
    return *then && *sum && !text_equals(then, sum);
}

bool attempts_list_changes(const attempt_record_t *before, const attempt_record_t *after,
                           strings_t *changes)
{
    bool is_whole = true;
    if (before->command.count && after->command.count
        && !is_same_command(before->command.all, after->command.all))
        is_whole = strings_add(changes, "the command has changed from `%s` to `%s`",
                               command_text(before->command.all).text,
                               command_text(after->command.all).text);
    FOR_EACH_MEMBER (after->params, name, value) {
        const json_t *old = json_object_get(before->params, name);
        if (is_secret(old) || is_secret(value))
            continue;
        if (old && !json_same_value(old, value))
            is_whole &= strings_add(changes, "the parameter \"%s\" has changed from %s to %s", name,
                                    value_text(old).text, value_text(value).text);
        else if (!old && before->params && recorded_settings_give(after->settings, name))
            is_whole &= strings_add(changes, "the parameter \"%s\" is new, at %s", name,
                                    value_text(value).text);
    }
    return is_whole;
}

static void say_if_changed(const char *what, const char *before, const char *now)
{
    if (before && now && !text_equals(before, now))
        say("%s has changed from %.12s to %.12s", what, before, now);
}

train_status_t attempts_record_build(trial_record_t *record)
{
    attempt_record_t *attempt = record_last_attempt(record);
    build_id_t id = own_build_id();
    TRY(string_assign(&attempt->build_id, *id.text ? id.text : NULL));
    for (size_t i = record->attempts.count - 1; i-- > 0;) {
        const attempt_record_t *before = &record->attempts.all[i];
        if (before->first_step < 0)
            continue;
        say_if_changed("this is another build of the program: its build id", before->build_id,
                       attempt->build_id);
        if (before->program_crc32c && attempt->program_crc32c
            && text_equals(before->build_id, attempt->build_id)
            && !text_equals(before->program_crc32c, attempt->program_crc32c)
            && is_same_command(before->command.all, attempt->command.all))
            say("the script has changed since the last attempt");
        say_if_changed("the git commit", before->git_commit, attempt->git_commit);
        break;
    }
    return TRAIN_OK;
}
