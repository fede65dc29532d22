"""Keeps torch's gloo threads from aborting a program that has done its work.

After a collective has returned, its thread takes the interpreter's lock to free the tensors. If Python has begun to shut
down by then, the process gets SIGABRT. `destroy_process_group` does not prevent that while a model still holds the group.
"""
import contextlib
import sys
import time
from pathlib import Path

_LONGEST_WAIT_S = 5.0
_THREAD_NAME = b"(pt_gloo_runloop)"


def _is_any_awake() -> bool:
    """Reading lets go of the lock, which wakes a thread that waits for it."""
    for status in Path("/proc/self/task").glob("*/stat"):
        with contextlib.suppress(OSError):
            if status.read_bytes().split()[1:3] in ([_THREAD_NAME, b"R"], [_THREAD_NAME, b"D"]):
                return True
    return False


def let_threads_finish() -> None:
    if "torch.distributed" not in sys.modules:
        return
    deadline = time.monotonic() + _LONGEST_WAIT_S
    # Twice, since one thread may hand the lock to another that has just been seen asleep.
    while (_is_any_awake() or _is_any_awake()) and time.monotonic() < deadline:
        time.sleep(0.001)
