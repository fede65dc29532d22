/* Every setting, once. Flags, variables, config keys, options, --help, the man page and shell
 * completion all come from this table. */
#pragma once

#include "base/base.h"

typedef enum setting_type {
    TYPE_TEXT,
    TYPE_FILE,
    TYPE_FILES, /* repeats, though a variable gives only one */
    TYPE_DIRECTORY,
    TYPE_SWITCH,
    TYPE_COUNT,       /* a whole number, `least` or more */
    TYPE_DURATION,    /* kept in seconds */
    TYPE_INTERVAL,    /* an interval_t: seconds, "1000steps" or "auto" */
    TYPE_SIZE,        /* kept in bytes */
    TYPE_CHOICE,      /* one of the words in `value_name`, which "|" divides */
    TYPE_OBJECT,      /* JSON */
    TYPE_ASSIGNMENTS, /* KEY=VALUE; repeats. Kept as an object */
    TYPE_LIST,        /* repeats */
    TYPE_PATTERNS,    /* the same, though a variable gives only one */
    TYPE_GUARDS,      /* a list of what guard_rule_parse takes */
    TYPE_RANKING,     /* NAME, NAME:min or NAME:max */
    TYPE_RANKS,       /* all, none, or a list such as 0,4-7 */
    TYPE_STEPS,       /* FIRST:LAST, or one step */
    TYPE_ADDRESS,     /* [HOST:]PORT */
    TYPE_COMMAND,     /* for the shell */
    TYPE_URL,         /* of HTTP. It may hold a password, so it is never printed */
} setting_type_t;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered for the table's reader */
typedef struct setting {
    field_t
        field; /* in settings_t. The key max_restarts gives --max-restarts and TRAIN_MAX_RESTARTS */
    setting_type_t type;
    const char *value_name;
    const char *group;
    const char *help;
    char letter;        /* of a short flag */
    bool launcher_only; /* the library ignores it */
    bool flag_only;     /* it has no variable and no config key */
    bool is_unrecorded; /* among an attempt's settings. What a file holds is, in its place */
    bool may_be_auto;
    int least, most;      /* the second is 0 for no limit of its own */
    size_t option_offset; /* in train_options_t; 0 for none */
} setting_t;

/* It ends with a NULL key in its field. */
extern const setting_t setting_table[];

typedef struct setting_name {
    char text[48];
} setting_name_t;

setting_name_t setting_flag(const setting_t *setting);
setting_name_t setting_variable(const setting_t *setting);
const setting_t *setting_find(const char *key);
