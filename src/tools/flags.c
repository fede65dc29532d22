#include "tools/flags.h"

#include <getopt.h>

enum {
    OPERAND = 1,
    FIRST_LONG = 256,
    MOST_FLAGS = 100,
    LINE_WIDTH = 79
};

static const flag_t *find_nearest(const flag_t *flags, const char *name)
{
    const flag_t *nearest = flags;
    size_t least = SIZE_MAX;
    for (const flag_t *flag = flags; flag->name; flag++) {
        bool begins_it = strlen(name) > 1 && text_starts_with(flag->name, name);
        size_t distance = MIN(text_distance(name, flag->name), begins_it ? 1 : SIZE_MAX);
        nearest = distance < least ? flag : nearest;
        least = MIN(least, distance);
    }
    return nearest;
}

/* `found` is what getopt_long made of `word`. */
static train_status_t take_flag(flag_parser_t *parser, const char *word, int found)
{
    bool is_long = word[1] == '-', lacks_value = found == ':';
    path_t spelling =
        path_format("%.*s", !is_long && is_digit(word[2]) ? 2 : (int)strcspn(word, "="), word);
    const flag_t *flag = parser->flags;
    /* Only whole names count: an abbreviation would change its meaning when a flag is added. */
    while (flag->name
           && (is_long ? !text_equals(spelling.text + 2, flag->name)
                       : word[1] != flag->letter || spelling.text[2]))
        flag++;
    if (!flag->name) {
        parser->refuse(parser, spelling.text,
                       find_nearest(parser->flags, spelling.text + strspn(spelling.text, "-")));
        return TRAIN_ERR_SETTING;
    }
    if (lacks_value)
        return FAIL(TRAIN_ERR_SETTING, "%s needs a value: %s", spelling.text, flag->value_name);
    return parser->take(parser, (int)(flag - parser->flags), spelling.text,
                        optarg && !is_long && word[2] == '=' ? optarg + 1 : optarg);
}

train_status_t flags_parse(flag_parser_t *parser, char **argv)
{
    struct option options[MOST_FLAGS] = {{0}};
    char letters[3 * MOST_FLAGS] = {parser->stops_at_operand ? '+' : '-', ':'};
    for (int i = 0; parser->flags[i].name; i++) {
        const flag_t *flag = &parser->flags[i];
        options[i] =
            (struct option){flag->name, flag->value_name ? required_argument : optional_argument,
                            NULL, FIRST_LONG + i};
        if (flag->letter)
            sprintf(strchr(letters, '\0'), "%c%s", flag->letter, flag->value_name ? ":" : "::");
    }
    int count = 0;
    while (argv[count])
        count++;
    for (optind = 1; !parser->is_done;) {
        if (text_equals(argv[optind], parser->alias[0]))
            argv[optind] = (char *)parser->alias[1];
        const char *word = argv[optind];
        int found = getopt_long(count, argv, letters, options, NULL);
        parser->rest = argv + optind;
        if (found == -1 || !word)
            break;
        TRY(found == OPERAND ? parser->take(parser, -1, word, word)
                             : take_flag(parser, word, found));
    }
    return TRAIN_OK;
}

void flag_print_help(const flag_t *flag, int column)
{
    int at = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");
    at += printf("--%s%s%s", flag->name, flag->value_name ? " " : "",
                 flag->value_name ? flag->value_name : "");
    for (const char *text = flag->help; *text; text += strspn(text, " ")) {
        int length = (int)strcspn(text, " ");
        if (at + 1 + length > LINE_WIDTH)
            at = printf("\n") - 1;
        at += printf("%*s%.*s", at < column ? column - at : 1, "", length, text);
        text += length;
    }
    putchar('\n');
}
