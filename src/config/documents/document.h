/* The files that people write: parameters, config files and sweeps, in JSON or YAML. */
#pragma once

#include "base/base.h"

/* YAML if the name ends so, and otherwise JSON. Either way *object is strict JSON: a number that is
 * not finite has become "Infinity", "-Infinity" or "NaN". What is left out adds a line to `notes`.
 */
train_status_t document_load(const char *path, json_t **object, buffer_t *notes);

/* A YAML value such as ${a.b}, which is worked out later if at all, is wrapped in an object so that
 * nothing takes it for text. Gives that text, or NULL for any other value. */
#define UNEVALUATED_KEY "$unevaluated"

static inline const char *document_unevaluated(const json_t *value)
{
    return json_get_text(value, UNEVALUATED_KEY, NULL);
}

/* The first such text anywhere in a value, or NULL. */
const char *document_find_unevaluated(json_t *value);
/* A copy with each as plain text, for a record. NULL if memory ran out. */
json_t *document_as_written(json_t *value);

/* As a literal of Python's, which is how the tools that share these files write a value. */
void buffer_append_python(buffer_t *out, json_t *value);

/* The parsers. `origin` names the text in an error. */

/* With comments, trailing commas, and Python's Infinity and NaN. */
train_status_t loose_json_parse(const char *text, size_t size, const char *origin, json_t **object);
train_status_t yaml_parse(const char *text, size_t size, const char *origin, json_t **object);

/* What YAML 1.2's core schema makes of a scalar with no quotes. */
train_status_t yaml_resolve_plain(const char *text, json_t **value);
