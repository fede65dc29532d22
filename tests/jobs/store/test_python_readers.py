"""Ray and pandas open a trial as it is."""
import json

import pytest
from harness import cluster, run, tool, trainrun
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

READ = """
import json, sys, pandas
from ray.tune import Result
result = Result.from_path(sys.argv[1])
rows, table = pandas.read_json(sys.argv[1] + "/result.json", lines=True), pandas.read_csv(sys.argv[1] + "/progress.csv")
print(json.dumps({
    "last": result.metrics["loss"], "frame": list(result.metrics_dataframe["loss"]), "checkpoint": result.checkpoint.path,
    "best": result.get_best_checkpoint("loss", "min").path, "rows": list(rows["loss"]), "table": list(table["loss"]),
    "odd": [str(rows["odd"][2]), str(table["odd"][2])]}))
"""


def test_ray_and_pandas_read_rows_and_checkpoints():
    trainrun(2, "for 6; log loss step; #2 log odd 1,-inf; save_every 3; end")
    trial = only_trial()
    # Ray is given no network, as it may look up outside addresses.
    cluster(1)
    job = run("unshare", "--net", "--map-root-user", tool("ray", "python"), "-c", READ, trial.path, timeout=180)
    assert json.loads(job.out) == {
        "last": 5, "frame": list(range(6)), "rows": list(range(6)), "table": list(range(6)), "odd": ["-inf", "-inf"],
        "checkpoint": str(trial.path / "checkpoint_000001"), "best": str(trial.path / "checkpoint_000000")}


def test_ray_reads_a_trial_whose_rows_name_deleted_checkpoints():
    trainrun(2, "for 12; log loss step; #2 log odd 1,-inf; save_every 3; end", "--keep", 1, "--keep-by", "loss:min")
    trial = only_trial()
    assert len(trial.curve("checkpoint_dir_name")) == 4 and len(trial.checkpoints) == 2
    cluster(1)
    read = json.loads(run("unshare", "--net", "--map-root-user", tool("ray", "python"), "-c", READ, trial.path, timeout=180).out)
    assert (read["best"], read["checkpoint"]) == (str(trial.path / "checkpoint_000000"), str(trial.path / "checkpoint_000003"))


READ_AS_TRAIN = """
import sys
from ray.train import Result
result = Result.from_path(sys.argv[1])
print(result.metrics["loss"], result.checkpoint.path)
"""


def test_ray_train_reads_a_trial_only_without_its_second_version():
    """That wants a file of its own, whose name would match checkpoint_* and sort after every checkpoint."""
    trainrun(1, "for 6; log loss step; save_every 3; end")
    trial = only_trial()
    cluster(1)
    command = "unshare", "--net", "--map-root-user", tool("ray", "python"), "-c", READ_AS_TRAIN, trial.path
    assert "checkpoint_manager_snapshot.json doesn't exist" in run(*command, status=1, timeout=180).err
    step, checkpoint = run(*command, env={"RAY_TRAIN_V2_ENABLED": 0}, timeout=180).out.split()
    assert (float(step), checkpoint) == (5, str(trial.path / "checkpoint_000001"))
