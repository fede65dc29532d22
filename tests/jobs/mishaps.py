"""A job on simulated hosts, and things that befall those hosts."""
import itertools
from pathlib import Path

from harness import BUILD, TEST_PACKAGES, TRAINCTL, TRAINRUN, Job, cluster, need, run, wait_until
from state_files import read_state
from trial_files import only_trial

TEXT = Path("/usr/share/games/fortunes/computers")
TRANSFORMER = BUILD / "tests/transformer"
SMALL = [f"--set={setting}" for setting in ("layers=1", "width=16", "context=8", "batch=6", "evaluate_every=1000000")]

# It runs each file of orders inside the cluster, where the hosts and their processes can be named.
# It waits by reading a silent pipe, as starting `sleep` so often would take a tenth of a core.
SERVANT = '''{ exec 9<> <(:); for ((i = 0; ; i++)); do
    until [ -e order.$i ]; do read -t 0.02 -u 9; done; sh order.$i 2>/dev/null; rm order.$i
done; } & "$@"; status=$?
find /run/fakecluster/*/shm -name 'libtrain*' >left-in-memory; exit $status'''


class Cluster:
    def __init__(self, hosts, kind=cluster):
        self.prefix = [*kind(hosts), "bash", "-c", SERVANT, "bash"]
        self._orders = itertools.count()

    def start(self, *command, **options):
        self.job = Job(*self.prefix, *command, **options)
        return self.job

    def order(self, text):
        order = Path(f"order.{next(self._orders)}")
        Path("order").write_text(text)
        Path("order").rename(order)
        wait_until(lambda: not order.exists() or self.job.process.poll() is not None)

    def cut(self, host):
        self.order(f"ip -n {host} link set eth0 down")

    def freeze(self, host):
        self.order(f"kill -STOP $(ip netns pids {host})")

    def lose(self, *hosts):
        """As in a power cut, no process sees another die, and what was in memory is gone.

        Children go first: the kernel would wake one whose parent had gone.
        """
        each = f"for host in {' '.join(hosts)}; do"
        self.order(f"all=$({each} ip netns pids $host; done | sort -rn); kill -STOP $all;"
                   f"{each} ip -n $host link set eth0 down; done; kill -KILL $all;"
                   f"{each} rm -rf /run/fakecluster/$host/shm/*; done")

    def revive(self, *hosts):
        self.order("".join(f"ip -n {host} link set eth0 up;" for host in hosts))

    @staticmethod
    def left_in_memory():
        """Once the job has ended."""
        return Path("left-in-memory").read_text().split()


def failures(trial):
    return [(attempt["failure"]["kind"], attempt["failure"]["host"]) for attempt in trial.record["attempts"][:-1]]


def start_transformer(hosts, *flags, checkpoint_every="200ms"):
    need(TEXT.exists(), "fortunes", TEST_PACKAGES)
    return hosts.start(TRAINRUN, *flags, "--checkpoint-every", checkpoint_every, "--keep", 2, *SMALL,
                       "--set=steps=1e9", TRANSFORMER)


def await_progress(trial, attempts):
    """Until that attempt, or a later one, has saved."""
    wait_until(lambda: len(trial.record["attempts"]) >= attempts and "first_step" in trial.record["attempts"][-1], timeout=90)
    earlier = trial.checkpoints
    wait_until(lambda: set(trial.checkpoints) - set(earlier), timeout=90)


def stop(job):
    run(TRAINCTL, "stop")
    job.wait()


def finish_like_an_untouched_trial(trial, ranks):
    """The job must not end before its mishaps, whatever the machine's speed, so it gets its end only now."""
    steps = f"--set=steps={len(trial.curve('train/loss')) + 20}"
    run(TRAINRUN, "-n", ranks, *SMALL, steps, "--resume", TRANSFORMER)
    run(TRAINRUN, "-n", ranks, *SMALL, steps, "--storage", "untouched", TRANSFORMER, timeout=200)
    untouched = only_trial("untouched")
    assert trial.record["status"] == "finished"
    assert read_state(trial.path / trial.checkpoints[-1]) == read_state(untouched.path / untouched.checkpoints[-1])
    trial.check_whole("train/loss", untouched.curve("train/loss"))
