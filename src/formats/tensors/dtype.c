#include "formats/tensors/dtype.h"

static const struct {
    const char *name;
    size_t size;
    uint64_t last_number; /* without the sign, any greater bits are a NaN; 0 if it has none */
} types[] = {
    [0] = {"an unknown type", 0, 0},
    [TRAIN_F32] = {"F32", 4, 0x7f800000},
    [TRAIN_F64] = {"F64", 8, UINT64_C(0x7ff0000000000000)},
    [TRAIN_F16] = {"F16", 2, 0x7c00},
    [TRAIN_BF16] = {"BF16", 2, 0x7f80},
    [TRAIN_I8] = {"I8", 1, 0},
    [TRAIN_I16] = {"I16", 2, 0},
    [TRAIN_I32] = {"I32", 4, 0},
    [TRAIN_I64] = {"I64", 8, 0},
    [TRAIN_U8] = {"U8", 1, 0},
    [TRAIN_U16] = {"U16", 2, 0},
    [TRAIN_U32] = {"U32", 4, 0},
    [TRAIN_U64] = {"U64", 8, 0},
    [TRAIN_BOOL] = {"BOOL", 1, 0},
    [TRAIN_F8_E4M3] = {"F8_E4M3", 1, 0x7e},
    [TRAIN_F8_E5M2] = {"F8_E5M2", 1, 0x7c},
};

size_t dtype_size(train_dtype_t dtype)
{
    return (size_t)dtype < COUNT_OF(types) ? types[dtype].size : 0;
}

const char *dtype_name(train_dtype_t dtype)
{
    return types[dtype_size(dtype) ? dtype : 0].name;
}

train_dtype_t dtype_from_name(const char *name)
{
    size_t dtype = COUNT_OF(types) - 1;
    while (dtype && !text_equals(name, types[dtype].name))
        dtype--;
    return (train_dtype_t)dtype;
}

/* A word holds several elements. Adding `lift` to their magnitudes carries into the sign of just
 * those that are NaN, so one loop serves every type, and the compiler makes vectors of it. */
bool dtype_has_nan(train_dtype_t dtype, const void *data, size_t bytes)
{
    enum {
        WORDS = 32,
        RUN_BYTES = WORDS * sizeof(uint64_t)
    };
    if (!dtype_size(dtype) || !types[dtype].last_number)
        return false;
    uint64_t sign = UINT64_C(1) << (8 * types[dtype].size - 1);
    uint64_t ones = UINT64_MAX / (sign | (sign - 1)), signs = sign * ones;
    uint64_t lift = (sign - 1 - types[dtype].last_number) * ones, carried = 0;
    char rest[RUN_BYTES] = {0};
    for (size_t at = 0; at < bytes; at += RUN_BYTES) {
        const char *run = (const char *)data + at;
        if (bytes - at < RUN_BYTES)
            run = memcpy(rest, run, bytes - at);
        for (size_t i = 0; i < WORDS; i++) {
            uint64_t word;
            memcpy(&word, run + i * sizeof word, sizeof word);
            carried |= (word & ~signs) + lift;
        }
    }
    return carried & signs;
}

static bool is_float(train_dtype_t dtype)
{
    return dtype_size(dtype) && types[dtype].last_number;
}

bool dtype_converts(train_dtype_t from, train_dtype_t to)
{
    return is_float(from) && is_float(to) && dtype_size(to) > 1;
}

bool dtype_widens(train_dtype_t from, train_dtype_t to)
{
    return dtype_converts(from, to) && dtype_size(to) > dtype_size(from);
}

/* All in whole numbers, since a program may have told the CPU to flush small values to zero. */

#define F32_INFINITY 0x7f800000U
#define F16_INFINITY 0x7c00U
/* The exponent of an F32, less that of an F16 of the same value. */
#define BIAS_GAP 112U
#define F64_INFINITY UINT64_C(0x7ff0000000000000)
/* The exponent of an F64, less that of an F32; and the same for the bits of their fractions. */
#define WIDE_BIAS_GAP UINT64_C(896)
#define WIDE_FRACTION_GAP 29U

static uint32_t shift_rounding(uint64_t bits, uint32_t places)
{
    return (uint32_t)((bits + (UINT64_C(1) << (places - 1)) - 1 + (bits >> places & 1)) >> places);
}

static uint32_t widen_f16(uint32_t size)
{
    if (size >= F16_INFINITY)
        return F32_INFINITY | size << 13;
    if (!size)
        return 0;
    uint32_t places = size < 0x400 ? (uint32_t)__builtin_clz(size) - 21 : 0;
    return (size << places << 13) + ((BIAS_GAP - places) << 23);
}

