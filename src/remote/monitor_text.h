/* A monitor's answer in other forms. */
#pragma once

#include "base/base.h"

/* For a person. It may hold control characters. */
void monitor_describe(const json_t *answer, bool with_timestamp, buffer_t *out);

/* Prometheus's text format. */
void monitor_to_prometheus(const json_t *answer, buffer_t *out);
