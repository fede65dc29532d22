/* The command line of both tools, on top of getopt_long. */
#pragma once

#include "base/base.h"

typedef struct flag {
    const char *name;       /* without its dashes */
    const char *value_name; /* NULL for a switch */
    const char *help;
    char letter; /* of its short form, if it has one */
} flag_t;

typedef struct flag_parser {
    const flag_t *flags; /* it ends with a NULL name */
    bool stops_at_operand;
    const char *alias[2]; /* a word, and the flag that it stands for */
    /* `index` is the flag's, or -1 for an operand. `value` is NULL for a switch that has none. */
    train_status_t (*take)(struct flag_parser *parser, int index, const char *spelling,
                           const char *value);
    /* Sets the error text for a flag that does not exist. */
    void (*refuse)(struct flag_parser *parser, const char *spelling, const flag_t *nearest);
    void *data;

    bool is_done; /* `take` may set it, to read no further */
    char **rest;  /* the words that have not been read */
} flag_parser_t;

/* Reads the words after argv[0]. */
train_status_t flags_parse(flag_parser_t *parser, char **argv);
/* For --help: the flag, then its text, wrapped, from `column` on. */
void flag_print_help(const flag_t *flag, int column);
