/* Builds JSON from libyaml's events. That library is loaded when first needed, as jansson is. */
#include "base/libraries/private_library.h"
#include "config/documents/document.h"

#include <yaml.h>

/* A value weighs its text and this much more, each time that an alias repeats it. */
enum {
    NODE_WEIGHT = 8,
    MOST_WEIGHT = 2 << 20,
    DEEPEST_NESTING = 32
};

static struct {
    __typeof__(yaml_parser_initialize) *open;
    __typeof__(yaml_parser_set_input_string) *set_input;
    __typeof__(yaml_parser_parse) *next;
    __typeof__(yaml_event_delete) *forget;
    __typeof__(yaml_parser_delete) *close;
    bool is_loaded;
} libyaml;

typedef struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the latest */
    yaml_mark_t place;  /* of that, or of a fault */
    json_t *anchors;    /* by name: [value, weight] */
    int64_t weight;
} reader_t;

static void load(void)
{
    static const library_function_t functions[] = {
        {"yaml_parser_initialize", &libyaml.open},
        {"yaml_parser_set_input_string", &libyaml.set_input},
        {"yaml_parser_parse", &libyaml.next},
        {"yaml_event_delete", &libyaml.forget},
        {"yaml_parser_delete", &libyaml.close}};
    libyaml.is_loaded = private_library_load("libyaml-0.so.2", TRAIN_YAML_DIRECTORY, functions,
                                             COUNT_OF(functions));
}

static train_status_t advance(reader_t *self)
{
    const yaml_parser_t *parser = &self->parser;
    libyaml.forget(&self->event);
    if (libyaml.next(&self->parser, &self->event)) {
        self->place = self->event.start_mark;
        return TRAIN_OK;
    }
    if (parser->error == YAML_MEMORY_ERROR)
        return FAIL_MEMORY();
    self->place = parser->problem_mark;
    if (parser->error == YAML_READER_ERROR)
        return FAIL(TRAIN_ERR_FORMAT, "%s, at byte %zu", parser->problem, parser->problem_offset);
    bool is_at_tab =
        parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t';
    return FAIL(TRAIN_ERR_FORMAT, "%s%s%s%s", parser->problem, parser->context ? " " : "",
                parser->context ? parser->context : "",
                is_at_tab ? "; YAML is indented with spaces, not tabs" : "");
}

static train_status_t take_room(reader_t *self, int64_t weight, int depth)
{
    if (depth > DEEPEST_NESTING)
        return FAIL(TRAIN_ERR_LIMIT, "this is nested more than %d deep", DEEPEST_NESTING);
    if ((self->weight += weight) > MOST_WEIGHT)
        return FAIL(TRAIN_ERR_LIMIT, "with its aliases written out, the file has over 2 MiB");
    return TRAIN_OK;
}

static train_status_t refuse_tag(const char *tag)
{
    return FAIL(TRAIN_ERR_FORMAT, "the tag %.100s is not evaluated; write the value out", tag);
}

static train_status_t scalar_text(reader_t *self, const char **text)
{
    *text = (const char *)self->event.data.scalar.value;
    if (strlen(*text) != self->event.data.scalar.length)
        return FAIL(TRAIN_ERR_FORMAT, "a text may not have a NUL in it");
    return take_room(self, NODE_WEIGHT + (int64_t)self->event.data.scalar.length, 0);
}

static train_status_t read_scalar(reader_t *self, json_t **value)
{
    const char *text, *tag = (const char *)self->event.data.scalar.tag;
    TRY(scalar_text(self, &text));
    bool is_plain = self->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    bool is_typed = text_equals(tag, YAML_INT_TAG) || text_equals(tag, YAML_FLOAT_TAG)
                    || text_equals(tag, YAML_BOOL_TAG) || text_equals(tag, YAML_NULL_TAG);
    if (tag && !is_typed && !text_equals(tag, YAML_STR_TAG) && !text_equals(tag, "!"))
        return refuse_tag(tag);
    /* To Hydra, the second is a value that must be given. */
    if (strstr(text, "${") || text_equals(text, "???"))
        *value = json_pack("{ss}", UNEVALUATED_KEY, text);
    else if (is_typed || (is_plain && !tag))
        return yaml_resolve_plain(text, value);
    else
        *value = json_string(text);
    return TRAIN_OK;
}

static train_status_t read_alias(reader_t *self, int depth, json_t **value)
{
    const char *name = (const char *)self->event.data.alias.anchor;
    const json_t *known = json_object_get(self->anchors, name);
    if (!known)
        return FAIL(TRAIN_ERR_FORMAT, "*%.100s is not an anchor that has ended before here", name);
    TRY(take_room(self, json_integer_value(json_array_get(known, 1)),
                  depth + json_depth(json_array_get(known, 0))));
    *value = json_deep_copy(json_array_get(known, 0));
    return TRAIN_OK;
}

static train_status_t read_value(reader_t *self, int depth, json_t **value);

static train_status_t read_items(reader_t *self, int depth, json_t *array)
{
    for (;;) {
        TRY(advance(self));
        if (self->event.type == YAML_SEQUENCE_END_EVENT)
            return TRAIN_OK;
        json_auto_t *item = NULL;
        TRY(read_value(self, depth, &item));
        if (json_array_append(array, item) != 0)
            return FAIL_MEMORY();
    }
}

