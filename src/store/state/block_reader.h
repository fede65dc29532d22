/* Reads ranges of a stored file's data, and checks each block that they touch. */
#pragma once

#include "store/state/inventory.h"

enum {
    CHECKSUMS_AT_A_TIME = 512
};

/* Zero all but the first two fields. */
typedef struct block_reader {
    const inventory_t *inventory;
    uint8_t *verified; /* or NULL. It gains a bit for each block of the inventory that was sound */

    const stored_file_t *stored;
    file_t *file; /* the inventory's, or else the next */
    file_t opened;
    char *kept; /* the latest block of which only a part was wanted */
    uint64_t kept_block, first_checksum;
    char checksums[CHECKSUMS_AT_A_TIME * CHECKSUM_DIGITS];
} block_reader_t;

/* TRAIN_ERR_FORMAT names a file that is missing, cut or changed. */
train_status_t block_reader_read(block_reader_t *reader, size_t file, uint64_t at, char *to,
                                 size_t bytes);
void block_reader_close(block_reader_t *reader);
