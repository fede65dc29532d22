"""The training state, and the order of the data: train/state.h."""
import contextlib
import ctypes
import sys
import warnings
from dataclasses import dataclass
from typing import Any, Callable, Mapping, Sequence

from . import _abi
from ._described import StoredTensor, describe, find_stored
from ._holds import (OF_A_LONE_VALUE, Hold, count_references_to_values, find_aliases, find_let_go, hold_of,
                     sample_lone_aliases, trust_trained_aliases)
from ._library import Error, decode, encode, integer, number_of, trainer
from ._torch_memory import local_part
from ._tracking.random_state import GlobalGenerators
from ._tracking.tracker import Tracker

_MOST_NAMES_SHOWN = 8


def shard(count: int, part: int, parts: int) -> range:
    """Share `part` of `parts`, of `count` things. Shares are contiguous, and their sizes within one of each other."""
    if count < 0 or not 0 <= part < parts:
        raise ValueError(f"there is no part {part} of {parts}, of {count} things")
    offset, extent = ctypes.c_int64(), ctypes.c_int64()
    trainer().shard(integer(count), part, integer(parts, 32), ctypes.byref(offset), ctypes.byref(extent))
    return range(offset.value, offset.value + extent.value)


def sample_at(seed: int, count: int, position: int) -> int:
    """The sample at `position`, counted across epochs, of a shuffle of `count` samples that is new in each epoch."""
    sample: int = trainer().sample_at(seed, integer(count), integer(position))
    if sample < 0:
        raise ValueError(decode(trainer().last_error()))
    return sample


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES_SHOWN
    return ", ".join(f"{name:.80}" for name in names[:_MOST_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _count_references(argument: object) -> int:
    return sys.getrefcount(argument)


_OF_A_TEMPORARY = _count_references(object())  # which only the call refers to


@dataclass
class _Added:
    hold: Hold
    tensor: _abi.Tensor  # it keeps the copy function
    steps_begun: int  # when it was added
    was_temporary: bool
    is_empty: bool


class State:
    """What `ctx.state` is. `restore`, the saves, `wait` and `check_replicas` are collective."""

    def __init__(self, context: int, steps_begun: Callable[[], int]) -> None:
        self._c, self._ctx, self._steps_begun = trainer(), context, steps_begun
        self._added: dict[str, _Added] = {}
        self._tracker = Tracker(context, self._added.keys(), self._note_failed_add)
        self._is_restoring = False
        self._restored_step: int | None = None
        self._is_untrained = False  # in a call that comes before any training
        self._check = _abi.CheckFunction(self._check_for_library)
        self._c.state_set_check(context, self._check, None)
        # A save may outlive the interpreter, so its memory must too.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._added))

    def track(self, **objects: Any) -> None:
        """Make each part of the state, under its keyword: anything with `state_dict` and `load_state_dict`, a plain dict, or a
        random generator. It is read afresh at each save, and loaded by `restore`. All but torch's modules are `resume_only`.
        """
        self._tracker.track(objects)

    def track_random(self) -> None:
        """Track this rank's global generators: Python's, and numpy's and torch's if the program uses those."""
        self._tracker.track({"random": GlobalGenerators()})

    def add(self, name: str, array: Any, *, whole_shape: Sequence[int] | None = None, offset: Sequence[int] | None = None,
            per_rank: bool = False, optional: bool = False, fenced: bool = False, resume_only: bool = False,
            dtype: _abi.Dtype | None = None) -> None:
        """Make an array's memory part of the state, in place of any of that name.

        With `whole_shape` and `offset` it is that box of a larger tensor. `dtype` stores it as another type of the same size.
        If this raises, the attempt fails at the next step, restore or save, unless the name has been added rightly by then.
        """
        is_unnamed = sys.getrefcount(array) <= _OF_A_TEMPORARY
        self._add(name, array, is_unnamed=is_unnamed, whole_shape=whole_shape, offset=offset, per_rank=per_rank,
                  optional=optional, fenced=fenced, resume_only=resume_only, dtype=dtype)

    def add_all(self, arrays: Mapping[str, Any], prefix: str = "", *, per_rank: bool = False, optional: bool = False,
                fenced: bool = False, resume_only: bool = False) -> None:
        """Add each array of a mapping, such as a model's state_dict(), under `prefix` and its key."""
        is_unnamed = sys.getrefcount(arrays) <= _OF_A_TEMPORARY
        if not arrays:
            warnings.warn("libtrain: add_all was given an empty mapping, so it saves nothing. A torch optimiser has no state "
                          "until its first step: give it to ctx.state.track", stacklevel=2)
        references, aliases = count_references_to_values(arrays), find_aliases(arrays)
        failure = None
        for key in references:
            # A caller that catches the error must not be left without the rest.
            try:
                self._add(f"{prefix}{key}", arrays[key], is_unnamed=is_unnamed and references[key] <= OF_A_LONE_VALUE,
                          alias_in=(arrays, key) if key in aliases else None, per_rank=per_rank, optional=optional, fenced=fenced,
                          resume_only=resume_only)
            except Exception as error:
                failure = failure or error
        if failure:
            raise failure

    def _add(self, name: str, array: Any, *, is_unnamed: bool, alias_in: tuple[Any, str] | None = None, **how: Any) -> None:
        try:
            if self._tracker.has(name):
                raise ValueError(f"the tensor {name!r} is tracked already")
            tensor, memory = describe(name, array, **how)
            hold = hold_of(local_part(array), memory, alias_in)
        except Exception as error:
            self._note_failed_add(name, error)
            raise
        is_empty = not memory.count
        del memory  # It refers to the array.
        was_temporary = is_unnamed and bool(find_let_go({name: hold}, ignored=array))
        if was_temporary and hold.storage is not None and not hold.storage.resizable():
            hold.counts_users = False  # It may have been lent to torch, as by from_numpy.
        self._c.state_add(self._ctx, ctypes.byref(tensor))
        self._added[name] = _Added(hold, tensor, self._steps_begun(), was_temporary, is_empty)

    def remove(self, name: str) -> None:
        """Take an added array out of the state."""
        if name in self._added:
            self._c.state_remove(self._ctx, encode(name))
            del self._added[name]

    def _note_failed_add(self, name: object, error: object) -> None:
        """In the way of the other bindings: as a tensor with no type, whose name is followed by the mistake."""
        text = f"{name}\n{' '.join(str(error).split())}".replace("\0", " ").encode(errors="replace")
        with contextlib.suppress(Error):
            self._c.state_add(self._ctx, ctypes.byref(_abi.Tensor(size=ctypes.sizeof(_abi.Tensor), name=text)))

    def _holds(self) -> dict[str, Hold]:
        return {name: added.hold for name, added in self._added.items() if not added.is_empty}

    def _find_fault(self) -> tuple[_abi.Status, str]:
        holds = self._holds()
        if moved := [name for name, hold in holds.items() if hold.has_moved()]:
            return "argument", f"torch has moved or freed the memory of these tensors since they were added: {_listed(moved)}. " \
                               "Add them again"
        if not self._is_restoring and (faults := self._tracker.refresh()):
            return "state", "; ".join(faults)
        step = self._steps_begun()
        trust_trained_aliases(holds.values())
        stale = [name for name in find_let_go(holds, trusts_aliases=self._is_untrained)
                 if not step or self._added[name].steps_begun < step]
        if let_go := [name for name in stale if not self._added[name].was_temporary]:
            return "state", f"the program no longer uses the memory that it added as: {_listed(let_go)}. Change an array in " \
                            "place, or add it again after anything that makes new memory"
        return "ok", (f"these were temporary values when they were added, so they never change, and a restore does not reach "
                      f"the program: {_listed(stale)}" if stale else "")

    def _check_for_library(self, _: object, message: int, size: int) -> int:
        try:
            status, text = self._find_fault()
        except BaseException as error:  # It cannot be raised through C.
            status, text = "argument", f"the arrays could not be checked: {error!r}"
        ctypes.memmove(message, (encoded := text.encode(errors="replace")[:size - 1] + b"\0"), len(encoded))
        return number_of(status, _abi.Status)

    def _call(self, function: Callable[..., object], argument: object, is_untrained: bool) -> None:
        self._is_untrained = is_untrained
        try:
            function(self._ctx, argument)
        finally:
            self._is_untrained = False

    def find(self, name: str) -> StoredTensor | None:
        """Describe a tensor of the checkpoint that this run starts from."""
        return find_stored(self._ctx, name)

    def restore(self) -> int:
        """Fill the state from the checkpoint that this run starts from. Gives the step to go on with: 0 in a new trial."""
        step = ctypes.c_int64()
        self._is_restoring = True
        try:
            with self._tracker.restoring(lambda: step.value):
                self._call(self._c.state_restore, ctypes.byref(step), is_untrained=True)
        finally:
            self._is_restoring = False
        sample_lone_aliases(self._holds())
        self._restored_step = step.value
        return step.value

    def save(self, next_step: int) -> None:
        """Copy the state, and write it in the background. It also raises the failure of the save before."""
        self._call(self._c.state_save, integer(next_step), is_untrained=next_step == self._restored_step)

    def save_if_due(self, next_step: int) -> None:
        """Save if a checkpoint is due or the job is to stop, which `ctx.get_stop_reason()` then tells."""
        self._c.state_save_if_due(self._ctx, integer(next_step))

    def set_stream(self, stream: Any) -> None:
        """Name the CUDA stream in which the arrays are changed, as torch's object or as a number."""
        self._c.state_set_stream(self._ctx, integer(getattr(stream, "cuda_stream", stream)))

    def fence(self) -> None:
        """Wait until the latest save has copied this rank's fenced arrays."""
        self._c.state_fence(self._ctx)

    def wait(self) -> None:
        """Wait until the latest save is on disk."""
        self._c.state_wait(self._ctx)

    def check_replicas(self) -> None:
        """Raise an error on every rank if ranks that hold the same part of a tensor hold different bytes."""
        self._tracker.refresh()
        self._c.state_check_replicas(self._ctx)
