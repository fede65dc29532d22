"""The training state, and the order of the data: train/state.h."""
import contextlib
import ctypes
import sys
import traceback
import warnings
from dataclasses import dataclass
from typing import Any, Callable, Mapping, Sequence, get_args

from . import _abi
from ._arrays import DTYPES, Memory, is_torch_tensor, memory_of
from ._holds import (OF_A_LONE_VALUE, Hold, bytes_of, count_references_to_values, find_aliases, find_let_go, hold_of,
                     sample_lone_aliases, trust_trained_aliases)
from ._library import Error, decode, encode, integer, number_of, trainer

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


@dataclass(frozen=True)
class StoredTensor:
    dtype: _abi.Dtype
    shape: tuple[int, ...]
    per_rank: bool


def _copy_through_torch(storage: Any) -> Any:
    torch = sys.modules["torch"]

    def copy(to: int, source: int, size: int, to_host: bool, _: object) -> int:
        try:
            host = torch.frombuffer((ctypes.c_char * size).from_address(to if to_host else source), dtype=torch.uint8)
            part = bytes_of(storage).narrow(0, (source if to_host else to) - storage.data_ptr(), size)
            host.copy_(part) if to_host else part.copy_(host)
            return 0
        except BaseException:  # It cannot be raised through C.
            traceback.print_exc()
            return 1

    return _abi.CopyFunction(copy)


