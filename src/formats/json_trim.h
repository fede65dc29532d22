/* Cuts unwanted members out of a JSON text, so that jansson need not build them. */
#pragma once

#include "base/base.h"

/* A list of these ends with a NULL key. It applies to an object, or to each item of an array. */
typedef struct json_wanted {
    const char *key;
    const struct json_wanted *inside; /* NULL for the whole value */
    bool is_inverse;                  /* it means every key that does not start with `key` */
    bool is_bare; /* alone in its list: its value takes the place of the object */
} json_wanted_t;

/* Appends the rest to `out`. False if a bracket, quote or separator is amiss anywhere, a key that
 * it must compare has an escape, or the nesting is extreme. It does not check words and numbers. */
bool json_trim(const char *text, const json_wanted_t *wanted, buffer_t *out);
