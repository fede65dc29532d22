"""To and from a train_tensor_t."""
import ctypes
from dataclasses import dataclass
from typing import Any, Sequence, get_args

from . import _abi
from ._arrays import DTYPES, Memory, is_torch_tensor, memory_of
from ._library import Error, encode, integer, number_of, trainer
from ._torch_memory import Placed, place_tensor


@dataclass(frozen=True)
class StoredTensor:
    dtype: _abi.Dtype
    shape: tuple[int, ...]
    per_rank: bool


def find_stored(context: int, name: str) -> StoredTensor | None:
    found = _abi.Tensor()
    if not trainer().state_find(context, encode(name), ctypes.byref(found)):
        return None
    if not found.dtype:
        raise Error("type", f"the tensor {name!r} is stored in a type that libtrain lacks")
    return StoredTensor(get_args(_abi.Dtype)[found.dtype - 1], tuple(found.shape[:found.ndim]), found.layout == _abi.PER_RANK)


def describe(name: str, array: Any, *, whole_shape: Sequence[int] | None = None, offset: Sequence[int] | None = None,
             per_rank: bool = False, optional: bool = False, fenced: bool = False, resume_only: bool = False,
             dtype: _abi.Dtype | None = None) -> tuple[_abi.Tensor, Memory]:
    """The first keeps any copy function, and the second the memory."""
    what = f"the tensor {name!r}"
    placed = place_tensor(array, what) if is_torch_tensor(array) else \
        Placed(memory_of(array, what, in_place=True, may_be_cuda=True))
    memory = placed.memory
    if len(memory.shape) > _abi.MAX_DIMS:
        raise ValueError(f"{what} has more than {_abi.MAX_DIMS} axes")
    tensor = _abi.Tensor(size=ctypes.sizeof(_abi.Tensor), name=encode(name), data=memory.address, ndim=len(memory.shape),
                         dtype=number_of(dtype or memory.dtype, _abi.Dtype, 1), shape=memory.shape,
                         layout=_abi.PER_RANK if per_rank else _abi.REPLICATED, optional=optional, resume_only=resume_only,
                         fenced=fenced and not placed.copy)  # A thread of the library's could not take the GIL for that.
    if placed.copy:
        tensor.copy = placed.copy
    if dtype and DTYPES[dtype][0] != memory.item_bytes:
        raise ValueError(f"{what} is {memory.dtype}, and cannot be stored as {dtype}, which has another size")
    if whole_shape is None and offset is None:
        whole_shape, offset = placed.whole_shape, placed.offset
    if whole_shape is not None or offset is not None:
        if whole_shape is None or offset is None or per_rank or not len(whole_shape) == len(offset) == tensor.ndim:
            raise ValueError(f"{what} is a shard, so it needs whole_shape and offset, each with a number for each of its "
                             f"{tensor.ndim} axes, and cannot be per_rank")
        tensor.layout, tensor.extent = _abi.SHARDED, memory.shape
        tensor.shape, tensor.offset = tuple(map(integer, whole_shape)), tuple(map(integer, offset))
    return tensor, memory