/* Of several mappings, the first that has a key wins. */
static train_status_t merge(json_t *merged, json_t *source, bool may_be_list)
{
    if (may_be_list && json_is_array(source)) {
        FOR_EACH_ITEM (source, index, item)
            TRY(merge(merged, item, false));
        return TRAIN_OK;
    }
    if (!json_is_object(source) || document_unevaluated(source))
        return FAIL(TRAIN_ERR_FORMAT, "<< takes a mapping, or a list of them");
    FOR_EACH_MEMBER (source, key, value)
        if (!json_object_get(merged, key) && json_object_set(merged, key, value) != 0)
            return FAIL_MEMORY();
    return TRAIN_OK;
}

static train_status_t read_member(reader_t *self, int depth, json_t *object, json_t *merged)
{
    const char *text;
    if (self->event.type != YAML_SCALAR_EVENT)
        return FAIL(TRAIN_ERR_FORMAT, "a key must be a plain name");
    TRY(scalar_text(self, &text));
    if (json_object_get(object, text))
        return FAIL(TRAIN_ERR_FORMAT, "the key \"%.100s\" is given twice", text);
    bool is_merge =
        text_equals(text, "<<") && self->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    AUTO_FREE char *key = string_copy(text);
    json_auto_t *value = NULL;
    TRY(key ? advance(self) : FAIL_MEMORY());
    TRY(read_value(self, depth, &value));
    if (is_merge)
        return merge(merged, value, true);
    return json_object_set(object, key, value) == 0 ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t read_members(reader_t *self, int depth, json_t *object)
{
    json_auto_t *merged = json_object();
    for (;;) {
        TRY(merged ? advance(self) : FAIL_MEMORY());
        if (self->event.type == YAML_MAPPING_END_EVENT)
            return merge(object, merged, false);
        TRY(read_member(self, depth, object, merged));
    }
}

static train_status_t read_container(reader_t *self, int depth, json_t **value)
{
    bool is_list = self->event.type == YAML_SEQUENCE_START_EVENT;
    const char *tag = (const char *)(is_list ? self->event.data.sequence_start.tag
                                             : self->event.data.mapping_start.tag);
    /* PyYAML writes the last for a tuple. */
    if (tag && !text_equals(tag, is_list ? YAML_SEQ_TAG : YAML_MAP_TAG)
        && !text_equals(tag, "tag:yaml.org,2002:python/tuple"))
        return refuse_tag(tag);
    TRY(take_room(self, NODE_WEIGHT, depth + 1));
    if (!(*value = is_list ? json_array() : json_object()))
        return FAIL_MEMORY();
    return is_list ? read_items(self, depth + 1, *value) : read_members(self, depth + 1, *value);
}

static const char *anchor_of(const yaml_event_t *event)
{
    return (
        const char *)(event->type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
                      : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
                      : event->type == YAML_MAPPING_START_EVENT  ? event->data.mapping_start.anchor
                                                                 : NULL);
}

/* From the latest event. The caller frees *value, whatever happens. */
static train_status_t read_value(reader_t *self, int depth, json_t **value)
{
    AUTO_FREE char *anchor = anchor_of(&self->event) ? string_copy(anchor_of(&self->event)) : NULL;
    if (anchor_of(&self->event) && !anchor)
        return FAIL_MEMORY();
    int64_t weight_before = self->weight;
    train_status_t status = self->event.type == YAML_ALIAS_EVENT ? read_alias(self, depth, value)
                            : self->event.type == YAML_SCALAR_EVENT
                                ? read_scalar(self, value)
                                : read_container(self, depth, value);
    TRY(status);
    if (!*value
        || (anchor
            && json_object_set_new(
                self->anchors, anchor,
                json_pack("[OI]", *value, (json_int_t)(self->weight - weight_before)))))
        return FAIL_MEMORY();
    return TRAIN_OK;
}

/* An empty document, as after a last "---", is none. */
static train_status_t read_stream(reader_t *self, json_t **object)
{
    for (;;) {
        TRY(advance(self));
        if (self->event.type == YAML_STREAM_END_EVENT)
            return *object || (*object = json_object()) ? TRAIN_OK : FAIL_MEMORY();
        if (self->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        TRY(advance(self));
        yaml_mark_t start = self->place;
        json_auto_t *value = NULL;
        TRY(read_value(self, 0, &value));
        self->place = start;
        if (json_is_null(value))
            continue;
        if (*object)
            return FAIL(TRAIN_ERR_FORMAT,
                        "a second document begins; give each as a file of its own");
        if (!json_is_object(value) || document_unevaluated(value))
            return FAIL(TRAIN_ERR_FORMAT, "expected a mapping, with lines such as \"lr: 0.1\"");
        *object = json_incref(value);
    }
}

train_status_t yaml_parse(const char *text, size_t size, const char *origin, json_t **object)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!libyaml.is_loaded)
        return FAIL(TRAIN_ERR_UNAVAILABLE, "%s: reading YAML needs libyaml, which is not installed",
                    origin);
    json_auto_t *anchors = json_object(), *read = NULL;
    reader_t self = {.anchors = anchors};
    if (!anchors || !libyaml.open(&self.parser))
        return FAIL_MEMORY();
    libyaml.set_input(&self.parser, (const unsigned char *)text, size);
    train_status_t status = read_stream(&self, &read);
    libyaml.forget(&self.event);
    libyaml.close(&self.parser);
    if (status != TRAIN_OK && status != TRAIN_ERR_MEMORY)
        return FAIL(status, "%s: line %zu, column %zu: %s", origin, self.place.line + 1,
                    self.place.column + 1, train_last_error());
    *object = status == TRAIN_OK ? json_incref(read) : NULL;
    return status;
}
