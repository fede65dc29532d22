#include "store/origin/init_names.h"

#include "store/state/registry.h"

#include <fnmatch.h>

enum {
    AMBIGUOUS = -1
};

static bool starts_part(const char *name, const char *at)
{
    return at == name || at[-1] == '.' || at[-1] == '/';
}

/* DistributedDataParallel adds the first, and torch.compile the second. */
static path_t without_wrappers(const char *name)
{
    static const char *const wrappers[] = {"module.", "_orig_mod."};
    path_t bare;
    size_t size = 0;
    for (const char *at = name; *at && size < PATH_MAX;) {
        size_t skipped = 0;
        for (size_t i = 0; i < COUNT_OF(wrappers) && starts_part(name, at); i++)
            skipped = text_starts_with(at, wrappers[i]) ? strlen(wrappers[i]) : skipped;
        if (skipped)
            at += skipped;
        else
            bare.text[size++] = *at++;
    }
    bare.text[size] = '\0';
    return bare;
}

typedef struct rule_book {
    const json_t *rules;
    json_t *used; /* a set of KEY RULE */
} rule_book_t;

static path_t rule_id(const char *key, const json_t *rule)
{
    return path_format("%s %s", key, json_string_value(rule));
}

static bool note_used(rule_book_t *book, const char *key, const json_t *rule)
{
    json_object_set_new(book->used, rule_id(key, rule).text, json_true());
    return true;
}

/* By the first rule that fits. */
static bool rename_by_rules(rule_book_t *book, const char *name, path_t *renamed)
{
    path_t bare = without_wrappers(name);
    FOR_EACH_ITEM (json_object_get(book->rules, "init_rename"), index, rule) {
        const char *text = json_string_value(rule), *sign = text ? strchr(text, '=') : NULL;
        const char *ways[] = {name, bare.text};
        for (size_t i = 0; sign && i < COUNT_OF(ways); i++) {
            size_t old_size = (size_t)(sign - text);
            if (strncmp(ways[i], text, old_size) != 0)
                continue;
            *renamed = path_format("%s%s", sign + 1, ways[i] + old_size);
            return note_used(book, "init_rename", rule);
        }
    }
    *renamed = path_format("%s", name);
    return false;
}

/* A name may itself hold brackets. */
static bool matches_any(rule_book_t *book, const char *key, const char *old_name,
                        const char *new_name)
{
    bool has_match = false;
    FOR_EACH_ITEM (json_object_get(book->rules, key), index, rule) {
        path_t glob = without_wrappers(json_is_string(rule) ? json_string_value(rule) : "");
        const char *names[] = {old_name, new_name};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            path_t bare = without_wrappers(names[i]);
            if (text_equals(glob.text, bare.text) || fnmatch(glob.text, bare.text, 0) == 0)
                has_match = note_used(book, key, rule);
        }
    }
    return has_match;
}

/* A tensor that was renamed has the better claim to a name, and one that is left out the worst. */
static train_status_t claim(json_t *places, const char *name, size_t place, const int *claims)
{
    const json_t *rival = json_object_get(places, name);
    int64_t strength = json_integer_value(json_array_get(rival, 1));
    if (rival && strength > claims[place])
        return TRAIN_OK;
    int64_t holder = rival && strength == claims[place] && strength ? AMBIGUOUS : (int64_t)place;
    return json_object_set_new_nocheck(places, name,
                                       json_pack("[Ii]", (json_int_t)holder, claims[place]))
               ? FAIL_MEMORY()
               : TRAIN_OK;
}

