#include "placement/hosts.h"

#include "platform/process.h"
#include "tools/memory.h"

enum {
    MAX_SLOTS = 1 << 24,
    MAX_HOST_BYTES = 255,
    MAX_FILE_BYTES = 16 << 20
};

/* The name ends up on an ssh command line. */
static bool is_host_name(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!is_alphanumeric(name[i]) && (i == 0 || !strchr(".-_@", name[i])))
            return false;
    return length > 0 && length <= MAX_HOST_BYTES;
}

static train_status_t parse_slots(const char *text, size_t length, int *slots)
{
    int64_t number;
    if (number_parse_int(text, text + length, &number) != text + length || number < 1
        || number > MAX_SLOTS)
        return FAIL(TRAIN_ERR_SETTING, "'%.*s' is not a number of slots", (int)length, text);
    *slots = (int)number;
    return TRAIN_OK;
}

/* `entry` is NAME or NAME:SLOTS; `slots` applies to the first form. */
static train_status_t add_host(hosts_t *hosts, const char *entry, size_t length, int slots)
{
    const char *colon = memchr(entry, ':', length);
    size_t name_length = colon ? (size_t)(colon - entry) : length;
    if (!is_host_name(entry, name_length))
        return FAIL(TRAIN_ERR_SETTING, "'%.*s' is not a host name", (int)name_length, entry);
    if (colon)
        TRY(parse_slots(colon + 1, length - name_length - 1, &slots));
    if (hosts->slots > MAX_SLOTS - slots)
        return FAIL(TRAIN_ERR_SETTING, "there are more than %d slots", MAX_SLOTS);
    hosts->slots += slots;
    /* From the end: schedulers repeat a host on the next line. */
    for (size_t i = hosts->count; i-- > 0;) {
        if (!strncmp(hosts->all[i].name, entry, name_length) && !hosts->all[i].name[name_length]) {
            hosts->all[i].slots += slots;
            return TRAIN_OK;
        }
    }
    ARRAY_NEED(hosts->all, hosts->capacity, hosts->count + 1);
    hosts->all[hosts->count++] = (host_t){or_die(strndup(entry, name_length)), slots};
    return TRAIN_OK;
}

train_status_t hosts_parse_list(hosts_t *hosts, const char *list)
{
    while (*(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");
        if (add_host(hosts, list, length, 1) != TRAIN_OK)
            return FAIL(TRAIN_ERR_SETTING, "--host: %s", train_last_error());
        list += length;
    }
    return hosts->count ? TRAIN_OK : FAIL(TRAIN_ERR_SETTING, "--host names no host");
}

#define BLANKS " \t"
#define WORD_ENDS " \t\r\n#"

/* Reads the KEY=NUMBER pairs that follow a host's name. */
static train_status_t parse_options(const char *at, int *slots)
{
    for (size_t length; (length = strcspn(at += strspn(at, BLANKS), "=" WORD_ENDS));) {
        path_t key = path_format("%.*s", (int)length, at);
        at += length + strspn(at + length, BLANKS);
        bool is_limit = text_equals(key.text, "max_slots") || text_equals(key.text, "max-slots");
        if (*at++ != '=' || (!is_limit && !text_equals(key.text, "slots")))
            return FAIL(TRAIN_ERR_SETTING, "expected slots=N after the host, not '%s'", key.text);
        at += strspn(at, BLANKS);
        int number;
        TRY(parse_slots(at, strcspn(at, WORD_ENDS), &number));
        if (!is_limit || !*slots)
            *slots = number;
        at += strcspn(at, WORD_ENDS);
    }
    return *at == '=' ? FAIL(TRAIN_ERR_SETTING, "expected slots=N after the host") : TRAIN_OK;
}

train_status_t hosts_parse_file(hosts_t *hosts, const char *text, const char *origin)
{
    for (int line = 1; *text; line++) {
        text += strspn(text, BLANKS);
        size_t length = strcspn(text, WORD_ENDS);
        int slots = 0;
        if (length
            && (parse_options(text + length, &slots) != TRAIN_OK
                || add_host(hosts, text, length, slots ? slots : 1) != TRAIN_OK))
            return FAIL(TRAIN_ERR_SETTING, "%s: line %d: %s", origin, line, train_last_error());
        text += strcspn(text, "\r\n");
        text += text_starts_with(text, "\r\n") ? 2 : *text != '\0';
    }
    return hosts->count ? TRAIN_OK : FAIL(TRAIN_ERR_SETTING, "%s names no host", origin);
}

train_status_t hosts_load_file(hosts_t *hosts, const char *path)
{
    buffer_auto_t contents = {0};
    TRY(text_load(path_absolute(path).text, MAX_FILE_BYTES, &contents));
    return hosts_parse_file(hosts, buffer_text(&contents), path);
}

void hosts_fit(hosts_t *hosts, int ranks)
{
    int excess = MAX(ranks - hosts->slots, 0), count = (int)hosts->count, left = ranks;
    for (int i = 0; i < count; i++) {
        host_t *host = &hosts->all[i];
        host->slots = MIN(host->slots + excess / count + (i < excess % count), left);
        left -= host->slots;
        if (!host->slots) {
            free(host->name);
            hosts->count--;
        }
    }
    hosts->slots = ranks;
}

bool host_is_this_one(const host_t *host)
{
    return text_equals(host->name, "localhost") || text_equals(host->name, "127.0.0.1")
           || text_equals(host->name, host_name().text);
}

void hosts_free(hosts_t *hosts)
{
    for (size_t i = 0; i < hosts->count; i++)
        free(hosts->all[i].name);
    free(hosts->all);
    *hosts = (hosts_t){0};
}
