"""A rank's worker processes, such as a DataLoader's.

A scheduler signals every process of a job. If the workers died of that, the rank could not finish its step and save.
"""
import contextlib
import functools
import importlib
import os
import signal
import sys
from typing import Any

from . import _native

# Set in a process that has the context, for its workers to see: its id, and whether it has torch.
_RANK_MARK = "LIBTRAIN_RANK"


def is_spawned_worker() -> bool:
    """One that was spawned, not forked, runs the main module again. MPI would take it for a second such rank."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and _RANK_MARK in os.environ
                and (multiprocessing.parent_process() or getattr(multiprocessing.current_process(), "_inheriting", False)))


def _works_for(rank: int) -> bool:
    """As its child, or as that of its fork server."""
    with contextlib.suppress(OSError), open(f"/proc/{os.getppid()}/stat", "rb") as parent:
        return rank in (os.getppid(), int(parent.read().rpartition(b")")[2].split()[1]))
    return False


def _outlive_stops(rank: int) -> None:
    def shield() -> None:
        for number in signal.SIGTERM, signal.SIGUSR1:
            if not callable(signal.getsignal(number)):
                _native.leave_signal_to(rank, number)

    if not _works_for(rank):
        return
    shield()
    # A DataLoader's worker begins by putting in a handler of its own.
    handling = sys.modules.get("torch.utils.data._utils.signal_handling")
    set_handlers: Any = getattr(handling, "_set_worker_signal_handlers", None)
    if set_handlers:
        def set_handlers_and_shield() -> None:
            set_handlers()
            shield()

        setattr(handling, "_set_worker_signal_handlers", set_handlers_and_shield)


def note_this_is_a_rank() -> None:
    os.environ[_RANK_MARK] = f"{os.getpid()} {'torch' if 'torch' in sys.modules else ''}"
    os.register_at_fork(after_in_child=functools.partial(_outlive_stops, os.getpid()))


if is_spawned_worker():
    _rank, _, _module = os.environ[_RANK_MARK].partition(" ")
    if _module == "torch":
        importlib.import_module("torch")
    _outlive_stops(int(_rank))
    # This may be a fork server.
    os.register_at_fork(after_in_child=functools.partial(_outlive_stops, int(_rank)))
