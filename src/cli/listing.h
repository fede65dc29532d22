/* Sorting trials, and the table of them that `ls` and `compare` print. */
#pragma once

#include "cli/catalog.h"

/* Numbers go before text. */
int compare_values(const json_t *a, const json_t *b);

/* keys[i] is for entry i, and is freed. Those with none, or with NaN, come last either way. */
void catalog_sort(catalog_t *catalog, json_t **keys, bool descending);

/* `point` is "last", "min" or "max", and applies to the first of `metrics`. */
void listing_print(const catalog_t *catalog, const json_t *metrics, const char *point);
json_t *listing_to_json(const catalog_t *catalog);
