/* The table of metric names. Each gets a small id and a record that never moves. Any thread may
 * look one up, without a lock. */
#pragma once

#include "base/base.h"

enum {
    NAME_MAX_BYTES = 255,
    NAMES_MAX = 100000
};

/* Starts the names of the readings that the library adds by itself. */
#define SYSTEM_PREFIX "system/"

typedef struct name {
    uint32_t id; /* from 0, in order of arrival */
    uint32_t hash;
    uint16_t length, key_length;
    const char *key; /* ready for a JSON line: quoted, with its colon */
    char text[];
} name_t;

typedef struct names names_t;

names_t *names_create(void);
void names_destroy(names_t *names);

const name_t *names_find(const names_t *names, const char *text, size_t length);
/* Finds or adds a name; fails for one that breaks the rules in train.h. */
train_status_t names_intern(names_t *names, const char *text, size_t length, const name_t **name);
const name_t *names_get(const names_t *names, uint32_t id);
