#include "comm/comm.h"
#include "rescue/protocol.h"
#include "store/snapshots/place.h"
#include "store/snapshots/recovery.h"

static void do_nothing(void)
{
}

static train_status_t rescue(const layout_t *layout, const char *trial_dir, const char *directory,
                             const char *purpose)
{
    team_t team = comm_team();
    record_auto_t record = {0};
    recovered_t recovered = {0};
    recovery_t recovery = {&team,
                           layout->local_rank,
                           layout->local_size,
                           directory,
                           trial_dir,
                           &record,
                           .is_final = !text_equals(purpose, RESCUE_FOR_RESTART),
                           .has_hook = text_equals(purpose, RESCUE_AT_END_WITH_HOOK)};
    TRY(comm_agree(layout->rank ? TRAIN_OK : record_load(trial_dir, &record)));
    TRY(snapshots_recover(&recovery, &recovered));
    snapshot_seal_clear(&recovered.root_seal);
    if (layout->local_rank == 0)
        snapshot_directory_remove(directory);
    return TRAIN_OK;
}

int main(int argc, char **argv)
{
    layout_t layout = {0};
    say_as("trainrun");
    if (argc != 4 || comm_start(NULL, do_nothing, &layout) != TRAIN_OK) {
        say("%s", argc != 4 ? "this program is for trainrun" : train_last_error());
        return EXIT_FAILURE;
    }
    train_status_t status = rescue(&layout, argv[1], argv[2], argv[3]);
    if (status != TRAIN_OK && layout.rank == 0)
        say("%s", train_last_error());
    comm_stop();
    return status == TRAIN_OK ? 0 : EXIT_FAILURE;
}
