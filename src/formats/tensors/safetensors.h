/* The header of a safetensors file, with what torch's distributed checkpoints and we add to its
 * metadata. docs/trial-directory.md describes it. */
#pragma once

#include "formats/tensors/box.h"

enum {
    HEADER_LENGTH_BYTES = 8, /* the number that starts a file */
    MOST_HEADER_BYTES = 100000000,
    /* Each block of the data has a checksum. It is still in the CPU's cache after being read. */
    CHECKED_BLOCK_BYTES = 256 << 10,
    CHECKSUM_DIGITS = 8
};

#define SAFETENSORS_SUFFIX ".safetensors"
#define METADATA_KEY "__metadata__"
/* In a shard's metadata: by a name that has no data of its own, the one whose data it shares. */
#define TIES_KEY "tied"
/* The checksums come first, so that one can be read without parsing anything. */
#define CHECKSUMS_OPENING "{\"" METADATA_KEY "\":{\"crc32c_of_256k_blocks\":\""
#define CHECKSUMS_OFFSET (HEADER_LENGTH_BYTES + sizeof CHECKSUMS_OPENING - 1)

static inline uint64_t checked_blocks_in(uint64_t bytes)
{
    return (bytes + CHECKED_BLOCK_BYTES - 1) / CHECKED_BLOCK_BYTES;
}

static inline void checksum_to_digits(char digits[CHECKSUM_DIGITS], uint32_t checksum)
{
    for (int i = CHECKSUM_DIGITS; i-- > 0; checksum >>= 4)
        digits[i] = "0123456789abcdef"[checksum & 15];
}

/* Of a file of tensors, and of Hugging Face's list of which file has which. A hidden one is
 * neither: editors and other systems leave those beside the real ones. */
bool safetensors_is_file_name(const char *name);
bool safetensors_is_index_name(const char *name);

/* The part of a tensor that one file holds. */
typedef struct tensor_entry {
    const char *name;
    box_t box, whole;
    uint64_t at, bytes; /* within the data */
    /* If we lack its type or it has too many axes, `dtype` is 0 and the box is of its bytes. This
     * is then its "dtype" and "shape", as a JSON object, unless those are unsound or it is a shard.
     */
    const char *foreign;
    train_dtype_t dtype;
    bool is_placed;   /* the file says where the box lies */
    bool knows_whole; /* and what shape the tensor has */
    bool is_per_rank, is_resume_only;
    bool is_absent;      /* an index lists it, and its file lacks it */
    bool is_odd_replica; /* a rank's own version of a box that differs from the lowest holder's */
} tensor_entry_t;

/* Sorts structs that start with an entry so that each is aligned to its type, and sets their `at`
 * and `bytes`. Returns the size of the data. */
uint64_t safetensors_arrange(void *entries, size_t count, size_t stride);

/* All that comes before the data, into an empty buffer. A shard of a checkpoint also gets the
 * entries' places, and room for checksums. `metadata` is an object of texts, or NULL. */
train_status_t safetensors_format(buffer_t *header, const void *entries, size_t count,
                                  size_t stride, bool is_shard, json_t *metadata);

typedef struct safetensors {
    json_t *source, *ties;           /* they own the names */
    LIST_OF(tensor_entry_t) entries; /* in the order of the data; then tied names, which share it */
    strings_t foreign;               /* the texts of those */
    bool has_checksums;
} safetensors_t;

/* From the header's text, into a zeroed struct. It checks that the entries fill `data_bytes`
 * exactly. `path` is for errors. */
train_status_t safetensors_parse(safetensors_t *file, const char *text, size_t size,
                                 uint64_t data_bytes, const char *path);
void safetensors_free(safetensors_t *file);
