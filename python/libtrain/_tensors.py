"""Reads the tensors of a checkpoint."""
import ctypes
import importlib
import itertools
import json
import math
import threading
import weakref
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping, Sequence, get_args

from . import _abi
from ._arrays import DTYPES
from ._library import Error, PathLike, decode, encode, encode_path, integer, number_of, reader

# Those of safetensors' other types that torch has.
_FOREIGN_TYPES = {"C64": "complex64", "F8_E8M0": "float8_e8m0fnu", "F8_E4M3FNUZ": "float8_e4m3fnuz",
                  "F8_E5M2FNUZ": "float8_e5m2fnuz", **{dtype: name for dtype, (_, _, name) in DTYPES.items()}}


class _Files:
    """They stay open while any tensor refers to them."""

    def __init__(self, path: PathLike) -> None:
        self.handle, self.lock = ctypes.c_void_p(), threading.Lock()
        reader().tensors_open(encode_path(path), ctypes.byref(self.handle))
        weakref.finalize(self, reader().tensors_close, self.handle).atexit = False


@dataclass(frozen=True)
class Tensor:
    """A stored tensor, whole however it was split among ranks. Each method reads it, and verifies what it reads.

    They all take a box, as `offset` and `extent`, and a `dtype`, which converts any float to F64, F32, F16 or BF16.
    One whose `dtype` is None can only be read whole, as it is.
    """

    name: str
    dtype: _abi.Dtype | None  # None for a type that libtrain lacks, or more than 8 axes
    shape: tuple[int, ...]
    _files: _Files = field(repr=False)
    _foreign: tuple[str, int] = field(default=("", 0), repr=False)  # then its type's name, and its bytes

    def _fill(self, size: int, offset: object, extent: object, dtype: _abi.Dtype) -> bytearray:
        data = bytearray(size)
        with self._files.lock:
            reader().tensors_read(self._files.handle, encode(self.name), offset, extent, number_of(dtype, _abi.Dtype, 1),
                                  (ctypes.c_char * size).from_buffer(data), size)
        return data

    def _read(self, offset: Sequence[int] | None, extent: Sequence[int] | None,
              dtype: _abi.Dtype | None) -> tuple[bytearray, str, tuple[int, ...]]:
        if not self.dtype:
            if dtype or offset is not None or extent is not None:
                raise Error("type", f"the tensor {self.name!r} has a type that libtrain lacks, or more than {_abi.MAX_DIMS} axes")
            kind, size = self._foreign
            return self._fill(size, None, None, "U8"), _FOREIGN_TYPES.get(kind, kind), self.shape
        first = tuple(map(integer, [0] * len(self.shape) if offset is None else offset))
        shape = tuple(map(integer, [whole - at for whole, at in zip(self.shape, first)] if extent is None else extent))
        if not len(first) == len(shape) == len(self.shape) or not all(
                0 <= at <= at + length <= whole for at, length, whole in zip(first, shape, self.shape)):
            raise ValueError(f"the tensor {self.name!r}, of the shape {self.shape}, has no box of {shape} at {first}")
        number_of(dtype or self.dtype, _abi.Dtype, 1)  # for its error
        item_bytes, _, type_name = DTYPES[dtype or self.dtype]
        data = self._fill(math.prod(shape) * item_bytes, _abi.Dims(*first), _abi.Dims(*shape), dtype or self.dtype)
        return data, type_name, shape

    def read(self, *, offset: Sequence[int] | None = None, extent: Sequence[int] | None = None,
             dtype: _abi.Dtype | None = None) -> bytearray:
        """Its bytes, row-major."""
        return self._read(offset, extent, dtype)[0]

    def numpy(self, *, offset: Sequence[int] | None = None, extent: Sequence[int] | None = None,
              dtype: _abi.Dtype | None = None) -> Any:
        """A numpy array. BF16, which numpy lacks, becomes float32."""
        wanted = dtype or ("F32" if self.dtype == "BF16" else self.dtype)
        if wanted in ("BF16", "F8_E4M3", "F8_E5M2"):
            raise TypeError(f"numpy has no {wanted}: read the tensor {self.name!r} with torch() or read()")
        data, type_name, shape = self._read(offset, extent, wanted)
        return importlib.import_module("numpy").frombuffer(data, type_name).reshape(shape)

    def torch(self, *, offset: Sequence[int] | None = None, extent: Sequence[int] | None = None,
              dtype: _abi.Dtype | None = None) -> Any:
        """A torch tensor."""
        torch = importlib.import_module("torch")
        data, type_name, shape = self._read(offset, extent, dtype)
        if not (kind := getattr(torch, type_name, None)):
            raise TypeError(f"torch has no {type_name}: read the tensor {self.name!r} with read()")
        return torch.frombuffer(data, dtype=kind).reshape(shape) if data else torch.empty(shape, dtype=kind)


class Tensors(Mapping[str, Tensor]):
    """By name. One that was per rank is NAME/rank_R. `params` are those that they were trained with, if that is known."""

    def __init__(self, path: PathLike) -> None:
        files = _Files(path)
        self.params: dict[str, Any] = json.loads(reader().tensors_params(files.handle) or "{}")
        self._all: dict[str, Tensor] = {}
        for found in itertools.takewhile(bool, (reader().tensors_info(files.handle, index) for index in itertools.count())):
            info = found.contents
            dtype = get_args(_abi.Dtype)[info.dtype - 1] if info.dtype else None
            form = json.loads(info.foreign) if info.foreign else {"dtype": "", "shape": info.shape[:info.ndim]}
            name = decode(info.name)
            self._all[name] = Tensor(name, dtype, tuple(form["shape"]), files, (form["dtype"], info.bytes))

    def __getitem__(self, name: str) -> Tensor:
        return self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


def open_tensors(path: PathLike) -> Tensors:
    """Those of a checkpoint, a trial's newest checkpoint, a .safetensors file, or a Hugging Face or torch folder of such.

    A trial may be given by its id or name, and followed by @best, @latest or @STEP.
    """
    return Tensors(path)
