/* Functions whose names jansson, zlib or libtrain also use, as other code might define them. Each
 * counts its calls, and returns nothing that its namesake could. */
int own_calls;

#define OWN(name) \
    long name(void); \
    long name(void) \
    { \
        own_calls++; \
        return 42; \
    }

OWN(json_object)
OWN(json_array)
OWN(json_string)
OWN(json_object_get)
OWN(json_array_get)
OWN(json_object_size)
OWN(json_delete)
OWN(json_read)
OWN(file_open)
OWN(crc32)
OWN(deflate)
OWN(deflateReset)
OWN(adler32)
