#include "config/values.h"

#include <strings.h>

#define MAX_DURATION_S 1e9
#define MAX_SIZE_BYTES 1e18
#define MAX_STEPS 1e15

static const char *read_unit(const char *at, double *factor)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"min", 60}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_starts_with(at, units[i].name)) {
            *factor = units[i].seconds;
            return at + strlen(units[i].name);
        }
    }
    return NULL;
}

/* As Slurm's H:M:S, D-H, D-H:M and D-H:M:S. "1:30" could be an hour and a half, or a minute and a
 * half. */
static bool clock_time_parse(const char *text, double *seconds)
{
    static const double units[] = {86400, 3600, 60, 1};
    const char *end = text + strlen(text);
    bool has_days = strchr(text, '-');
    *seconds = 0;
    for (size_t field = !has_days; field < COUNT_OF(units); field++) {
        int64_t number;
        if (!is_digit(*text) || !(text = number_parse_int(text, end, &number)))
            return false;
        *seconds += (double)number * units[field];
        if (text == end)
            return has_days || field + 1 == COUNT_OF(units);
        if (*text++ != (field ? ':' : '-'))
            return false;
    }
    return false;
}

bool duration_parse(const char *text, double *seconds)
{
    if (!text_to_number(text, seconds) && !clock_time_parse(text, seconds)) {
        const char *at = text, *end = text + strlen(text);
        *seconds = 0;
        do {
            double number, factor;
            if (!(at = number_parse(at, end, &number)) || !(at = read_unit(at, &factor))
                || number < 0)
                return false;
            *seconds += number * factor;
        } while (at < end);
    }
    return *seconds >= 0 && *seconds <= MAX_DURATION_S;
}

bool step_count_parse(const char *text, int64_t *steps)
{
    double number;
    const char *unit = number_parse(text, text + strlen(text), &number);
    if (!unit || !(number >= 1 && number <= MAX_STEPS) || number != floor(number))
        return false;
    unit += *unit == ' ';
    *steps = (int64_t)number;
    return strcasecmp(unit, "steps") == 0 || strcasecmp(unit, "step") == 0;
}

/* A sign that no number follows is part of the name, as in "en->de/loss". */
bool guard_rule_parse(const char *text, guard_rule_t *rule)
{
    const char *end = text + strlen(text), *sign = end;
    while (sign > text && *sign != '>' && *sign != '<')
        sign--;
    *rule = (guard_rule_t){.metric = path_format("%s", text)};
    if (*sign != '>' && *sign != '<')
        return *text;
    const char *at = sign + 1 + (sign[1] == '=');
    at += strspn(at, " ");
    if (*at && !is_digit(*at) && !strchr("+-.", *at))
        return true;
    if (!(at = number_parse(at, end, &rule->bound)))
        return false;
    rule->sign = *sign;
    rule->is_inclusive = sign[1] == '=';
    rule->is_multiple = *at == 'x' || *at == 'X';
    while (sign > text && sign[-1] == ' ')
        sign--;
    rule->metric = path_format("%.*s", (int)(sign - text), text);
    return sign > text && at + rule->is_multiple == end && isfinite(rule->bound)
           && (!rule->is_multiple || rule->bound > 0);
}

/* As in Slurm's --mem, every unit is a power of 1024. */
static bool size_parse(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    double number;
    const char *unit = number_parse(text, text + strlen(text), &number);
    if (!unit)
        return false;
    unit += *unit == ' ';
    const char *prefix = *unit ? strchr(prefixes, *unit | ('a' - 'A')) : NULL;
    if (prefix) {
        number = ldexp(number, 10 * (int)(prefix - prefixes + 1));
        unit += strncasecmp(unit + 1, "i", 1) == 0 ? 2 : 1;
    }
    if (!(number >= 0 && number <= MAX_SIZE_BYTES) || (*unit && strcasecmp(unit, "b") != 0))
        return false;
    *bytes = (int64_t)number;
    return prefix || (double)*bytes == number;
}

