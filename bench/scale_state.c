/* Usage: bench_scale_state RANKS
 * What a save and a restore cost rank 0, with the real code, sixteen ranks to a node, in this one
 * process. Every rank writes its file and votes. For the restore, rank 0 is played what the others
 * would send, and their files are gone. */
#include "store/file_names.h"
#include "store/origin/relay.h"
#include "store/origin/restore.h"
#include "store/publish/count.h"
#include "store/publish/publisher.h"
#include "store/state/capture.h"
#include "store/state/survey.h"
#include "timing.h"

enum {
    RANKS_PER_NODE = 16,
    MESSAGE_BYTES = 3968,
    SHARD_FLOATS = 64,
    REPLICA_FLOATS = 1 << 16
};
#define STAGING "trial/" SCRATCH_PREFIX "save"

#define MUST(call) \
    do \
        if ((call) != TRAIN_OK) { \
            fprintf(stderr, "%s: %s\n", #call, train_last_error()); \
            exit(1); \
        } \
    while (0)

/* Of rank 0, leaving out the manifest: its file, and the messages that only carry its list. */
static struct cost {
    int messages, file_calls;
} cost;

static int ranks;
static float shard[SHARD_FLOATS], replica[REPLICA_FLOATS];

/* So many files would take minutes to sync. */
int fsync(int descriptor) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    return descriptor < 0 ? -1 : 0;
}

static int count_file_call(const char *operation, const char *path)
{
    cost.file_calls += strcmp(operation, "alloc") != 0 && !strstr(path, MANIFEST_FILE);
    return 0;
}

static void add_tensors(registry_t *registry, int rank)
{
    const train_tensor_t tensors[] = {
        {TRAIN_TENSOR_HEAD, .name = "replica", .data = replica, .dtype = TRAIN_F32, .ndim = 1,
         .shape = {REPLICA_FLOATS}},
        {TRAIN_TENSOR_HEAD, .name = "shard", .data = shard, .dtype = TRAIN_F32,
         .layout = TRAIN_SHARDED, .ndim = 1, .shape = {(int64_t)ranks * SHARD_FLOATS},
         .offset = {(int64_t)rank * SHARD_FLOATS}, .extent = {SHARD_FLOATS}}};
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        MUST(registry_add(registry, &tensors[i], rank, true, &(bool){false}));
}

static void plan(buffer_t *portions)
{
    buffer_auto_t claims = {0};
    AUTO(odd_replicas_free) odd_replicas_t odd = {0};
    for (int rank = 0; rank < ranks; rank++) {
        AUTO(registry_free) registry_t registry = {0};
        add_tensors(&registry, rank);
        claims_append(&claims, &registry.tensors, rank, false);
    }
    MUST(plan_portions(&claims, ranks, portions, &odd));
}

static train_status_t go_on(void *unused)
{
    (void)unused;
    return TRAIN_OK;
}

static void make_no_room(void *unused, bool is_full)
{
    (void)unused, (void)is_full;
}

static file_seal_t write_file(int rank, const buffer_t *portions)
{
    AUTO(registry_free) registry_t registry = {0};
    AUTO(share_free) share_t share = {0};
    file_seal_t seal;
    add_tensors(&registry, rank);
    MUST(share_make(&registry.tensors, (const portion_t *)portions->data + 2 * (size_t)rank, NULL,
                    rank, &share));
    capture_t capture = {&share, .path = state_file_path(STAGING, rank, ranks), .go_on = go_on,
                         .make_room = make_no_room};
    MUST(capture_copy_early(&capture));
    MUST(capture_finish(&capture, capture_write_unstaged(&capture), &seal));
    return seal;
}

