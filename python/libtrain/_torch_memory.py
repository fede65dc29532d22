"""Where a torch tensor's elements lie, and how the library gets at those that are not plain rows in host or CUDA memory."""
import ctypes
import math
import sys
import traceback
from dataclasses import dataclass
from typing import Any

from . import _abi
from ._arrays import Memory, memory_of_tensor


def is_dtensor(tensor: object) -> bool:
    return hasattr(tensor, "device_mesh") and hasattr(tensor, "to_local")


def local_part(tensor: Any) -> Any:
    return tensor.detach().to_local() if is_dtensor(tensor) else tensor


@dataclass
class Placed:
    """An array as the library is told of it. A complex one has a last axis of 2."""

    memory: Memory
    whole_shape: tuple[int, ...] | None = None
    offset: tuple[int, ...] | None = None
    copy: Any = None


def _copy_through_torch(tensor: Any) -> Any:
    """It refers only to the storage, since a tensor would count as the program's use of that."""
    torch, storage, dtype, start = sys.modules["torch"], tensor.untyped_storage(), tensor.dtype, tensor.data_ptr()
    rows = tensor.view(-1) if tensor.is_contiguous() else tensor.squeeze()
    layout, row_bytes = (rows.storage_offset(), rows.shape, rows.stride()), math.prod(rows.shape[1:]) * rows.element_size()

    def copy(to: int, source: int, size: int, to_host: bool, _: object) -> int:
        try:
            host = torch.frombuffer((ctypes.c_char * size).from_address(to if to_host else source), dtype=torch.uint8)
            first, within = divmod((source if to_host else to) - start, row_bytes)
            own = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *layout)
            own = own[first:first + math.ceil((within + size) / row_bytes)]
            packed = own if own.is_contiguous() and own.stride(-1) == 1 else own.clone(memory_format=torch.contiguous_format)
            part = packed.view(-1).view(torch.uint8)[within:within + size]
            if to_host:
                host.copy_(part)
            else:
                part.copy_(host)
                own.copy_(packed)
            return 0
        except BaseException:  # It cannot be raised through C.
            traceback.print_exc()
            return 1

    return _abi.CopyFunction(copy)


def _box_of(tensor: Any, what: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A DTensor's offset and extent on this rank."""
    if any(placement.is_partial() for placement in tensor.placements):
        raise ValueError(f"{what} is a DTensor of partial sums: redistribute it first")
    if not tensor.to_local().numel():
        return (0,) * tensor.dim(), (0,) * tensor.dim()
    (chunk,) = tensor.__create_chunk_list__()
    return tuple(chunk.offsets), tuple(chunk.sizes)


def place_tensor(tensor: Any, what: str) -> Placed:
    torch, local = sys.modules["torch"], local_part(tensor).detach()
    pair = (2,) if local.is_complex() else ()
    local = torch.view_as_real(local) if pair else local
    memory = memory_of_tensor(local, what)
    is_plain = not memory.count or (local.is_contiguous() and memory.place != "other")
    placed = Placed(memory, copy=None if is_plain else _copy_through_torch(local))
    if is_dtensor(tensor) and tensor.dim():
        offset, extent = _box_of(tensor, what)
        memory.shape, placed.whole_shape, placed.offset = extent + pair, (*tensor.shape, *pair), offset + (0,) * len(pair)
    return placed