bool switch_parse(const char *text, bool *on)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *on = i % 2;
            return true;
        }
    }
    return false;
}

bool rank_list_has(const char *list, int rank, bool *has)
{
    *has = text_equals(list, "all");
    if (*has || text_equals(list, "none"))
        return true;
    const char *end = list + strlen(list);
    do {
        int64_t first = 0;
        list = is_digit(*list) ? number_parse_int(list, end, &first) : NULL;
        int64_t last = first;
        if (list && *list == '-')
            list = number_parse_int(list + 1, end, &last);
        if (!list || last < first)
            return false;
        *has = *has || (rank >= first && rank <= last);
    } while (*list++ == ',');
    return list == end + 1;
}

bool step_range_parse(const char *text, int64_t *first, int64_t *last)
{
    const char *rest = is_digit(*text) ? number_parse_int(text, text + strlen(text), first) : NULL;
    if (rest && !*rest)
        *last = *first;
    return rest && (!*rest || (*rest == ':' && text_to_int(rest + 1, last))) && *last >= *first
           && *last < INT64_MAX;
}

bool address_parse(const char *text, address_t *address)
{
    const char *colon = strrchr(text, ':'), *port_text = colon ? colon + 1 : text;
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool is_bracketed = length > 2 && *text == '[' && text[length - 1] == ']';
    int64_t port;
    if (!is_digit(*port_text) || !text_to_int(port_text, &port) || port > UINT16_MAX
        || (colon && !length) || length >= sizeof address->host
        || strcspn(text, is_bracketed ? "/ " : "/ :") < length)
        return false;
    snprintf(address->host, sizeof address->host, "%.*s", (int)length - 2 * is_bracketed,
             text + is_bracketed);
    snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    return true;
}

static bool is_one_of(const char *word, const char *choices)
{
    for (size_t length; *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        if (strlen(word) == length && !memcmp(word, choices, length))
            return true;
    }
    return false;
}

ranking_t ranking_parse(const char *text)
{
    const char *colon = strrchr(text, ':');
    train_direction_t direction = text_equals(colon, ":max")   ? TRAIN_HIGHER_IS_BETTER
                                  : text_equals(colon, ":min") ? TRAIN_LOWER_IS_BETTER
                                                               : TRAIN_DIRECTION_UNKNOWN;
    return (ranking_t){
        path_format("%.*s", (int)(direction ? (size_t)(colon - text) : strlen(text)), text),
        direction};
}

static train_status_t refuse(const setting_t *setting, const char *origin, const char *given)
{
    static const char *const expected[] = {
        [TYPE_TEXT] = "a name",
        [TYPE_FILE] = "a path",
        [TYPE_FILES] = "a path",
        [TYPE_DIRECTORY] = "a directory's path",
        [TYPE_SWITCH] = "true or false",
        [TYPE_DURATION] = "a time such as 90, 90s, 5m or 2h",
        [TYPE_INTERVAL] = "a time such as 90s, 5m or 2h, or a count such as 1000steps",
        [TYPE_GUARDS] = "NAME, NAME>10, NAME<0.1 or NAME>3x",
        [TYPE_SIZE] = "a size such as 512M or 2G",
        [TYPE_OBJECT] = "a JSON object",
        [TYPE_ASSIGNMENTS] = "KEY=VALUE",
        [TYPE_LIST] = "text",
        [TYPE_PATTERNS] = "text",
        [TYPE_RANKING] = "NAME, NAME:min or NAME:max",
        [TYPE_RANKS] = "all, none, or ranks such as 0,4-7",
        [TYPE_STEPS] = "steps such as 10:20",
        [TYPE_ADDRESS] = "PORT or HOST:PORT",
        [TYPE_COMMAND] = "a shell command",
    };
    if (setting->type == TYPE_URL)
        return FAIL(TRAIN_ERR_SETTING,
                    "%s: expected an address that starts with http:// or https://", origin);
    if (setting->type == TYPE_COUNT)
        return FAIL(TRAIN_ERR_SETTING, "%s: expected a whole number from %d up, not '%s'", origin,
                    setting->least, given);
    return FAIL(TRAIN_ERR_SETTING, "%s: expected %s%s, not '%s'", origin,
                setting->type == TYPE_CHOICE ? setting->value_name : expected[setting->type],
                setting->may_be_auto ? ", auto or never" : "", given);
}