/* As layout_compute would give them, but in linear time. */
static layout_t *make_layouts(void)
{
    layout_t *all = calloc((size_t)ranks, sizeof *all);
    int *leaders = calloc((size_t)ranks, sizeof *leaders);
    MUST(all && leaders ? TRAIN_OK : FAIL_MEMORY());
    for (int rank = 0; rank < ranks; rank++) {
        int node = rank / RANKS_PER_NODE;
        leaders[rank] = node * RANKS_PER_NODE;
        int parent = rank != leaders[rank] ? leaders[rank]
                     : node                ? (node - 1) / TREE_FAN_IN * RANKS_PER_NODE
                                           : -1;
        all[rank] = (layout_t){.rank = rank, .size = ranks, .parent = parent};
        if (parent >= 0)
            all[parent].children[all[parent].child_count++] = rank;
    }
    layout_t real = layout_compute(leaders, ranks, 0);
    MUST(memcmp(real.children, all->children, sizeof real.children) == 0
             ? TRAIN_OK
             : FAIL(TRAIN_ERR_STATE, "the simulated tree is not the real one"));
    free(leaders);
    return all;
}

static bool deliver(void *votes, int rank, vote_message_t kind, const void *bytes, size_t size)
{
    cost.messages += rank == 0 && kind != VOTE_SEALS;
    vote_take_message((vote_t *)votes + rank, kind, bytes, size);
    return true;
}

static void write_and_vote(vote_t *votes, int rank, const buffer_t *portions)
{
    vote_t *vote = &votes[rank];
    file_seal_t seal = write_file(rank, portions);
    MUST(vote_has_heard_children(vote) && count_find_stray_child(vote->layout, STAGING) < 0
             ? TRAIN_OK
             : FAIL(TRAIN_ERR_STATE, "a child is missing"));
    vote_cast(vote, 0, &seal, &(buffer_t){0});
    vote_pass_on(vote);
}

/* Gives the time that the plan and the manifest have taken. */
static double save(void)
{
    buffer_auto_t portions = {0};
    manifest_auto_t manifest = {.next_step = 1, .world_size = ranks, .restore_verifies = true};
    static publisher_t publisher;
    layout_t *layouts = make_layouts();
    vote_t *votes = calloc((size_t)ranks, sizeof *votes);
    MUST(votes ? TRAIN_OK : FAIL_MEMORY());
    double began = now();
    plan(&portions);
    double plan_s = now() - began;
    votes[0] = (vote_t){layouts, deliver, votes, .message_bytes = MESSAGE_BYTES};
    for (int rank = 1; rank < ranks; rank++) {
        votes[rank] = votes[0];
        votes[rank].layout = &layouts[rank];
    }
    for (int rank = ranks - 1; rank > 0; rank--)
        write_and_vote(votes, rank, &portions);

    fault_hook = count_file_call;
    write_and_vote(votes, 0, &portions);
    cost.file_calls += layouts->child_count; /* the hook does not see a stat */
    began = now();
    publisher_init(&publisher, "trial", (retention_t){0});
    MUST(vote_outcome(votes));
    MUST(count_into_manifest(votes, &manifest));
    MUST(publisher_publish(&publisher, &(publication_t){STAGING, .manifest = &manifest}));
    double manifest_s = now() - began;
    fault_hook = NULL;

    saved_error_t verdict = {0};
    vote_decide(votes, &verdict);
    for (int rank = 0; rank < ranks; rank++) {
        vote_pass_on(&votes[rank]);
        cost.messages += rank ? 0 : votes->told;
        MUST(vote_take_verdict(&votes[rank], &verdict) ? TRAIN_OK
                                                       : FAIL(TRAIN_ERR_STATE, "no verdict"));
    }
    free(votes);
    free(layouts);
    return plan_s + manifest_s;
}

/* What every rank has to send in one gather or scatter, end to end. */
typedef struct exchange {
    buffer_t bytes; /* empty for a scatter */
    size_t *starts; /* by rank, and one more */
    bool has_sizes;
} exchange_t;

static exchange_t exchanges[3], *next_exchange = exchanges;

