"""Many real ranks. tests/unit/test_scale.c goes on with simulated ones."""
from harness import *
from trial_files import *


def test_64_ranks_on_8_hosts():
    hosts = ["--host", ",".join(f"node{host}:8" for host in range(8))]
    ranks = ",".join(map(str, range(64)))
    start(64, f"for 50; log rank {ranks}; log loss step; #24 save; end; print done", *hosts, on=cluster(8)).wait(timeout=400)
    trial = only_trial()
    trial.check_whole("rank", [(step, 31.5) for step in range(50)])
    assert {(row["spread"]["rank"]["ranks"], row["spread"]["rank"]["max_rank"]) for row in trial.lines() if "rank" in row} == {(64, 63)}
    assert [rank["host"] for rank in trial.record["ranks"]] == [f"node{rank // 8}" for rank in range(64)]
    assert len(list(trial.path.glob("checkpoint_000000/shards/*"))) == 64 and trial.text("logs/rank_63.log") == "done\n"
    run(TRAINCTL, "verify")
