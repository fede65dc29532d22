/* A rank's latest collectives, where its wrapper can read them whatever the rank is doing.
 *
 * Nothing names a communicator alike on all its ranks, but its members do. So those with the same
 * members share a group, in which a correct program's blocking calls have one order on every rank.
 * The program names the groups of other libraries itself.
 */
#pragma once

#include "base/base.h"

enum {
    FLIGHT_CALLS = 32, /* of a group. The oldest may be half overwritten */
    FLIGHT_GROUPS = 64,
    FLIGHT_TYPES = 32,
    FLIGHT_TYPE_NAME_BYTES = 32
};

typedef struct flight_call {
    int64_t step;
    int64_t bytes;   /* -1 if the ranks need not agree on them */
    uint32_t digest; /* of all calls so far, whatever their order */
    int32_t count;   /* -1 if only the bytes are known */
    int32_t root;    /* -1 for none */
    uint16_t span;   /* in the shared status's table; 0 for none */
    uint16_t name;   /* of the call, in the same table */
    uint8_t type;    /* 0 for one with no name here */
} flight_call_t;

typedef struct flight_group {
    _Atomic uint64_t count; /* call N, from 1, is at N % FLIGHT_CALLS */
    atomic_bool is_open;    /* the rank is inside the latest */
    /* Several threads have used several communicators, or nonblocking calls have: ranks may then
     * differ in their order. Nothing more is recorded. */
    atomic_bool is_unordered;
    bool is_nonblocking;
    uint16_t name; /* in the table of spans, if the program has named it. Its size is then 0 */
    int32_t size, own_place;
    int32_t first, stride; /* of the members' world ranks. The second is 0 if they are uneven */
    uint64_t id;
    flight_call_t calls[FLIGHT_CALLS];
} flight_group_t;

typedef struct flight_record {
    _Atomic uint32_t group_count;
    atomic_bool is_kept;  /* and has no gaps */
    atomic_bool is_full;  /* so it lacks some groups */
    atomic_bool sees_mpi; /* or else only the library's calls */
    char types[FLIGHT_TYPES][FLIGHT_TYPE_NAME_BYTES];
    flight_group_t groups[FLIGHT_GROUPS];
} flight_record_t;
