#include "config/references.h"

#include "config/documents/document.h"
#include "config/param_tree.h"
#include "config/param_values.h"

#define VARIABLE_RESOLVER "oc.env:"
#define VARIABLE_PREFIX "oc.env."
/* Wraps what has come from --set, and so may be read as any type. */
#define TEXT_KEY "$text"

enum {
    DEEPEST_CHAIN = 64,
    MOST_BYTES = 1 << 20,
    MOST_NAMES_SEARCHED = 1 << 24
};

/* Its functions leave *value NULL for what cannot be worked out. */
typedef struct resolver {
    json_t *set, *given, *used;
    json_t *open; /* a set: the names that are being worked out, in order */
    int depth;
    size_t bytes, names_searched;
} resolver_t;

static train_status_t look_up(resolver_t *self, const char *name, json_t **value);
static train_status_t evaluate_text(resolver_t *self, const char *owner, const char *text,
                                    json_t **value);

static json_t *typed(json_t *value)
{
    const char *text = json_get_text(value, TEXT_KEY, NULL);
    return text ? param_likeliest_value(text) : json_incref(value);
}

/* Of the one that starts at `text`, or NULL. */
static const char *closing_brace(const char *text)
{
    for (int depth = 0; *text; text++)
        if ((depth += (*text == '{') - (*text == '}')) == 0 && *text == '}')
            return text;
    return NULL;
}

static char *trimmed_copy(const char *start, const char *end)
{
    start += strspn(start, " ");
    while (end > start && end[-1] == ' ')
        end--;
    bool is_quoted = end - start >= 2 && (*start == '"' || *start == '\'') && end[-1] == *start;
    return string_format("%.*s", (int)MAX(end - start - 2 * is_quoted, 0), start + is_quoted);
}

static path_t variable_named_at(const char *text)
{
    text += strspn(text, " ");
    return path_format(VARIABLE_PREFIX "%.*s", (int)strcspn(text, " ,}"), text);
}

static train_status_t evaluate_variable(resolver_t *self, const char *owner, const char *text,
                                        json_t **value)
{
    const char *comma = strchr(text, ',');
    TRY(look_up(self, variable_named_at(text).text, value));
    if (*value || !comma)
        return TRAIN_OK;
    AUTO_FREE char *fallback = trimmed_copy(comma + 1, comma + strlen(comma));
    if (!fallback)
        return FAIL_MEMORY();
    if (strstr(fallback, "${"))
        return evaluate_text(self, owner, fallback, value);
    return json_assign(
        value, text_equals(fallback, "null") ? json_null() : json_pack("{ss}", TEXT_KEY, fallback));
}

/* Each leading dot goes up one level from `owner`, and a[0] is a.0. */
static bool append_absolute_name(buffer_t *name, const char *owner, const char *text)
{
    size_t dots = strspn(text, "."), length = strlen(owner);
    for (size_t level = 0; level < dots; level++) {
        const char *dot = memrchr(owner, '.', length);
        if (!length)
            return false;
        length = dot ? (size_t)(dot - owner) : 0;
    }
    buffer_append(name, owner, dots && length ? length + 1 : 0);
    for (text += dots; *text; text++)
        if (*text != ']')
            buffer_append_char(name, (char)(*text == '[' ? '.' : *text));
    return true;
}

static train_status_t evaluate_reference(resolver_t *self, const char *owner, const char *text,
                                         json_t **value)
{
    if (text_starts_with(text, VARIABLE_RESOLVER))
        return evaluate_variable(self, owner, text + strlen(VARIABLE_RESOLVER), value);
    if (text[strcspn(text, ":$")] == ':')
        return TRAIN_OK;
    json_auto_t *inner = NULL;
    buffer_auto_t name = {0};
    TRY(evaluate_text(self, owner, text, &inner));
    text = json_get_text(inner, TEXT_KEY, json_string_value(inner));
    if (!text || !append_absolute_name(&name, owner, text))
        return TRAIN_OK;
    return name.failed ? FAIL_MEMORY() : look_up(self, buffer_text(&name), value);
}

static void append_as_text(buffer_t *out, json_t *value)
{
    const char *text = json_get_text(value, TEXT_KEY, json_string_value(value));
    if (text)
        buffer_append_text(out, text);
    else
        buffer_append_python(out, value);
}