static train_status_t check_rules(const init_names_t *names, const inventory_t *inventory,
                                  const rule_book_t *book)
{
    strings_auto_t stored = {0};
    FOR_EACH_MEMBER (names->exact, name, place)
        if (json_integer_value(json_array_get(place, 0)) == AMBIGUOUS)
            return FAIL(TRAIN_ERR_ARGUMENT, "--init-rename gives two tensors the name \"%.200s\"",
                        name);
    FOR_EACH_MEMBER ((json_t *)book->rules, key, rules)
        FOR_EACH_ITEM (rules, index, rule) {
            if (json_object_get(book->used, rule_id(key, rule).text))
                continue;
            for (size_t i = 0; i < inventory->count.tensors; i++)
                strings_add(&stored, "%s", inventory_text(inventory, inventory->tensors[i].name));
            return FAIL(TRAIN_ERR_ARGUMENT,
                        "--init-%s '%.200s' matches none of the source's tensors, which are %s",
                        key + strcspn(key, "_") + !!strchr(key, '_'), json_string_value(rule),
                        strings_brief(&stored).text);
        }
    return TRAIN_OK;
}

train_status_t init_names_make(init_names_t *names, const inventory_t *inventory,
                               const json_t *rules)
{
    size_t count = inventory->count.tensors;
    json_auto_t *used = json_object();
    AUTO_FREE int *claims = memory_zeroed(count + 1, sizeof *claims);
    *names = (init_names_t){json_object(), json_object(),
                            .is_left_out = memory_zeroed(count + 1, sizeof(bool))};
    if (!used || !claims || !names->exact || !names->bare || !names->is_left_out)
        return FAIL_MEMORY();
    rule_book_t book = {rules, used};
    for (size_t i = 0; i < count; i++) {
        const stored_tensor_t *tensor = &inventory->tensors[i];
        const char *name = inventory_text(inventory, tensor->name);
        path_t renamed;
        bool is_renamed = rename_by_rules(&book, name, &renamed);
        path_t old_name = given_name(name, tensor->is_per_rank),
               new_name = given_name(renamed.text, tensor->is_per_rank);
        bool is_chosen = matches_any(&book, "init_only", old_name.text, new_name.text)
                         || !json_object_get(rules, "init_only");
        names->is_left_out[i] = matches_any(&book, "init_skip", old_name.text, new_name.text)
                                || !is_chosen || tensor->is_resume_only;
        names->has_scales |= !tensor->is_resume_only && strcasestr(name, "scale");
        claims[i] = names->is_left_out[i] ? 0 : 1 + is_renamed;
        TRY(claim(names->exact, renamed.text, i, claims));
        TRY(claim(names->bare, without_wrappers(renamed.text).text, i, claims));
    }
    names->mistake = error_save(count ? check_rules(names, inventory, &book) : TRAIN_OK);
    return TRAIN_OK;
}

void init_names_clear(init_names_t *names)
{
    json_decref(names->exact);
    json_decref(names->bare);
    free(names->is_left_out);
    *names = (init_names_t){0};
}

const stored_tensor_t *init_names_find(const init_names_t *names, const inventory_t *inventory,
                                       const char *name)
{
    const json_t *found = json_object_get(names->exact, name);
    found = found ? found : json_object_get(names->bare, without_wrappers(name).text);
    int64_t place = found ? json_integer_value(json_array_get(found, 0)) : AMBIGUOUS;
    return place == AMBIGUOUS ? NULL : &inventory->tensors[place];
}

/* In whole parts. */
static size_t common_ending(const char *a, const char *b)
{
    const char *in_a = a + strlen(a), *in_b = b + strlen(b);
    size_t size = 0;
    while (in_a > a && in_b > b && *--in_a == *--in_b)
        size = starts_part(a, in_a) && starts_part(b, in_b) ? strlen(in_a) : size;
    return size;
}

path_t init_names_suggest(const inventory_t *inventory, const char *name)
{
    path_t rule = {""};
    size_t longest = 0;
    for (size_t i = 0; i < inventory->count.tensors; i++) {
        const char *stored = inventory_text(inventory, inventory->tensors[i].name);
        size_t size = common_ending(stored, name);
        /* Almost any two end in "weight". */
        bool is_telling = size == strlen(stored) || size == strlen(name)
                          || strpbrk(name + strlen(name) - size, "./");
        if (size <= longest || !is_telling || text_equals(stored, name)
            || inventory->tensors[i].is_resume_only)
            continue;
        longest = size;
        rule = path_format("%.*s=%.*s", (int)(strlen(stored) - size), stored,
                           (int)(strlen(name) - size), name);
    }
    return rule;
}
