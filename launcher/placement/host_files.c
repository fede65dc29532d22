/* Lists and files of hosts, as Open MPI, MPICH, DeepSpeed and Slurm write them. */
#include "placement/hosts.h"

#include "tools/memory.h"

#include <arpa/inet.h>
#include <strings.h>

#define BLANKS " \t"
#define WORD_ENDS " \t\r\n#/"

enum {
    MOST_NAME_BYTES = 255,
    MOST_FILE_BYTES = 16 << 20
};

typedef struct parser {
    hosts_t *hosts;
    json_t *places; /* in that, by name */
    host_t entry;   /* what is known of the one in hand. Its name is not set */
    path_t user;
} parser_t;

static void parser_close(parser_t *parser)
{
    json_decref(parser->places);
}

static bool is_ipv6(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET6, text, &address) == 1;
}

/* It ends up on an ssh command line. */
static train_status_t check_name(const char *name, const char *kind)
{
    bool is_sound = *name && strlen(name) <= MOST_NAME_BYTES;
    for (const char *at = name; *at; at++)
        is_sound &= is_alphanumeric(*at) || (at > name && strchr(".-_@", *at));
    return is_sound ? TRAIN_OK : FAIL(TRAIN_ERR_SETTING, "'%.300s' is not a %s name", name, kind);
}

static train_status_t parse_slots(const char *text, int *slots)
{
    int64_t number;
    if (!text_to_int(text, &number) || number < 1 || number > MOST_SLOTS)
        return FAIL(TRAIN_ERR_SETTING, "'%.300s' is not a number of slots", text);
    *slots = (int)number;
    return TRAIN_OK;
}