def _describe(name: str, memory: Memory, whole_shape: Sequence[int] | None, offset: Sequence[int] | None, per_rank: bool,
              dtype: _abi.Dtype | None) -> _abi.Tensor:
    what = f"the tensor {name!r}"
    if len(memory.shape) > _abi.MAX_DIMS:
        raise ValueError(f"{what} has more than {_abi.MAX_DIMS} axes")
    tensor = _abi.Tensor(size=ctypes.sizeof(_abi.Tensor), name=encode(name), data=memory.address, ndim=len(memory.shape),
                         dtype=number_of(dtype or memory.dtype, _abi.Dtype, 1), shape=memory.shape,
                         layout=_abi.PER_RANK if per_rank else _abi.REPLICATED)
    if dtype and DTYPES[dtype][0] != memory.item_bytes:
        raise ValueError(f"{what} is {memory.dtype}, and cannot be stored as {dtype}, which has another size")
    if whole_shape is not None or offset is not None:
        if whole_shape is None or offset is None or per_rank or not len(whole_shape) == len(offset) == tensor.ndim:
            raise ValueError(f"{what} is a shard, so it needs whole_shape and offset, each with a number for each of its "
                             f"{tensor.ndim} axes, and cannot be per_rank")
        tensor.layout, tensor.extent = _abi.SHARDED, memory.shape
        tensor.shape, tensor.offset = tuple(map(integer, whole_shape)), tuple(map(integer, offset))
    return tensor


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
        self._restored_step: int | None = None
        self._is_untrained = False  # in a call that comes before any training
        self._check = _abi.CheckFunction(self._check_for_library)
        self._c.state_set_check(context, self._check, None)
        # A save may outlive the interpreter, so its memory must too.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._added))

    def add(self, name: str, array: Any, *, whole_shape: Sequence[int] | None = None, offset: Sequence[int] | None = None,
            per_rank: bool = False, optional: bool = False, fenced: bool = False, dtype: _abi.Dtype | None = None) -> None:
        """Make an array's memory part of the state, in place of any of that name.

        With `whole_shape` and `offset` it is that box of a larger tensor. `dtype` stores it as another type of the same size.
        If this raises, the attempt fails at the next step, restore or save, unless the name has been added rightly by then.
        """
        is_unnamed = sys.getrefcount(array) <= _OF_A_TEMPORARY
        self._add(name, array, is_unnamed=is_unnamed, whole_shape=whole_shape, offset=offset, per_rank=per_rank,
                  optional=optional, fenced=fenced, dtype=dtype)

    def add_all(self, arrays: Mapping[str, Any], prefix: str = "", *, per_rank: bool = False, optional: bool = False,
                fenced: bool = False) -> None:
        """Add each array of a mapping, such as a model's state_dict(), under `prefix` and its key."""
        is_unnamed = sys.getrefcount(arrays) <= _OF_A_TEMPORARY
        if not arrays:
            warnings.warn("libtrain: add_all was given an empty mapping, so it saves nothing. A torch optimiser has no state "
                          "until its first step", stacklevel=2)
        references, aliases = count_references_to_values(arrays), find_aliases(arrays)
        failure = None
        for key in references:
            # A caller that catches the error must not be left without the rest.
            try:
                self._add(f"{prefix}{key}", arrays[key], is_unnamed=is_unnamed and references[key] <= OF_A_LONE_VALUE,
                          alias_in=(arrays, key) if key in aliases else None, per_rank=per_rank, optional=optional, fenced=fenced)
            except Exception as error:
                failure = failure or error
        if failure:
            raise failure

    def _add(self, name: str, array: Any, *, is_unnamed: bool, per_rank: bool, optional: bool, fenced: bool,
             alias_in: tuple[Any, str] | None = None, whole_shape: Sequence[int] | None = None,
             offset: Sequence[int] | None = None, dtype: _abi.Dtype | None = None) -> None:
        try:
            memory = memory_of(array, f"the tensor {name!r}", in_place=True, may_be_on_device=is_torch_tensor(array))
            tensor, hold = _describe(name, memory, whole_shape, offset, per_rank, dtype), hold_of(array, memory, alias_in)
        except Exception as error:
            self._note_failed_add(name, error)
            raise
        # One on a device is never fenced, since a thread of the library's would then need the GIL.
        tensor.optional, tensor.fenced = optional, fenced and not memory.on_device
        if memory.on_device:
            tensor.copy = _copy_through_torch(hold.storage)
        is_empty = not memory.count
        del memory  # It refers to the array.
        was_temporary = is_unnamed and bool(find_let_go({name: hold}, ignored=array))
        if was_temporary and hold.storage is not None and not hold.storage.resizable():
            hold.counts_users = False  # It may have been lent to torch, as by from_numpy.
        self._c.state_add(self._ctx, ctypes.byref(tensor))
        self._added[name] = _Added(hold, tensor, self._steps_begun(), was_temporary, is_empty)

    def _note_failed_add(self, name: object, error: Exception) -> None:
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
        found = _abi.Tensor()
        if not self._c.state_find(self._ctx, encode(name), ctypes.byref(found)):
            return None
        if not found.dtype:
            raise Error("type", f"the tensor {name!r} is stored in a type that libtrain lacks")
        return StoredTensor(get_args(_abi.Dtype)[found.dtype - 1], tuple(found.shape[:found.ndim]), found.layout == _abi.PER_RANK)

    def restore(self) -> int:
        """Fill the arrays from the checkpoint that this run starts from. Gives the step to go on with: 0 in a new trial."""
        step = ctypes.c_int64()
        self._call(self._c.state_restore, ctypes.byref(step), is_untrained=True)
        sample_lone_aliases(self._holds())
        self._restored_step = step.value
        return step.value

    def save(self, next_step: int) -> None:
        """Copy the state, and write it in the background. It also raises the failure of the save before."""
        self._call(self._c.state_save, integer(next_step), is_untrained=next_step == self._restored_step)

    def save_if_due(self, next_step: int) -> None:
        """Save if a checkpoint is due or the job is to stop, which `ctx.get_stop_reason()` then tells."""
        self._c.state_save_if_due(self._ctx, integer(next_step))

    def fence(self) -> None:
        """Wait until the latest save has copied this rank's fenced arrays."""
        self._c.state_fence(self._ctx)

    def wait(self) -> None:
        """Wait until the latest save is on disk."""
        self._c.state_wait(self._ctx)

    def check_replicas(self) -> None:
        """Raise an error on every rank if ranks that hold the same part of a tensor hold different bytes."""
        self._c.state_check_replicas(self._ctx)
