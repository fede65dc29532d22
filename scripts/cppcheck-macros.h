/* cppcheck does not read system headers, and must know that these macros of jansson's are loops. */
#define json_object_foreach(object, key, value) \
    for (key = json_first_key(object); key && (value = json_value_of(key)); key = json_next_key(key))
#define json_array_foreach(array, index, value) \
    for (index = 0; (value = json_array_get(array, index)); index++)
