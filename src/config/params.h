/* A rank's parameters: those that were given, and those that the program has read. Thread-safe. */
#pragma once

#include "config/param_values.h"
#include "config/references.h"
#include "config/settings.h"

typedef struct params {
    pthread_mutex_t mutex;
    const settings_t *settings;
    resolved_t resolved;
    json_t *set_lists; /* what --set has given as a list or an object, parsed */
    /* The lists that the program has been given, which last for ever. */
    LIST_OF(struct kept_list {
        param_type_t type;
        json_t *items;
        param_value_t *values;
    })
    lists;
    json_t *read;       /* a set: here, or by a rank below this one in the tree */
    json_t *unreported; /* the values that params_take_news has not handed out */
    atomic_bool has_news;
} params_t;

/* The settings must outlive the parameters. */
train_status_t params_init(params_t *params, const settings_t *settings);

/* Counts as read the members of an object, which may be NULL. They reach the program in another
 * way. */
train_status_t params_note_used(params_t *params, json_t *used);

/* `value` points to a double, an int64_t, a bool or a const char *, as `type` says. */
train_status_t params_read(params_t *params, const char *name, param_type_t type, void *value);

/* The same for a list of any of those but bool. *values is the default's address, on entry. */
train_status_t params_read_list(params_t *params, const char *name, param_type_t type,
                                const void **values, size_t *count);

/* The parameters that were given. One that came as text has the type of its namesake in `like`, if
 * it can be read so. NULL if memory ran out. */
json_t *params_given_like(const settings_t *settings, const json_t *like);

/* An object of what was first read since the last call, or NULL. The caller frees it. */
json_t *params_take_news(params_t *params);
/* Another rank has read it. */
void params_note_read(params_t *params, const char *name);

void params_warn_of_unread(params_t *params, bool at_end);