static train_status_t add_host(parser_t *parser, const char *name)
{
    hosts_t *hosts = parser->hosts;
    const host_t *entry = &parser->entry;
    TRY(is_ipv6(name) ? TRAIN_OK : check_name(name, "host"));
    if (hosts->slots > MOST_SLOTS - entry->slots || hosts->count == MOST_HOSTS)
        return FAIL(TRAIN_ERR_SETTING, "there are more than %d slots or %d hosts", MOST_SLOTS,
                    MOST_HOSTS);
    hosts->slots += entry->slots;
    char key[MOST_NAME_BYTES + 1] = "";
    for (size_t i = 0; name[i]; i++)
        key[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
    int64_t place = json_get_int(parser->places, key, -1);
    if (place >= 0) {
        host_t *host = &hosts->all[place];
        host->slots += entry->slots;
        host->most_slots = host->most_slots && entry->most_slots
                               ? MIN(host->most_slots + entry->most_slots, MOST_SLOTS)
                               : 0;
        return TRAIN_OK;
    }
    json_object_set_new(parser->places, key, json_integer((json_int_t)hosts->count));
    ARRAY_NEED(hosts->all, hosts->capacity, hosts->count + 1);
    hosts->all[hosts->count++] =
        (host_t){or_die(string_copy(name)), entry->slots, entry->most_slots,
                 *parser->user.text ? or_die(string_copy(parser->user.text)) : NULL};
    return TRAIN_OK;
}

/* `rest` may hold ranges such as [1,08-10], whose numbers keep their leading zeros. */
static train_status_t add_range(parser_t *parser, const char *start, const char *rest)
{
    const char *at = strchr(rest, '['), *end = at ? strchr(at, ']') : NULL;
    int plain = (int)strcspn(rest, "[");
    if (!end || strlen(start) > MOST_NAME_BYTES)
        return add_host(parser, path_format("%s%s", start, rest).text);
    do {
        int64_t first = 0, last;
        const char *digits = at + 1;
        at = is_digit(*digits) ? number_parse_int(digits, end, &first) : NULL;
        int width = at ? (int)(at - digits) : 0;
        last = first;
        if (at && *at == '-')
            at = is_digit(at[1]) ? number_parse_int(at + 1, end, &last) : NULL;
        if (!at || last < first || (at < end && *at != ','))
            return FAIL(TRAIN_ERR_SETTING, "'%.300s' is not a range such as node[01-04,07]", rest);
        if (last - first >= MOST_HOSTS)
            return FAIL(TRAIN_ERR_SETTING, "there are more than %d hosts", MOST_HOSTS);
        for (int64_t offset = 0; offset <= last - first; offset++)
            TRY(add_range(
                parser,
                path_format("%s%.*s%0*" PRId64, start, plain, rest, width, first + offset).text,
                end + 1));
    } while (at < end);
    return TRAIN_OK;
}

/* [USER@]NAME[:SLOTS]. An IPv6 address needs brackets to have slots after it. */
static train_status_t add_entry(parser_t *parser, const char *text, size_t length)
{
    path_t word = path_format("%.*s", (int)MIN(length, PATH_MAX), text);
    char *name = word.text, *at = strrchr(name, '@');
    host_t *entry = &parser->entry;
    if (at) {
        parser->user = path_format("%.*s", (int)(at - name), name);
        name = at + 1;
    }
    TRY(at || *parser->user.text ? check_name(parser->user.text, "user") : TRAIN_OK);
    char *bracket = *name == '[' ? strchr(name, ']') : NULL;
    char *colon = is_ipv6(name) ? NULL : strchr(bracket ? bracket : name, ':');
    if (colon) {
        TRY(parse_slots(colon + 1, &entry->slots));
        *colon = '\0';
    }
    if (bracket && !bracket[1] && strchr(name, ':')) {
        *bracket = '\0';
        name++;
    }
    entry->slots = entry->slots ? entry->slots : MAX(entry->most_slots, 1);
    if (entry->most_slots && entry->slots > entry->most_slots)
        return FAIL(TRAIN_ERR_SETTING, "slots=%d is more than max_slots=%d", entry->slots,
                    entry->most_slots);
    TRY(add_range(parser, "", name));
    *entry = (host_t){0};
    *parser->user.text = '\0';
    return TRAIN_OK;
}

/* A comma within brackets belongs to a range. */
static size_t entry_length(const char *text)
{
    size_t length = strcspn(text, ", [");
    while (text[length] == '[') {
        length += strcspn(text + length, "]");
        length += strcspn(text + length, ", [");
    }
    return length;
}

train_status_t hosts_parse_list(hosts_t *hosts, const char *list)
{
    AUTO(parser_close) parser_t parser = {hosts, .places = or_die(json_object())};
    for (size_t length; (length = entry_length(list += strspn(list, ", "))); list += length)
        if (add_entry(&parser, list, length) != TRAIN_OK)
            return FAIL(TRAIN_ERR_SETTING, "--host: %s", train_last_error());
    return hosts->count ? TRAIN_OK : FAIL(TRAIN_ERR_SETTING, "--host names no host");
}

static bool is_key(const char *key, const char *spellings)
{
    return strcasestr(spellings, path_format(" %s ", key).text);
}

/* Reads the KEY=VALUE pairs that follow a host's name. */
static train_status_t parse_options(parser_t *parser, const char *at)
{
    for (size_t length; (length = strcspn(at += strspn(at, BLANKS), "=" WORD_ENDS));) {
        path_t key = path_format("%.*s", (int)MIN(length, MOST_NAME_BYTES), at);
        at += length + strspn(at + length, BLANKS);
        bool has_value = *at == '=';
        at += has_value + strspn(at + has_value, BLANKS);
        path_t value = path_format("%.*s", (int)strcspn(at, WORD_ENDS), at);
        at += strcspn(at, WORD_ENDS);
        if (has_value && is_key(key.text, " slots cpu count "))
            TRY(parse_slots(value.text, &parser->entry.slots));
        else if (has_value && is_key(key.text, " max_slots max-slots "))
            TRY(parse_slots(value.text, &parser->entry.most_slots));
        else if (has_value && is_key(key.text, " user username "))
            parser->user = value;
        else
            return FAIL(TRAIN_ERR_SETTING, "expected slots=N after the host, not '%s'", key.text);
    }
    if (*at == '=' || (*at == '/' && at[1] != '/'))
        return FAIL(TRAIN_ERR_SETTING, "expected slots=N after the host, or # for a comment");
    return TRAIN_OK;
}

train_status_t hosts_parse_file(hosts_t *hosts, const char *text, const char *origin)
{
    AUTO(parser_close) parser_t parser = {hosts, .places = or_die(json_object())};
    for (int line = 1; *text; line++) {
        text += strspn(text, BLANKS);
        size_t length = strcspn(text, WORD_ENDS);
        if (parse_options(&parser, text + length) != TRAIN_OK
            || (length && add_entry(&parser, text, length) != TRAIN_OK))
            return FAIL(TRAIN_ERR_SETTING, "%s: line %d: %s", origin, line, train_last_error());
        text += strcspn(text, "\r\n");
        text += text_starts_with(text, "\r\n") ? 2 : *text != '\0';
    }
    return hosts->count ? TRAIN_OK : FAIL(TRAIN_ERR_SETTING, "%s names no host", origin);
}

train_status_t hosts_load_file(hosts_t *hosts, const char *path)
{
    buffer_auto_t contents = {0};
    TRY(text_load(path_absolute(path).text, MOST_FILE_BYTES, &contents));
    return hosts_parse_file(hosts, buffer_text(&contents), path);
}

path_t host_as_entry(const host_t *host)
{
    bool is_bracketed = strchr(host->name, ':');
    return path_format("%s%s%s%s%s", host->user ? host->user : "", host->user ? "@" : "",
                       is_bracketed ? "[" : "", host->name, is_bracketed ? "]" : "");
}