static train_status_t join_parts(resolver_t *self, const char *owner, const char *text,
                                 json_t **value)
{
    buffer_auto_t joined = {0};
    for (const char *at = text, *end; *at; at = end + 1) {
        bool is_escaped = text_starts_with(at, "\\${");
        if (!text_starts_with(at, "${")) {
            buffer_append_char(&joined, *(end = at + is_escaped));
            continue;
        }
        if (!(end = closing_brace(at)))
            return TRAIN_OK;
        json_auto_t *part = NULL;
        AUTO_FREE char *inside = trimmed_copy(at + 2, end);
        TRY(inside ? evaluate_reference(self, owner, inside, &part) : FAIL_MEMORY());
        if (!part)
            return TRAIN_OK;
        size_t before = joined.size;
        append_as_text(&joined, part);
        if ((self->bytes += joined.size - before + 1) > MOST_BYTES)
            return FAIL(TRAIN_ERR_LIMIT,
                        "the references in the parameters come to over %d bytes, at \"%.200s\"",
                        MOST_BYTES, owner);
        if (at == text && !end[1])
            return json_assign(value, json_incref(part));
    }
    return json_assign(value, joined.failed ? NULL : json_text(buffer_text(&joined)));
}

static train_status_t evaluate_text(resolver_t *self, const char *owner, const char *text,
                                    json_t **value)
{
    if (self->depth == DEEPEST_CHAIN)
        return FAIL(TRAIN_ERR_LIMIT,
                    "the references in the parameters go more than %d deep, at \"%.200s\"",
                    DEEPEST_CHAIN, owner);
    self->depth++;
    train_status_t status =
        text_equals(text, "???") ? TRAIN_OK : join_parts(self, owner, text, value);
    self->depth--;
    return status;
}

