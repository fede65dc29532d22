"""Many real ranks, and very many simulated ones."""
import json
from pathlib import Path

import pytest
from harness import BUILD, SANITIZERS, TRAINCTL, cluster, run, start
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]


@pytest.mark.alone  # its ranks would starve any other test
@pytest.mark.plain
def test_64_ranks_on_8_hosts():
    hosts = ["--host", ",".join(f"node{host}:8" for host in range(8))]
    ranks = ",".join(map(str, range(64)))
    start(64, f"for 50; log rank {ranks}; log loss step; #24 save; end; print done", *hosts, on=cluster(8)).wait(timeout=400)
    trial = only_trial()
    trial.check_whole("rank", [(step, 31.5) for step in range(50)])
    assert {(row["spread"]["rank"]["ranks"], row["spread"]["rank"]["max_rank"])
            for row in trial.lines() if "rank" in row} == {(64, 63)}
    assert [rank["host"] for rank in trial.record["ranks"]] == [f"node{rank // 8}" for rank in range(64)]
    assert len(list(trial.path.glob("checkpoint_000000/shards/*"))) == 64 and trial.text("logs/rank_63.log") == "done\n"
    run(TRAINCTL, "verify")


def test_rank_0_of_100000_does_no_more_than_rank_0_of_1000():
    def simulate(ranks):
        figures = json.loads(run(BUILD / "bench/bench_scale", ranks, timeout=400).out)
        record = json.loads(Path("trial/trial.json").read_text())
        assert (record["world_size"] == ranks
                and json.loads(Path("trial/ranks.json").read_text()) == [{"rank": rank} for rank in range(ranks)])
        return figures["messages"], figures["bytes"], figures["memory_kib"], len(record["ranks"])

    for few, many in zip(simulate(1000), simulate(100_000)):
        assert many <= 1.1 * few and (many > 0 or SANITIZERS)  # their allocators keep no total


def test_a_save_and_a_restore_cost_rank_0_of_10000_no_more_than_rank_0_of_1000():
    few, many = (json.loads(run(BUILD / "bench/bench_scale_state", ranks, timeout=400).out) for ranks in (1000, 10_000))
    for key in "save_messages", "save_file_calls", "restore_messages", "restore_file_calls":
        assert 0 < many[key] <= 1.1 * few[key]
