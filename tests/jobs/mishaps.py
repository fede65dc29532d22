"""A job on simulated hosts, and things that befall those hosts."""
import itertools
from pathlib import Path

from harness import Job, cluster, wait_until

# It runs each file of orders inside the cluster, where the hosts and their processes can be named.
SERVANT = '''{ for ((i = 0; ; i++)); do
    until [ -e order.$i ]; do sleep 0.02; done; sh order.$i 2>/dev/null; rm order.$i
done; } & exec "$@"'''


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

    def lose(self, host):
        """As in a power cut, no process sees another die."""
        self.order(f"all=$(ip netns pids {host}); kill -STOP $all; ip -n {host} link set eth0 down; kill -KILL $all")