static void prepare_exchanges(const char *checkpoint)
{
    manifest_auto_t manifest = {0};
    inventory_auto_t inventory = {0};
    MUST(manifest_load(checkpoint, &manifest));
    MUST(inventory_load(checkpoint, &manifest, &inventory));
    for (size_t i = 0; i < COUNT_OF(exchanges); i++)
        MUST((exchanges[i].starts = calloc((size_t)ranks + 1, sizeof(size_t))) ? TRAIN_OK
                                                                               : FAIL_MEMORY());
    for (int rank = 0; rank < ranks; rank++) {
        AUTO(survey_free) survey_t survey = {0};
        AUTO(registry_free) registry_t registry = {0};
        manifest_t own = {.files = {.all = &manifest.files.all[rank], .count = 1}};
        MUST(survey_make_together(&team_alone, checkpoint, &own, &survey));
        buffer_append(&exchanges[0].bytes, survey.packed.data, survey.packed.size);
        add_tensors(&registry, rank);
        for (size_t i = 0; i < registry.tensors.count; i++) {
            const tensor_entry_t *entry = &registry.tensors.all[i].entry;
            wanted_box_t wanted = {inventory_find(&inventory, entry->name), entry->box,
                                   .dtype = TRAIN_F32};
            relay_claims_append(&exchanges[1].bytes, &inventory, &wanted, 1, rank);
        }
        exchanges[0].starts[rank + 1] = exchanges[0].bytes.size;
        exchanges[1].starts[rank + 1] = exchanges[1].bytes.size;
        exchanges[2].starts[rank + 1] = ((size_t)rank + 1) * 2 * sizeof(relay_route_t);
        MUST(rank ? path_remove(state_file_path(checkpoint, rank, ranks).text) : TRAIN_OK);
    }
}

static train_status_t play_receive(const team_t *team, int rank, void *data, size_t bytes)
{
    exchange_t *exchange = next_exchange;
    cost.messages++;
    if (exchange == exchanges + COUNT_OF(exchanges)) { /* a piece of the replica */
        memset(data, 0, bytes);
        return TRAIN_OK;
    }
    int end = MIN(rank + (team->size - 1 + TREE_FAN_IN - 1) / TREE_FAN_IN, team->size);
    size_t size = exchange->starts[end] - exchange->starts[rank];
    if (exchange->has_sizes)
        memcpy(data, exchange->bytes.data + exchange->starts[rank], size);
    else
        memcpy(data, &size, sizeof size);
    if (end == team->size && (exchange->has_sizes || !exchange->bytes.size))
        next_exchange++;
    exchange->has_sizes |= end == team->size;
    return TRAIN_OK;
}

static train_status_t play_send(const team_t *team, int rank, const void *data, size_t bytes)
{
    (void)team, (void)rank, (void)data, (void)bytes;
    cost.messages++;
    return TRAIN_OK;
}

static bool never(void *unused)
{
    (void)unused;
    return false;
}

static double restore(void)
{
    AUTO(origin_clear) origin_t origin = {.hooks = {.may_move = never, .may_set_aside = never}};
    AUTO(registry_free) registry_t registry = {0};
    team_t team = team_alone;
    team.size = ranks;
    team.send = play_send;
    team.receive = play_receive;
    prepare_exchanges(path_join("trial", checkpoint_name(0).text).text);
    add_tensors(&registry, 0);
    shard[0] = replica[REPLICA_FLOATS - 1] = 1;

    fault_hook = count_file_call;
    double began = now();
    MUST(candidates_list(&origin.candidates, "trial", &(trial_record_t){0}));
    MUST(origin_choose(&origin, &team, true));
    MUST(restore_tensors(&origin, &team, &registry));
    fault_hook = NULL;
    MUST(origin.first_step == 1 && shard[0] == 0 && replica[REPLICA_FLOATS - 1] == 0
             ? TRAIN_OK
             : FAIL(TRAIN_ERR_STATE, "nothing was restored"));
    return now() - began;
}

int main(int argc, char **argv)
{
    if ((ranks = (int)strtol(argv[argc - 1], NULL, 10)) < 2)
        return 2;
    MUST(path_remove("trial"));
    MUST(directory_create("trial", true));
    double save_s = save();
    struct cost of_save = cost;
    cost = (struct cost){0};
    double restore_s = restore();
    printf("{\"save_messages\": %d, \"save_file_calls\": %d, \"save_plan_s\": %f, "
           "\"restore_messages\": %d, \"restore_file_calls\": %d, \"restore_plan_s\": %f}\n",
           of_save.messages, of_save.file_calls, save_s, cost.messages, cost.file_calls, restore_s);
    return 0;
}
