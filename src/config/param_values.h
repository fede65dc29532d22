/* Between what was given for a parameter and the type that the program asks for. */
#pragma once

#include "base/base.h"

typedef enum param_type {
    PARAM_DOUBLE,
    PARAM_INT,
    PARAM_BOOL,
    PARAM_STRING,
} param_type_t;

typedef union param_value {
    double number;
    int64_t integer;
    bool flag;
    const char *text; /* borrowed from what was given */
} param_value_t;

/* `value` points to a double, an int64_t, a bool or a const char *. A null leaves it alone. With
 * `is_typed`, as from a file, a string is not read as another type. False if it does not fit. */
bool param_convert(const json_t *given, bool is_typed, param_type_t type, void *value);
json_t *param_to_json(param_type_t type, const void *value);
param_type_t param_type_of(const json_t *model);

/* What --set's text stands for as a list: JSON, or else items with commas between them, in brackets
 * or not. It may also be a JSON object. NULL if memory ran out. */
json_t *param_list_from_text(const char *text);

/* Sets the error text, for a value of that type or a list of them. */
train_status_t param_refuse(const char *name, param_type_t type, bool is_list, json_t *given);

/* What a text of --set most likely stands for. NULL if memory ran out. */
json_t *param_likeliest_value(const char *text);