static uint32_t narrow_to_f16(uint32_t size)
{
    uint32_t exponent = size >> 23;
    if (size > F32_INFINITY)
        return F16_INFINITY | 0x200;
    if (exponent > BIAS_GAP)
        return MIN(shift_rounding(size - (BIAS_GAP << 23), 13), F16_INFINITY);
    return shift_rounding((size & 0x7fffff) | 0x800000, MIN(BIAS_GAP + 14 - exponent, 25));
}

static uint64_t widen_f32(uint32_t size)
{
    if (size >= F32_INFINITY)
        return F64_INFINITY | (uint64_t)size << WIDE_FRACTION_GAP;
    if (!size)
        return 0;
    uint32_t places = size < 0x800000 ? (uint32_t)__builtin_clz(size) - 8 : 0;
    return ((uint64_t)size << places << WIDE_FRACTION_GAP) + ((WIDE_BIAS_GAP - places) << 52);
}

/* On the way to a narrower type it rounds `to_odd`, so that the two roundings act as one. */
static uint32_t narrow_f64(uint64_t size, bool to_odd)
{
    uint64_t exponent = size >> 52, one = UINT64_C(1) << 52;
    if (size > F64_INFINITY)
        return F32_INFINITY | 0x400000;
    if (exponent >= WIDE_BIAS_GAP + 255)
        return F32_INFINITY;
    bool is_normal = exponent > WIDE_BIAS_GAP;
    uint64_t bits = is_normal ? size - (WIDE_BIAS_GAP << 52) : size % one + (exponent ? one : 0);
    uint32_t places =
        WIDE_FRACTION_GAP + (is_normal ? 0 : (uint32_t)MIN(WIDE_BIAS_GAP + 1 - exponent, 25));
    return to_odd ? (uint32_t)(bits >> places) | (bits << (64 - places) != 0)
                  : shift_rounding(bits, places);
}

static uint32_t widen_f8(uint32_t size, train_dtype_t dtype)
{
    if (dtype == TRAIN_F8_E5M2 || !size)
        return widen_f16(size << 8);
    /* Read as an F16, it is 256 times too small. */
    return size == 0x7f ? F32_INFINITY | 0x400000 : widen_f16(size << 7) + (8U << 23);
}

static uint32_t load_as_f32(const char *from, train_dtype_t dtype, bool to_odd)
{
    uint64_t wide;
    uint32_t bits = (uint8_t)*from;
    uint16_t half;
    if (dtype == TRAIN_F8_E4M3 || dtype == TRAIN_F8_E5M2)
        return (bits & 0x80) << 24 | widen_f8(bits & 0x7f, dtype);
    if (dtype == TRAIN_F64) {
        memcpy(&wide, from, sizeof wide);
        return (uint32_t)(wide >> 63 << 31) | narrow_f64(wide << 1 >> 1, to_odd);
    }
    if (dtype == TRAIN_F32) {
        memcpy(&bits, from, sizeof bits);
        return bits;
    }
    memcpy(&half, from, sizeof half);
    bits = half;
    return dtype == TRAIN_BF16 ? bits << 16 : (bits & 0x8000) << 16 | widen_f16(bits & 0x7fff);
}

static void store_f32_as(char *to, train_dtype_t dtype, uint32_t bits)
{
    if (dtype == TRAIN_F32) {
        memcpy(to, &bits, sizeof bits);
        return;
    }
    uint32_t size = bits & 0x7fffffff;
    if (dtype == TRAIN_F64) {
        memcpy(to, &(uint64_t){(uint64_t)(bits >> 31) << 63 | widen_f32(size)}, sizeof(uint64_t));
        return;
    }
    uint32_t narrow = dtype == TRAIN_F16    ? narrow_to_f16(size)
                      : size > F32_INFINITY ? size >> 16 | 0x40
                                            : shift_rounding(size, 16);
    uint16_t half = (uint16_t)((bits >> 16 & 0x8000) | narrow);
    memcpy(to, &half, sizeof half);
}

static bool is_infinite(const char *value, train_dtype_t dtype)
{
    uint64_t wide;
    if (dtype != TRAIN_F64)
        return (load_as_f32(value, dtype, false) & 0x7fffffff) == F32_INFINITY;
    memcpy(&wide, value, sizeof wide);
    return wide << 1 >> 1 == F64_INFINITY;
}

size_t dtype_convert(void *to, train_dtype_t to_type, const void *from, train_dtype_t from_type,
                     size_t count)
{
    size_t to_size = dtype_size(to_type), from_size = dtype_size(from_type), overflows = 0;
    for (size_t i = 0; i < count; i++) {
        char *place = (char *)to + i * to_size;
        const char *value = (const char *)from + i * from_size;
        store_f32_as(place, to_type, load_as_f32(value, from_type, to_type != TRAIN_F32));
        overflows += is_infinite(place, to_type) && !is_infinite(value, from_type);
    }
    return overflows;
}
