/* jansson's functions, as hidden ones of ours that pass each call on to the real library. Other
 * JSON libraries use the same names for other things, and a program may have one. To call a further
 * function of jansson's, add it to the list. */
#include "base/libraries/private_library.h"

/* It is not defined where jansson is a static library, which is then simply linked. */
#ifdef TRAIN_JANSSON_DIRECTORY

/* The type, the name, the parameters, the arguments, and the result if jansson cannot be loaded. */
/* clang-format off */
#define FOR_EACH_CALL(X) \
    X(json_t *, json_object, (void), (), NULL) \
    X(json_t *, json_array, (void), (), NULL) \
    X(json_t *, json_true, (void), (), NULL) \
    X(json_t *, json_false, (void), (), NULL) \
    X(json_t *, json_null, (void), (), NULL) \
    X(json_t *, json_string, (const char *value), (value), NULL) \
    X(json_t *, json_stringn, (const char *value, size_t len), (value, len), NULL) \
    X(json_t *, json_integer, (json_int_t value), (value), NULL) \
    X(json_t *, json_real, (double value), (value), NULL) \
    X(json_t *, json_copy, (json_t *value), (value), NULL) \
    X(json_t *, json_deep_copy, (const json_t *value), (value), NULL) \
    X(int, json_equal, (const json_t *value1, const json_t *value2), (value1, value2), 0) \
    X(size_t, json_object_size, (const json_t *object), (object), 0) \
    X(json_t *, json_object_get, (const json_t *object, const char *key), (object, key), NULL) \
    X(int, json_object_set_new, (json_t *object, const char *key, json_t *value), (object, key, value), -1) \
    X(int, json_object_set_new_nocheck, (json_t *object, const char *key, json_t *value), (object, key, value), -1) \
    X(int, json_object_del, (json_t *object, const char *key), (object, key), -1) \
    X(int, json_object_clear, (json_t *object), (object), -1) \
    X(int, json_object_update, (json_t *object, json_t *other), (object, other), -1) \
    X(int, json_object_update_missing, (json_t *object, json_t *other), (object, other), -1) \
    X(void *, json_object_iter, (json_t *object), (object), NULL) \
    X(void *, json_object_iter_at, (json_t *object, const char *key), (object, key), NULL) \
    X(void *, json_object_key_to_iter, (const char *key), (key), NULL) \
    X(void *, json_object_iter_next, (json_t *object, void *iter), (object, iter), NULL) \
    X(const char *, json_object_iter_key, (void *iter), (iter), NULL) \
    X(json_t *, json_object_iter_value, (void *iter), (iter), NULL) \
    X(size_t, json_array_size, (const json_t *array), (array), 0) \
    X(json_t *, json_array_get, (const json_t *array, size_t index), (array, index), NULL) \
    X(int, json_array_set_new, (json_t *array, size_t index, json_t *value), (array, index, value), -1) \
    X(int, json_array_append_new, (json_t *array, json_t *value), (array, value), -1) \
    X(int, json_array_insert_new, (json_t *array, size_t index, json_t *value), (array, index, value), -1) \
    X(int, json_array_remove, (json_t *array, size_t index), (array, index), -1) \
    X(int, json_array_clear, (json_t *array), (array), -1) \
    X(int, json_array_extend, (json_t *array, json_t *other), (array, other), -1) \
    X(const char *, json_string_value, (const json_t *string), (string), NULL) \
    X(size_t, json_string_length, (const json_t *string), (string), 0) \
    X(json_int_t, json_integer_value, (const json_t *integer), (integer), 0) \
    X(int, json_integer_set, (json_t *integer, json_int_t value), (integer, value), -1) \
    X(double, json_real_value, (const json_t *real), (real), 0) \
    X(double, json_number_value, (const json_t *json), (json), 0) \
    X(json_t *, json_vpack_ex, (json_error_t *error, size_t flags, const char *fmt, va_list ap), (error, flags, fmt, ap), NULL) \
    X(json_t *, json_vsprintf, (const char *fmt, va_list ap), (fmt, ap), NULL) \
    X(json_t *, json_loadb, (const char *buffer, size_t buflen, size_t flags, json_error_t *error), (buffer, buflen, flags, error), NULL) \
    X(json_t *, json_load_callback, (json_load_callback_t callback, void *data, size_t flags, json_error_t *error), (callback, data, flags, error), NULL)
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define POINTER(type, name, parameters, arguments, otherwise) type(*name) parameters;
#define ENTRY(type, name, parameters, arguments, otherwise) {#name, &jansson.name},
#define FORWARD(type, name, parameters, arguments, otherwise) \
    type name parameters \
    { \
        return is_loaded() ? jansson.name arguments : otherwise; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static struct {
    FOR_EACH_CALL(POINTER)
    void (*json_delete)(json_t *json);
    void (*json_set_alloc_funcs)(json_malloc_t malloc_fn, json_free_t free_fn);
} jansson;

static atomic_bool loaded;

static void load(void)
{
    static const library_function_t functions[] = {
        {"json_delete", &jansson.json_delete},
        {"json_set_alloc_funcs", &jansson.json_set_alloc_funcs},
        FOR_EACH_CALL(ENTRY)};
    atomic_store(&loaded, private_library_load("libjansson.so.4", TRAIN_JANSSON_DIRECTORY,
                                               functions, COUNT_OF(functions)));
}

/* Without the library, every call fails as it does for want of memory. */
static bool is_loaded(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (atomic_load(&loaded) || (pthread_once(&once, load) == 0 && atomic_load(&loaded)))
        return true;
    errno = ENOMEM;
    return false;
}

FOR_EACH_CALL(FORWARD)

void json_delete(json_t *json)
{
    if (is_loaded())
        jansson.json_delete(json);
}

void json_set_alloc_funcs(json_malloc_t malloc_fn, json_free_t free_fn)
{
    if (is_loaded())
        jansson.json_set_alloc_funcs(malloc_fn, free_fn);
}

json_t *json_pack(const char *fmt, ...)
{
    va_list arguments;
    va_start(arguments, fmt);
    json_t *value = json_vpack_ex(NULL, 0, fmt, arguments);
    va_end(arguments);
    return value;
}

json_t *json_sprintf(const char *fmt, ...)
{
    va_list arguments;
    va_start(arguments, fmt);
    json_t *value = json_vsprintf(fmt, arguments);
    va_end(arguments);
    return value;
}

#endif