/* What cannot be worked out inside a list stays there as it was. */
static train_status_t evaluate(resolver_t *self, const char *name, json_t *given, json_t **value)
{
    if (document_unevaluated(given))
        return evaluate_text(self, name, document_unevaluated(given), value);
    if (!json_is_array(given))
        return json_assign(value, json_incref(given));
    TRY(json_assign(value, json_array()));
    FOR_EACH_ITEM (given, index, item) {
        json_auto_t *own = NULL;
        AUTO_FREE char *own_name = string_format("%s.%zu", name, index);
        TRY(own_name ? evaluate(self, own_name, item, &own) : FAIL_MEMORY());
        if (json_array_append_new(*value, typed(own ? own : item)) != 0)
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

static train_status_t refuse_cycle(const resolver_t *self, const char *name)
{
    buffer_auto_t chain = {0};
    FOR_EACH_MEMBER (self->open, link, unused)
        if (chain.size || text_equals(link, name))
            buffer_printf(&chain, "%.100s -> ", link);
    return FAIL(TRAIN_ERR_SETTING, "these parameters refer to each other: %.800s%.100s",
                buffer_text(&chain), name);
}

static train_status_t evaluate_member(resolver_t *self, const char *name, json_t **value)
{
    json_t *text = json_object_get(self->set, name);
    if (text)
        return json_assign(value, json_pack("{sO}", TEXT_KEY, text));
    if (json_object_get(self->open, name))
        return refuse_cycle(self, name);
    if (json_object_set_new(self->open, name, json_true()) != 0)
        return FAIL_MEMORY();
    train_status_t status = evaluate(self, name, json_object_get(self->given, name), value);
    json_object_del(self->open, name);
    return status;
}

static train_status_t use_member(resolver_t *self, const char *name, json_t **value)
{
    TRY(evaluate_member(self, name, value));
    const char *text = json_get_text(*value, TEXT_KEY, json_string_value(*value));
    if (text)
        secrets_note_copied(name, text);
    json_auto_t *plain = *value ? typed(*value) : json_null();
    bool is_leaf = *value && !json_is_object(plain) && !document_find_unevaluated(plain);
    return !plain || (is_leaf && json_object_set(self->used, name, plain)) ? FAIL_MEMORY()
                                                                           : TRAIN_OK;
}

/* As an object, whose keys are the rest of their names. */
static train_status_t gather_below(resolver_t *self, const char *name, json_t *layer,
                                   json_t **value)
{
    if ((self->names_searched += json_object_size(layer)) > MOST_NAMES_SEARCHED)
        return FAIL(TRAIN_ERR_LIMIT, "the parameters have too many references, at \"%.200s\"",
                    name);
    FOR_EACH_MEMBER (layer, member, given) {
        json_auto_t *own = NULL;
        if (!param_is_below(member, name))
            continue;
        TRY(use_member(self, member, &own));
        TRY(*value ? TRAIN_OK : json_assign(value, json_object()));
        if (json_object_set(*value, member + strlen(name) + 1, own ? own : given) != 0)
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

static bool has_member(const resolver_t *self, const char *name)
{
    return json_object_get(self->set, name) || json_object_get(self->given, name);
}

/* In a list, or below a name that is itself a reference. */
static train_status_t look_inside(resolver_t *self, const char *name, json_t **value)
{
    AUTO_FREE char *holder = string_copy(name);
    char *dot = NULL;
    if (!holder)
        return FAIL_MEMORY();
    while (!has_member(self, holder) && (dot = strrchr(holder, '.')))
        *dot = '\0';
    json_auto_t *whole = NULL, *nested = NULL, *flat = NULL, *none = json_object();
    TRY(dot ? use_member(self, holder, &whole) : TRAIN_OK);
    if (!whole)
        return TRAIN_OK;
    TRY(json_assign(&nested, json_pack("{so}", holder, typed(whole))));
    TRY(param_tree_overlay(&flat, nested));
    json_t *found = json_object_get(flat, path_format("%s." TEXT_KEY, name).text);
    if (found)
        return json_assign(value, json_pack("{sO}", TEXT_KEY, found));
    if ((found = param_tree_find(flat, name, NULL)))
        return document_unevaluated(found) ? TRAIN_OK : json_assign(value, json_incref(found));
    resolver_t inside = {NULL, flat, none, none, .depth = self->depth};
    return none ? gather_below(&inside, name, flat, value) : FAIL_MEMORY();
}

static train_status_t look_up(resolver_t *self, const char *name, json_t **value)
{
    if (has_member(self, name))
        return use_member(self, name, value);
    TRY(gather_below(self, name, self->given, value));
    TRY(gather_below(self, name, self->set, value));
    return *value ? TRAIN_OK : look_inside(self, name, value);
}

/* What was given below a reference's name stands above what that brings. */
static train_status_t put_in_place(resolved_t *resolved, const resolver_t *self, const char *name,
                                   json_t *value)
{
    json_auto_t *nested = json_pack("{sO}", name, value), *flat = NULL;
    TRY(nested ? param_tree_overlay(&flat, nested) : FAIL_MEMORY());
    json_object_del(resolved->given, name);
    FOR_EACH_MEMBER (flat, member, leaf) {
        bool is_text = text_equals(strrchr(member, '.'), "." TEXT_KEY);
        AUTO_FREE char *own =
            string_format("%.*s", (int)(strlen(member) - is_text * strlen("." TEXT_KEY)), member);
        if (!own
            || ((text_equals(own, name) || !has_member(self, own))
                && json_object_set(is_text ? resolved->set : resolved->given, own, leaf) != 0))
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

train_status_t references_resolve(json_t *set, json_t *given, resolved_t *resolved)
{
    *resolved = (resolved_t){json_incref(set), json_incref(given), NULL};
    if (!document_find_unevaluated(given))
        return TRAIN_OK;
    json_auto_t *open = json_object();
    TRY(json_assign(&resolved->set, set ? json_copy(set) : json_object()));
    TRY(json_assign(&resolved->given, json_copy(given)));
    TRY(json_assign(&resolved->used, open ? json_object() : NULL));
    resolver_t self = {set, given, resolved->used, .open = open};
    FOR_EACH_MEMBER (given, name, written) {
        json_auto_t *value = NULL;
        if (document_find_unevaluated(written) && !json_object_get(set, name))
            TRY(evaluate_member(&self, name, &value));
        TRY(value ? put_in_place(resolved, &self, name, value) : TRAIN_OK);
    }
    return TRAIN_OK;
}

void resolved_free(resolved_t *resolved)
{
    json_decref(resolved->set);
    json_decref(resolved->given);
    json_decref(resolved->used);
}

train_status_t references_add_variables(json_t *layer, json_t *value)
{
    for (const char *at = document_unevaluated(value);
         at && (at = strstr(at, VARIABLE_RESOLVER));) {
        path_t name = variable_named_at(at += strlen(VARIABLE_RESOLVER));
        const char *text = getenv(name.text + strlen(VARIABLE_PREFIX));
        if (!text || json_object_get(json_object_get(layer, "set"), name.text))
            continue;
        if ((!json_object_get(layer, "set") && json_object_set_new(layer, "set", json_object()))
            || json_object_set_new(json_object_get(layer, "set"), name.text, json_text(text)))
            return FAIL_MEMORY();
    }
    FOR_EACH_ITEM (value, index, item)
        TRY(references_add_variables(layer, item));
    FOR_EACH_MEMBER (value, key, member)
        TRY(references_add_variables(layer, member));
    return TRAIN_OK;
}
