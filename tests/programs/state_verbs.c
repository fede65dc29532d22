/* Tensors whose every byte follows from their name, a version and its place in the whole. */
#include "script.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <train/state.h>
#include <unistd.h>

enum {
    MOST_TENSORS = 10100,
    PIECE_BYTES = 16384,
    UNTOUCHED = 0xee
};

typedef struct held {
    train_tensor_t tensor;
    unsigned char *bytes; /* where it really is */
    size_t item_bytes, size;
    double copy_s;
    bool is_broken, is_slow, crashes, drifts, is_poisoned;
} held_t;

/* Bytes are worked out in a piece of scratch, and go to and from a tensor by memcpy and memcmp. A
 * sanitizer checks those a range at a time, which is many times faster than byte by byte. */
#define ON_SCRATCH __attribute__((noinline, no_sanitize("thread", "address", "undefined")))

static held_t *held[MOST_TENSORS];
static size_t held_count;
static atomic_size_t copied_to_host;

static const struct {
    const char *name;
    size_t bytes;
} types[] = {{"none", 1}, {"F32", 4},  {"F64", 8},     {"F16", 2},    {"BF16", 2}, {"I8", 1},
             {"I16", 2},  {"I32", 4},  {"I64", 8},     {"U8", 1},     {"U16", 2},  {"U32", 4},
             {"U64", 8},  {"BOOL", 1}, {"F8_E4M3", 1}, {"F8_E5M2", 1}};

static int read_axes(const char *text, int64_t *numbers)
{
    int count = 0;
    for (char *end; *text && strcmp(text, "-") != 0; text = end + (*end == 'x'))
        numbers[count++] = strtoll(text, &end, 10);
    return count;
}

static int copy_for_device(void *to, const void *from, size_t bytes, bool to_host, void *user)
{
    const held_t *one = user;
    size_t offset = (size_t)((const char *)(to_host ? from : to) - (char *)one->tensor.data);
    if (offset > one->size || bytes > one->size - offset)
        abort();
    while (one->is_slow && access("copy-may-go", F_OK) != 0)
        script_sleep(0.01);
    script_sleep(to_host ? one->copy_s : 0);
    atomic_fetch_add(&copied_to_host, to_host ? bytes : 0);
    if (one->crashes)
        memcpy(to, from, bytes);
    memcpy(to_host ? to : one->bytes + offset, to_host ? one->bytes + offset : from, bytes);
    return one->is_broken ? 700 : 0;
}

static void split_along(const script_t *script, train_tensor_t *tensor, int axis)
{
    tensor->layout = TRAIN_SHARDED;
    memcpy(tensor->extent, tensor->shape, sizeof tensor->extent);
    train_shard(tensor->shape[axis], train_get_world_rank(script->ctx),
                train_get_world_size(script->ctx), &tensor->offset[axis], &tensor->extent[axis]);
}

static void take_option(const script_t *script, held_t *one, const char *word)
{
    train_tensor_t *tensor = &one->tensor;
    if (!strcmp(word, "rows") || !strcmp(word, "columns"))
        split_along(script, tensor, *word == 'c');
    if (!strncmp(word, "at=", 3)) {
        tensor->layout = TRAIN_SHARDED;
        read_axes(word + 3, tensor->offset);
    }
    if (!strncmp(word, "extent=", 7))
        read_axes(word + 7, tensor->extent);
    if (!strcmp(word, "own"))
        tensor->layout = TRAIN_PER_RANK;
    tensor->optional |= !strcmp(word, "optional");
    tensor->fenced |= !strcmp(word, "fenced");
    one->drifts |= !strcmp(word, "drifting");
    one->is_broken |= !strcmp(word, "broken");
    one->is_slow |= !strcmp(word, "slow");
    one->crashes |= !strcmp(word, "crashing");
    if (!strncmp(word, "takes=", 6))
        one->copy_s = strtod(word + 6, NULL);
    if (!strcmp(word, "device") || one->copy_s > 0 || one->is_broken || one->is_slow
        || one->crashes)
        tensor->copy = copy_for_device;
}

static const int64_t *extent_of(const train_tensor_t *tensor)
{
    return tensor->layout == TRAIN_SHARDED ? tensor->extent : tensor->shape;
}

static size_t place_of(const char *name)
{
    size_t place = 0;
    while (place < held_count && strcmp(held[place]->tensor.name, name) != 0)
        place++;
    return place;
}

