#include "formats/protobuf.h"

static void append_head(buffer_t *out, unsigned field, unsigned wire_type, uint64_t value)
{
    char *room = buffer_room(out, 2 * (size_t)PROTO_VARINT_ROOM);
    if (!room)
        return;
    char *end = proto_put_key(room, field, wire_type);
    end = wire_type == PROTO_FIXED64   ? put_little_endian(end, value, 8)
          : wire_type == PROTO_FIXED32 ? put_little_endian(end, value, 4)
                                       : proto_put_varint(end, value);
    out->size += (size_t)(end - room);
}

void proto_int(buffer_t *out, unsigned field, int64_t value)
{
    append_head(out, field, PROTO_VARINT, (uint64_t)value);
}

void proto_double(buffer_t *out, unsigned field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    append_head(out, field, PROTO_FIXED64, bits);
}

void proto_float(buffer_t *out, unsigned field, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    append_head(out, field, PROTO_FIXED32, bits);
}

void proto_packed_double(buffer_t *out, double value)
{
    char bytes[sizeof value];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_little_endian(bytes, bits, sizeof bytes);
    buffer_append(out, bytes, sizeof bytes);
}

void proto_bytes(buffer_t *out, unsigned field, const void *data, size_t size)
{
    append_head(out, field, PROTO_BYTES, size);
    buffer_append(out, data, size);
}

void proto_text(buffer_t *out, unsigned field, const char *text)
{
    proto_bytes(out, field, text, strlen(text));
}

/* Leaves one byte for the length, which is enough for most messages. */
size_t proto_begin(buffer_t *out, unsigned field)
{
    append_head(out, field, PROTO_BYTES, 0);
    return out->size;
}

void proto_end(buffer_t *out, size_t begun)
{
    char length[PROTO_VARINT_ROOM];
    size_t size = out->size - begun;
    size_t extra = (size_t)(proto_put_varint(length, size) - length) - 1;
    if (out->failed || !buffer_room(out, extra))
        return;
    if (extra)
        memmove(out->data + begun + extra, out->data + begun, size);
    memcpy(out->data + begun - 1, length, extra + 1);
    out->size += extra;
}

uint64_t get_little_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | (unsigned char)bytes[size];
    return value;
}

static bool read_varint(proto_reader_t *reader, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        *value |= (uint64_t)(*reader->at & 0x7f) << shift;
        if (!(*reader->at++ & 0x80))
            return true;
    }
    return false;
}

bool proto_next(proto_reader_t *reader, proto_field_t *field)
{
    proto_reader_t rest = *reader;
    uint64_t key, integer = 0;
    if (!read_varint(&rest, &key))
        return false;
    uint64_t type = key & 7, size = type == PROTO_FIXED64 ? 8 : type == PROTO_FIXED32 ? 4 : 0;
    bool known = size || (type == PROTO_VARINT && read_varint(&rest, &integer))
                 || (type == PROTO_BYTES && read_varint(&rest, &size));
    if (!known || size > (uint64_t)(rest.end - rest.at))
        return false;
    if (type == PROTO_FIXED64 || type == PROTO_FIXED32)
        integer = get_little_endian(rest.at, size);
    *field =
        (proto_field_t){key >> 3, integer, {rest.at, rest.at + (type == PROTO_BYTES ? size : 0)}};
    reader->at = rest.at + size;
    return true;
}
