"""The training state, and the order of the data: train/state.h."""
import ctypes
import sys
import traceback
from dataclasses import dataclass
from typing import Any, Mapping, Sequence, get_args

from . import _abi
from ._arrays import DTYPES, is_torch_tensor, memory_of
from ._library import Error, decode, encode, integer, number_of, trainer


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


def _copy_through_torch(tensor: Any, address: int) -> Any:
    torch = sys.modules["torch"]
    device = tensor.detach().view(-1).view(torch.uint8)

    def copy(to: int, source: int, size: int, to_host: bool, _: object) -> int:
        try:
            host = torch.frombuffer((ctypes.c_char * size).from_address(to if to_host else source), dtype=torch.uint8)
            part = device.narrow(0, (source if to_host else to) - address, size)
            host.copy_(part) if to_host else part.copy_(host)
            return 0
        except BaseException:  # It cannot be raised through C.
            traceback.print_exc()
            return 1

    return _abi.CopyFunction(copy)


class State:
    """What `ctx.state` is. `restore`, the saves, `wait` and `check_replicas` are collective."""

    def __init__(self, context: int) -> None:
        self._c, self._ctx = trainer(), context
        self._kept: dict[str, object] = {}
        # A save may outlive the interpreter, so its memory must too.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._kept))

    def add(self, name: str, array: Any, *, whole_shape: Sequence[int] | None = None, offset: Sequence[int] | None = None,
            per_rank: bool = False, optional: bool = False, fenced: bool = False, dtype: _abi.Dtype | None = None) -> None:
        """Make an array's memory part of the state, in place of any of that name.

        With `whole_shape` and `offset` it is that box of a larger tensor. `dtype` stores it as another type of the same size.
        """
        what = f"the tensor {name!r}"
        memory = memory_of(array, what, in_place=True, may_be_on_device=is_torch_tensor(array))
        if len(memory.shape) > _abi.MAX_DIMS:
            raise ValueError(f"{what} has more than {_abi.MAX_DIMS} axes")
        tensor = _abi.Tensor(size=ctypes.sizeof(_abi.Tensor), name=encode(name), data=memory.address, ndim=len(memory.shape),
                             dtype=number_of(dtype or memory.dtype, _abi.Dtype, 1), shape=memory.shape, optional=optional,
                             layout=_abi.PER_RANK if per_rank else _abi.REPLICATED, fenced=fenced)
        if dtype and DTYPES[dtype][0] != memory.item_bytes:
            raise ValueError(f"{what} is {memory.dtype}, and cannot be stored as {dtype}, which has another size")
        if whole_shape is not None or offset is not None:
            if whole_shape is None or offset is None or per_rank or not len(whole_shape) == len(offset) == tensor.ndim:
                raise ValueError(f"{what} is a shard, so it needs whole_shape and offset, each with a number for each of its "
                                 f"{tensor.ndim} axes, and cannot be per_rank")
            tensor.layout, tensor.extent = _abi.SHARDED, memory.shape
            tensor.shape, tensor.offset = tuple(map(integer, whole_shape)), tuple(map(integer, offset))
        if memory.on_device:
            # Never fenced, since a thread of the library's would then need the GIL.
            tensor.copy, tensor.fenced = _copy_through_torch(array, memory.address), False
        if name in self._kept:
            self.fence()
        self._c.state_add(self._ctx, ctypes.byref(tensor))
        self._kept[name] = memory, tensor

    def add_all(self, arrays: Mapping[str, Any], prefix: str = "", *, per_rank: bool = False, optional: bool = False,
                fenced: bool = False) -> None:
        """Add each array of a mapping, such as a model's state_dict(), under `prefix` and its key."""
        for name, array in arrays.items():
            self.add(prefix + name, array, per_rank=per_rank, optional=optional, fenced=fenced)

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
        self._c.state_restore(self._ctx, ctypes.byref(step))
        return step.value

    def save(self, next_step: int) -> None:
        """Copy the state, and write it in the background. It also raises the failure of the save before."""
        self._c.state_save(self._ctx, integer(next_step))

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
