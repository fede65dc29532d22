#include "formats/names.h"

enum {
    SLOT_COUNT = 1 << 18,
    SPARE_NAMES = 64 /* for system readings, which must not use up the program's */
};

/* Sized for the limit, so that it never has to move under a reader. Unused pages cost nothing. */
struct names {
    pthread_mutex_t adding;
    uint32_t count, spares_used;
    name_t *by_id[NAMES_MAX + SPARE_NAMES];
    _Atomic uint32_t slots[SLOT_COUNT]; /* an id + 1, or 0 */
};

static const char *const row_keys[] = {
    "step",   "timestamp", "time_total_s", "training_iteration",
    "spread", "late",      "at_step",      "checkpoint_dir_name",
};

names_t *names_create(void)
{
    names_t *names = memory_zeroed(1, sizeof *names);
    if (names)
        pthread_mutex_init(&names->adding, NULL);
    return names;
}

void names_destroy(names_t *names)
{
    if (!names)
        return;
    for (uint32_t id = 0; id < names->count; id++)
        free(names->by_id[id]);
    pthread_mutex_destroy(&names->adding);
    free(names);
}

static uint32_t hash_text(const char *text, size_t length)
{
    const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = length, word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = (hash ^ word) * multiplier;
        hash ^= hash >> 32;
    }
    for (word = 0; length; length--)
        word = word << 8 | (unsigned char)text[length - 1];
    hash = (hash ^ word) * multiplier;
    return (uint32_t)((hash ^ hash >> 32) * multiplier >> 32);
}

/* Leaves *slot at the name, or at the free slot where it belongs. */
static const name_t *probe(const names_t *names, const char *text, size_t length, uint32_t *slot)
{
    uint32_t hash = hash_text(text, length);
    for (*slot = hash % SLOT_COUNT;; *slot = (*slot + 1) % SLOT_COUNT) {
        uint32_t entry = atomic_load_explicit(&names->slots[*slot], memory_order_acquire);
        if (!entry)
            return NULL;
        const name_t *name = names->by_id[entry - 1];
        if (name->hash == hash && name->length == length && !memcmp(name->text, text, length))
            return name;
    }
}

const name_t *names_find(const names_t *names, const char *text, size_t length)
{
    uint32_t slot;
    return probe(names, text, length, &slot);
}

static train_status_t check_name(const char *text, size_t length)
{
    if (!length)
        return FAIL(TRAIN_ERR_ARGUMENT, "a metric's name is empty");
    if (length > NAME_MAX_BYTES)
        return FAIL(TRAIN_ERR_ARGUMENT, "the metric name \"%.40s...\" is longer than %d bytes",
                    text, NAME_MAX_BYTES);
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t size = utf8_decode(text + at, length - at, &code);
        if (!size || is_control_code(code))
            return FAIL(TRAIN_ERR_ARGUMENT, "the metric name \"%.*s\" %s", (int)length, text,
                        size ? "has a control character" : "is not valid UTF-8");
        at += size;
    }
    for (size_t i = 0; i < COUNT_OF(row_keys); i++)
        if (strlen(row_keys[i]) == length && !memcmp(row_keys[i], text, length))
            return FAIL(TRAIN_ERR_ARGUMENT, "\"%s\" is a key of every row and cannot name a metric",
                        row_keys[i]);
    return TRAIN_OK;
}

static name_t *create_name(uint32_t id, const char *text, size_t length)
{
    buffer_auto_t key = {0};
    buffer_append_json_string(&key, text, length);
    buffer_append_char(&key, ':');
    name_t *name = key.failed ? NULL : memory_zeroed(1, sizeof *name + length + key.size + 2);
    if (name) {
        name->id = id;
        name->hash = hash_text(text, length);
        name->length = (uint16_t)length;
        name->key_length = (uint16_t)key.size;
        memcpy(name->text, text, length);
        name->key = memcpy(name->text + length + 1, key.data, key.size);
    }
    return name;
}

static train_status_t add_name(names_t *names, const char *text, size_t length, const name_t **name)
{
    uint32_t slot;
    if ((*name = probe(names, text, length, &slot)))
        return TRAIN_OK;
    bool is_spare = names->spares_used < SPARE_NAMES && length >= strlen(SYSTEM_PREFIX)
                    && !memcmp(text, SYSTEM_PREFIX, strlen(SYSTEM_PREFIX));
    if (!is_spare && names->count - names->spares_used == NAMES_MAX)
        return FAIL(TRAIN_ERR_LIMIT, "cannot add the metric \"%.*s\": a trial may have %d names",
                    (int)length, text, NAMES_MAX);
    if (!(*name = names->by_id[names->count] = create_name(names->count, text, length)))
        return FAIL_MEMORY();
    names->spares_used += is_spare;
    atomic_store_explicit(&names->slots[slot], ++names->count, memory_order_release);
    return TRAIN_OK;
}

train_status_t names_intern(names_t *names, const char *text, size_t length, const name_t **name)
{
    if ((*name = names_find(names, text, length)))
        return TRAIN_OK;
    TRY(check_name(text, length));
    pthread_mutex_lock(&names->adding);
    train_status_t status = add_name(names, text, length, name);
    pthread_mutex_unlock(&names->adding);
    return status;
}

const name_t *names_get(const names_t *names, uint32_t id)
{
    return names->by_id[id];
}
