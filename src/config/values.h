/* Checks one setting's value and stores it, in its usual form, in a JSON object of settings. */
#pragma once

#include "config/table.h"

/* `origin` names the flag, variable or key in an error. A setting that repeats is added to. */
train_status_t setting_put_text(json_t *settings, const setting_t *setting, const char *text,
                                const char *origin);
train_status_t setting_put_json(json_t *settings, const setting_t *setting, json_t *value,
                                const char *origin);
/* As setting_put_text, but one variable may hold several values of a setting that repeats. */
train_status_t setting_put_variable(json_t *settings, const setting_t *setting, const char *text,
                                    const char *origin);

/* "90", "90s", "500ms", "5m", "2h", "1d", "1h30m", "1:30:00" or "1-00:00:00". */
bool duration_parse(const char *text, double *seconds);

/* "1000steps", or "1step". */
bool step_count_parse(const char *text, int64_t *steps);

/* "NAME", "NAME>10", "NAME<=0.1" or "NAME>3x". */
typedef struct guard_rule {
    path_t metric;
    char sign; /* '>' or '<' for the values that are bad; 0 for no bound */
    bool is_inclusive;
    bool is_multiple; /* of the recent median */
    double bound;
} guard_rule_t;

bool guard_rule_parse(const char *text, guard_rule_t *rule);

/* True for "yes", "off", "1" and the like, which it stores in *on. */
bool switch_parse(const char *text, bool *on);

/* "NAME", "NAME:min" or "NAME:max". Any other colon is part of the name. */
typedef struct ranking {
    path_t metric;
    train_direction_t direction;
} ranking_t;

ranking_t ranking_parse(const char *text);

/* "A:B", or "A" for that step alone. */
bool step_range_parse(const char *text, int64_t *first, int64_t *last);

/* "PORT", "HOST:PORT" or "[IPV6]:PORT". */
typedef struct address {
    char host[256], port[8];
} address_t;

bool address_parse(const char *text, address_t *address);

/* Returns false for a malformed list. */
bool rank_list_has(const char *list, int rank, bool *has);
