/* Follows one rule of --guard through a metric's values. It only decides. */
#pragma once

#include "config/values.h"

enum {
    WATCHED_VALUES = 50,      /* the good ones that the median is of */
    LEAST_WATCHED_VALUES = 10 /* before which no multiple of it is a bound */
};

/* Zero all but the rule. */
typedef struct metric_watch {
    guard_rule_t rule;
    double recent[WATCHED_VALUES]; /* oldest first */
    size_t recent_count;
} metric_watch_t;

/* Is this finite value beyond the rule's bound? If so, *limit is that. If not, it is remembered. */
bool metric_watch_exceeds(metric_watch_t *watch, double value, double *limit);

/* What it remembers, for a manifest; and back from that, which may be NULL. */
json_t *metric_watch_save(const metric_watch_t *watch);
void metric_watch_restore(metric_watch_t *watch, const json_t *saved);
