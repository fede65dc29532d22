/* What the launcher reads: host files and lists, Slurm's texts, and the starter's output. */
#include "protocol/stderr_channel.h"
#include "site/slurm.h"
#include "starters/starter.h"
#include "support.h"

static void check_and_free(hosts_t *hosts, train_status_t status)
{
    for (size_t i = 0; i < hosts->count && status == TRAIN_OK; i++)
        REQUIRE(hosts->all[i].slots > 0 && hosts->all[i].name[0] != '-'
                && !strpbrk(hosts->all[i].name, ", \n"));
    if (status == TRAIN_OK && hosts_fit(hosts, 7) == TRAIN_OK) {
        int slots = 0;
        for (size_t i = 0; i < hosts->count; i++) {
            slots += hosts->all[i].slots;
            REQUIRE(!hosts->all[i].most_slots || hosts->all[i].slots <= hosts->all[i].most_slots);
        }
        REQUIRE(slots == 7);
    }
    hosts_free(hosts);
}

static void take_data(void *sink, int rank, channel_t channel, const char *bytes, size_t size)
{
    REQUIRE(rank >= 0 && channel <= CHANNEL_REPORTS);
    buffer_append(sink, bytes, size);
}

static void take_text(void *sink, const char *text, size_t size)
{
    buffer_append(sink, text, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    hosts_t listed = {0}, filed = {0};
    buffer_t received = {0}, sink = {0};
    bool called_abort;
    check_and_free(&listed, hosts_parse_list(&listed, text));
    check_and_free(&filed, hosts_parse_file(&filed, text, "it"));
    slurm_parse_time(text);
    slurm_tasks_on_node(text, 3);
    slurm_node_starting_with(text, 3);
    starter_blamed_rank(text, &called_abort);
    starter_lost_host(text);
    buffer_append(&received, data, size);
    stderr_channel_receive(&received, &(stderr_channel_handler_t){take_data, take_text, &sink});
    buffer_free(&received);
    buffer_free(&sink);
    free(text);
    return 0;
}