static void add_at(script_t *script, char **words, size_t place)
{
    held_t *one = calloc(1, sizeof *one);
    train_tensor_t *tensor = &one->tensor;
    *tensor = (train_tensor_t){TRAIN_TENSOR_HEAD, .name = strdup(words[0]), .user = one};
    while (strcmp(types[tensor->dtype].name, words[1]) != 0)
        tensor->dtype++;
    tensor->ndim = read_axes(words[2], tensor->shape);
    for (char **word = words + 3; *word; word++)
        take_option(script, one, *word);
    one->size = one->item_bytes = types[tensor->dtype].bytes;
    for (int axis = 0; axis < tensor->ndim; axis++)
        one->size *= (size_t)extent_of(tensor)[axis];
    one->bytes = memset(malloc(one->size + 1), UNTOUCHED, one->size);
    /* Any touch of a device's memory is a crash. */
    tensor->data = tensor->copy
                       ? mmap(NULL, one->size + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                       : one->bytes;

    held[place] = one;
    held_count += place == held_count;
    script->status = train_state_add(script->ctx, tensor);
}

VERB(tensor)
{
    add_at(script, words, place_of(words[0]));
}

VERB(tensors)
{
    for (int i = 0; i < (int)script_number(script, words[0]); i++) {
        char name[32];
        snprintf(name, sizeof name, "layer.%d", i);
        add_at(script, (char *[]){name, "F32", "5x3", i % 2 ? "rows" : NULL, NULL}, held_count);
    }
}

static size_t piece_of(size_t left)
{
    return left < PIECE_BYTES ? left : PIECE_BYTES;
}

/* tests/jobs/state_files.py has the same pattern. */
ON_SCRATCH static void make_pattern(unsigned char *piece, size_t size, uint64_t first)
{
    for (size_t i = 0; i < size; i++) {
        uint64_t mixed = (first + i) * UINT64_C(0x9e3779b97f4a7c15);
        piece[i] = (unsigned char)((mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 56);
    }
}

/* Sets its bytes, or compares them. */
static bool walk_pattern(const script_t *script, const held_t *one, uint64_t version, bool sets)
{
    const train_tensor_t *tensor = &one->tensor;
    uint64_t seed = version * 1000003 + (tensor->layout == TRAIN_PER_RANK ? 77 * script->rank : 0);
    for (const char *at = tensor->name; *at; at++)
        seed = seed * 31 + (unsigned char)*at;
    size_t row_bytes =
        one->item_bytes * (size_t)(tensor->ndim ? extent_of(tensor)[tensor->ndim - 1] : 1);
    unsigned char piece[PIECE_BYTES];
    for (size_t start = 0; start < one->size; start += row_bytes) {
        uint64_t left = start / one->item_bytes, first = 0, stride = one->item_bytes;
        for (int axis = tensor->ndim; axis-- > 0; stride *= (uint64_t)tensor->shape[axis]) {
            uint64_t extent = (uint64_t)extent_of(tensor)[axis];
            first += (left % extent + (uint64_t)tensor->offset[axis]) * stride;
            left /= extent;
        }
        for (size_t at = 0; at < row_bytes; at += PIECE_BYTES) {
            size_t size = piece_of(row_bytes - at);
            make_pattern(piece, size, seed + first + at);
            if (sets)
                memcpy(one->bytes + start + at, piece, size);
            else if (memcmp(one->bytes + start + at, piece, size) != 0)
                return false;
        }
    }
    return true;
}

VERB(fill)
{
    for (size_t i = 0; i < held_count; i++)
        walk_pattern(script, held[i], (uint64_t)script_number(script, words[0]), true);
}

static bool is_untouched(const held_t *one)
{
    return !one->size
           || (one->bytes[0] == UNTOUCHED && !memcmp(one->bytes, one->bytes + 1, one->size - 1));
}

VERB(check)
{
    char report[4096] = "";
    for (size_t i = 0, used = 0; i < held_count && used < sizeof report / 2; i++)
        if (!walk_pattern(script, held[i], (uint64_t)script_number(script, words[0]), false))
            used += (size_t)snprintf(report + used, sizeof report - used, " %s=%s",
                                     held[i]->tensor.name,
                                     is_untouched(held[i]) ? "untouched" : "WRONG");
    printf("check %d%s\n", script->rank, *report ? report : " right");
}

VERB(spoil)
{
    const held_t *one = held[place_of(words[0])];
    one->bytes[one->size / 2] ^= 1;
}

/* The pattern's bytes are often NaNs. These never are, and each follows from all that came before,
 * so that nothing which a resume gets wrong can heal. */
ON_SCRATCH static void evolve_piece(unsigned char *piece, unsigned salt)
{
    for (size_t i = 0; i < PIECE_BYTES; i++)
        piece[i] = (unsigned char)((piece[i] * 5 + salt) % 64);
}

VERB(evolve)
{
    unsigned char piece[PIECE_BYTES] = {0};
    for (size_t i = 0; i < held_count; i++) {
        held_t *one = held[i];
        unsigned salt = (unsigned)script->step + (one->drifts ? 5 * (unsigned)script->rank : 0);
        if (is_untouched(one))
            walk_pattern(script, one, 0, true);
        for (size_t at = 0; at < one->size; at += PIECE_BYTES) {
            size_t size = piece_of(one->size - at);
            evolve_piece(memcpy(piece, one->bytes + at, size), salt);
            memcpy(one->bytes + at, piece, size);
        }
        if (one->is_poisoned && one->size)
            memset(one->bytes + one->size - one->item_bytes, 0xff, one->item_bytes);
    }
}

VERB(poison)
{
    held_t *one = held[place_of(words[0])];
    one->is_poisoned = !words[1];
    memset(one->bytes + one->size - one->item_bytes, words[1] ? 0 : 0xff, one->item_bytes);
}

VERB(dump)
{
    const held_t *one = held[place_of(words[0])];
    char path[64];
    snprintf(path, sizeof path, "%s.%d", words[1], script->rank);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(one->bytes, 1, one->size, file) != one->size || fclose(file))
        abort();
}

VERB(find)
{
    train_tensor_t found;
    char text[256] = "absent";
    if (train_state_find(script->ctx, words[0], &found)) {
        int used = snprintf(text, sizeof text, "%s%s", found.layout == TRAIN_PER_RANK ? "own " : "",
                            types[found.dtype].name);
        for (int axis = 0; axis < found.ndim; axis++)
            used +=
                snprintf(text + used, sizeof text - (size_t)used, " %" PRId64, found.shape[axis]);
    }
    printf("find %d %s %s\n", script->rank, words[0], text);
}

VERB(directory)
{
    const char *path = train_get_checkpoint(script->ctx, NULL);
    printf("directory %s\n", path ? path : "none");
}

VERB(directory_in_child)
{
    fflush(stdout);
    if (fork() == 0) {
        directory(script, words);
        _exit(fflush(stdout));
    }
    wait(NULL);
}

VERB(bytes_read)
{
    char line[64];
    FILE *file = fopen("/proc/self/io", "r");
    if (!file || !fgets(line, sizeof line, file) || fclose(file))
        abort();
    fputs(line, stdout);
}

VERB(bytes_copied)
{
    printf("copied %zu\n", atomic_load(&copied_to_host));
}

VERB(restore)
{
    script->status = train_state_restore(script->ctx, &script->step);
    script->has_restored = true;
    script->restored_step = script->step;
    if (script->status == TRAIN_OK)
        printf("restored %d at %" PRId64 "\n", script->rank, script->step);
}

VERB(state_save)
{
    script->status = train_state_save(
        script->ctx, words[0] ? (int64_t)script_number(script, words[0]) : script->step + 1);
}

VERB(state_save_every)
{
    if ((script->step + 1) % (int64_t)script_number(script, words[0]) == 0)
        script->status = train_state_save(script->ctx, script->step + 1);
}

VERB(state_save_if_due)
{
    script->status = train_state_save_if_due(script->ctx, script->step + 1);
    if (!words[0] && (script->leaving = train_get_stop_reason(script->ctx)))
        printf("stop %d after step %" PRId64 "\n", script->rank, script->step);
}

/* Logs which data the step has, and a loss that is the first word for the data of any other. */
VERB(learn)
{
    int64_t data_step = train_data_step(script->ctx, script->step);
    double loss = 1 + (double)(data_step % 3) / 8;
    for (char **bad = words[0] ? words + 1 : words; *bad; bad++)
        loss = strtoll(*bad, NULL, 10) == data_step ? strtod(words[0], NULL) : loss;
    train_log(script->ctx, "data", (double)data_step);
    train_log(script->ctx, "loss", loss);
}

VERB(reason)
{
    printf("reason %d\n", train_get_stop_reason(script->ctx));
}

VERB(fence)
{
    script->status = train_state_fence(script->ctx);
}

VERB(state_wait)
{
    script->status = train_state_wait(script->ctx);
}

VERB(replicas)
{
    script->status = train_state_check_replicas(script->ctx);
}

const verb_t state_verbs[] = {{"tensor", tensor, false},
                              {"tensors", tensors, false},
                              {"fill", fill, false},
                              {"check", check, false},
                              {"spoil", spoil, false},
                              {"evolve", evolve, false},
                              {"poison", poison, false},
                              {"dump", dump, false},
                              {"find", find, false},
                              {"directory", directory, false},
                              {"directory_in_child", directory_in_child, false},
                              {"reason", reason, false},
                              {"learn", learn, false},
                              {"bytes_read", bytes_read, false},
                              {"bytes_copied", bytes_copied, false},
                              {"restore", restore, false},
                              {"state_save", state_save, false},
                              {"state_save_every", state_save_every, false},
                              {"state_save_if_due", state_save_if_due, false},
                              {"fence", fence, false},
                              {"state_wait", state_wait, false},
                              {"replicas", replicas, false},
                              {0}};