static train_status_t put(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new(object, key, value) == 0 ? TRAIN_OK : FAIL_MEMORY();
}

static json_t *collection(json_t *settings, const setting_t *setting)
{
    if (!json_object_get(settings, setting->field.key))
        put(settings, setting->field.key,
            setting->type == TYPE_ASSIGNMENTS ? json_object() : json_array());
    return json_object_get(settings, setting->field.key);
}

static train_status_t put_assignment(json_t *assignments, const char *text)
{
    const char *equals = strchr(text, '=');
    AUTO_FREE char *key = string_format("%.*s", (int)(equals - text), text);
    return key ? put(assignments, key, json_string(equals + 1)) : FAIL_MEMORY();
}

/* For the types whose text is kept as it is. */
static bool is_acceptable(const setting_t *setting, const char *text)
{
    bool unused;
    int64_t first, last;
    address_t address;
    guard_rule_t rule;
    switch (setting->type) {
    case TYPE_STEPS:
        return step_range_parse(text, &first, &last);
    case TYPE_ADDRESS:
        return address_parse(text, &address);
    case TYPE_URL:
        return strncasecmp(text, "http://", strlen("http://")) == 0
               || strncasecmp(text, "https://", strlen("https://")) == 0;
    case TYPE_CHOICE:
        return is_one_of(text, setting->value_name);
    case TYPE_RANKING:
        return *ranking_parse(text).metric.text
               && (ranking_parse(text).direction || !strchr(text, ':'));
    case TYPE_GUARDS:
        return guard_rule_parse(text, &rule);
    case TYPE_RANKS:
        return rank_list_has(text, 0, &unused);
    default:
        return *text != '\0';
    }
}

train_status_t setting_put_text(json_t *settings, const setting_t *setting, const char *text,
                                const char *origin)
{
    bool on;
    int64_t count;
    double seconds;
    json_t *object;
    if (!utf8_is_valid(text, strlen(text)))
        return FAIL(TRAIN_ERR_SETTING, "%s: '%s' is not valid UTF-8", origin,
                    setting->type == TYPE_URL ? "..." : text);
    if (setting->may_be_auto && strcasecmp(text, "auto") == 0)
        return put(settings, setting->field.key, json_string("auto"));
    if (setting->type == TYPE_INTERVAL && strcasecmp(text, "never") == 0)
        return put(settings, setting->field.key, json_real(0));
    if (setting->type == TYPE_FILE || setting->type == TYPE_FILES
        || setting->type == TYPE_DIRECTORY)
        TRY(path_refuse_url(text, origin));
    switch (setting->type) {
    case TYPE_SWITCH:
        if (switch_parse(text, &on))
            return put(settings, setting->field.key, json_boolean(on));
        break;
    case TYPE_COUNT:
        if (!text_to_int(text, &count) || count < setting->least)
            break;
        if (count > (setting->most ? setting->most : INT32_MAX))
            return FAIL(TRAIN_ERR_SETTING, "%s: %s is over the limit of %d", origin, text,
                        setting->most ? setting->most : INT32_MAX);
        return put(settings, setting->field.key, json_integer(count));
    case TYPE_INTERVAL:
    case TYPE_DURATION:
        if (setting->type == TYPE_INTERVAL && step_count_parse(text, &count))
            return put(settings, setting->field.key,
                       json_string(path_format("%" PRId64 "steps", count).text));
        if (duration_parse(text, &seconds))
            return put(settings, setting->field.key, json_real(seconds));
        break;
    case TYPE_SIZE:
        if (size_parse(text, &count))
            return put(settings, setting->field.key, json_integer(count));
        break;
    case TYPE_OBJECT:
        if (json_parse_object(text, strlen(text), origin, &object) != TRAIN_OK)
            return TRAIN_ERR_SETTING;
        return put(settings, setting->field.key, object);
    case TYPE_ASSIGNMENTS:
        if (*text != '=' && strchr(text, '='))
            return put_assignment(collection(settings, setting), text);
        break;
    case TYPE_FILES:
    case TYPE_LIST:
    case TYPE_PATTERNS:
    case TYPE_GUARDS:
        if (setting->type != TYPE_LIST && !is_acceptable(setting, text))
            break;
        return json_array_append_new(collection(settings, setting), json_string(text)) == 0
                   ? TRAIN_OK
                   : FAIL_MEMORY();
    default:
        if (is_acceptable(setting, text))
            return put(settings, setting->field.key, json_string(text));
    }
    return refuse(setting, origin, text);
}

