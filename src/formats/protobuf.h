/* The protobuf wire format. Every field is written, zero or not, as "one of" needs. */
#pragma once

#include "base/base.h"

enum {
    PROTO_VARINT = 0,
    PROTO_FIXED64 = 1,
    PROTO_BYTES = 2,
    PROTO_FIXED32 = 5
};
enum {
    PROTO_VARINT_ROOM = 10
};

/* The put functions write into room that the caller has made, and return the new end. */

static inline char *proto_put_varint(char *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out = (char)value;
    return out + 1;
}

static inline char *proto_put_key(char *out, unsigned field, unsigned wire_type)
{
    return proto_put_varint(out, field << 3 | wire_type);
}

static inline char *put_little_endian(char *out, uint64_t value, size_t size)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    memcpy(out, &value, size);
    return out + size;
}

void proto_int(buffer_t *out, unsigned field, int64_t value);
void proto_double(buffer_t *out, unsigned field, double value);
void proto_float(buffer_t *out, unsigned field, float value);
/* An element of a packed array, between proto_begin and proto_end. */
void proto_packed_double(buffer_t *out, double value);
void proto_bytes(buffer_t *out, unsigned field, const void *data, size_t size);
void proto_text(buffer_t *out, unsigned field, const char *text);

/* A nested message: pass what proto_begin returns to proto_end. */
size_t proto_begin(buffer_t *out, unsigned field);
void proto_end(buffer_t *out, size_t begun);

uint64_t get_little_endian(const char *bytes, size_t size);

typedef struct proto_reader {
    const char *at, *end;
} proto_reader_t;

typedef struct proto_field {
    uint64_t number, integer; /* a fixed-size field gives its bits */
    proto_reader_t bytes;     /* empty unless it has a length */
} proto_field_t;

/* False at the end, or at a malformed field, before which `at` then stays. */
bool proto_next(proto_reader_t *reader, proto_field_t *field);
