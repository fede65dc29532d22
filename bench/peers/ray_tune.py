"""Sixteen empty trials under Ray Tune, in its fastest mode. Run it with no network but loopback."""
import os
import socket
import tempfile
from pathlib import Path

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    raise SystemExit("Ray looks up outside addresses; run this in a network namespace of its own")

with tempfile.TemporaryDirectory(dir="/tmp") as home:
    # Without this file, Ray waits for cloud metadata servers.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.update(HOME=home, RAY_TMPDIR=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray
    from ray import tune

    def trial(config: dict[str, int]) -> dict[str, float]:
        return {"loss": 0.0}

    ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    results = tune.Tuner(trial, param_space={"x": tune.grid_search(list(range(16)))},
                         tune_config=tune.TuneConfig(reuse_actors=True),
                         run_config=tune.RunConfig(storage_path=home, verbose=0)).fit()
    ray.shutdown()
    if len(results) != 16 or results.num_errors:
        raise SystemExit("not every trial ran")