static train_status_t put_assignment_object(json_t *assignments, json_t *object)
{
    FOR_EACH_MEMBER (object, key, value) {
        AUTO_FREE char *text = json_is_string(value) ? NULL : json_to_text(value);
        train_status_t status =
            put(assignments, key, text ? json_string(text) : json_incref(value));
        TRY(status);
    }
    return TRAIN_OK;
}

train_status_t setting_put_json(json_t *settings, const setting_t *setting, json_t *value,
                                const char *origin)
{
    setting_type_t type = setting->type;
    if (json_is_null(value))
        return TRAIN_OK;
    if (json_is_string(value))
        return setting_put_text(settings, setting, json_string_value(value), origin);
    if (json_is_object(value) && type == TYPE_ASSIGNMENTS)
        return put_assignment_object(collection(settings, setting), value);
    if (json_is_array(value)
        && (type == TYPE_LIST || type == TYPE_PATTERNS || type == TYPE_GUARDS || type == TYPE_FILES
            || type == TYPE_ASSIGNMENTS)) {
        for (size_t i = 0; i < json_array_size(value); i++)
            TRY(setting_put_json(settings, setting, json_array_get(value, i), origin));
        return TRAIN_OK;
    }
    AUTO_FREE char *text = json_to_text(value);
    if (!text)
        return FAIL_MEMORY();
    bool fits = json_is_object(value)    ? type == TYPE_OBJECT
                : json_is_boolean(value) ? type == TYPE_SWITCH
                                         : json_is_number(value);
    return fits ? setting_put_text(settings, setting, text, origin) : refuse(setting, origin, text);
}

static bool starts_assignment(const char *text)
{
    const char *at = text;
    while (is_alphanumeric(*at) || (*at && strchr("_./-", *at)))
        at++;
    return at > text && *at == '=';
}

/* A comma or space ends an assignment only if another follows, so that values may hold both. */
static size_t item_length(const setting_t *setting, const char *text, const char *separators)
{
    size_t length = strcspn(text, separators);
    while (setting->type == TYPE_ASSIGNMENTS && text[length]) {
        size_t next = length + strspn(text + length, separators);
        if (!text[next] || starts_assignment(text + next))
            break;
        length = next + strcspn(text + next, separators);
    }
    return length;
}

train_status_t setting_put_variable(json_t *settings, const setting_t *setting, const char *text,
                                    const char *origin)
{
    bool is_list = setting->type == TYPE_LIST || setting->type == TYPE_GUARDS;
    if (setting->type != TYPE_ASSIGNMENTS && !is_list)
        return setting_put_text(settings, setting, text, origin);
    const char *separators = is_list ? " \t\r\n" : ", \t\r\n";
    while (*(text += strspn(text, separators))) {
        size_t length = item_length(setting, text, separators);
        AUTO_FREE char *item = string_format("%.*s", (int)length, text);
        train_status_t status =
            item ? setting_put_text(settings, setting, item, origin) : FAIL_MEMORY();
        TRY(status);
        text += length;
    }
    return TRAIN_OK;
}
