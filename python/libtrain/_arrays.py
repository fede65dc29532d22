"""Finds an array's memory, through the buffer protocol or DLPack."""
import ctypes
import math
import sys
from dataclasses import dataclass
from typing import Any, Literal

from ._abi import Dtype

# Each type's size in bytes, its DLPack code, and its name in numpy and torch.
DTYPES: dict[Dtype, tuple[int, int, str]] = {
    "F32": (4, 2, "float32"), "F64": (8, 2, "float64"), "F16": (2, 2, "float16"), "BF16": (2, 4, "bfloat16"),
    "I8": (1, 0, "int8"), "I16": (2, 0, "int16"), "I32": (4, 0, "int32"), "I64": (8, 0, "int64"),
    "U8": (1, 1, "uint8"), "U16": (2, 1, "uint16"), "U32": (4, 1, "uint32"), "U64": (8, 1, "uint64"),
    "BOOL": (1, 6, "bool"), "F8_E4M3": (1, 10, "float8_e4m3fn"), "F8_E5M2": (1, 12, "float8_e5m2"),
}
_BY_SIZE_AND_CODE = {(size, code): dtype for dtype, (size, code, _) in DTYPES.items()}
_CODE_OF_FORMAT = {letter: code for letters, code in [("bhilqn", 0), ("BHILQNc", 1), ("efd", 2), ("?", 6)] for letter in letters}
_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">!")
_BY_TORCH_NAME = {f"torch.{name}": dtype for dtype, (_, _, name) in DTYPES.items()}
_HOST_DEVICES = 1, 3, 11  # the CPU, and CUDA's and ROCm's pinned memory
_CUDA_DEVICES = 2, 13  # plain and managed


class _DLTensor(ctypes.Structure):
    _fields_ = [("data", ctypes.c_size_t), ("device_type", ctypes.c_int32), ("device_id", ctypes.c_int32),
                ("ndim", ctypes.c_int32), ("code", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16),
                ("shape", ctypes.POINTER(ctypes.c_int64)), ("strides", ctypes.POINTER(ctypes.c_int64)),
                ("byte_offset", ctypes.c_uint64)]


_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))


@dataclass
class Memory:
    """Contiguous and row-major. It is valid for as long as this object is."""

    address: int
    dtype: Dtype
    shape: tuple[int, ...]
    owner: object
    place: Literal["host", "cuda", "other"] = "host"

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def item_bytes(self) -> int:
        return DTYPES[self.dtype][0]


def is_torch_tensor(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def _from_buffer(view: memoryview, what: str, in_place: bool) -> Memory:
    dtype = _BY_SIZE_AND_CODE.get((view.itemsize, _CODE_OF_FORMAT.get(view.format.lstrip(_NATIVE_ORDER), -1)))
    if not dtype:
        raise TypeError(f"{what} has a type that libtrain lacks, of the format {view.format!r}")
    shape = tuple(view.shape or ())
    if view.nbytes and (view.readonly or not view.c_contiguous):
        if in_place:
            raise ValueError(f"{what} is {'read-only' if view.readonly else 'not contiguous and row-major'}")
        view = memoryview(bytearray(view))
    return Memory(ctypes.addressof(ctypes.c_char.from_buffer(view)) if view.nbytes else 0, dtype, shape, view)


def _from_dlpack(array: Any, what: str) -> Memory:
    # A capsule that is never marked as used keeps the memory, and lets it go when it is destroyed.
    capsule = array.__dlpack__()
    tensor = _open_capsule(capsule, b"dltensor").contents
    dtype = _BY_SIZE_AND_CODE.get((tensor.bits / 8, tensor.code))
    if not dtype or tensor.lanes != 1:
        raise TypeError(f"{what} has a type that libtrain lacks: {getattr(array, 'dtype', tensor.code)}")
    shape = tuple(tensor.shape[axis] for axis in range(tensor.ndim))
    if tensor.strides and 0 not in shape and any(length > 1 and tensor.strides[axis] != math.prod(shape[axis + 1:])
                                                 for axis, length in enumerate(shape)):
        raise ValueError(f"{what} is not contiguous and row-major")
    if not tensor.data and 0 not in shape:
        raise ValueError(f"{what} has no memory of its own")
    return Memory(tensor.data + tensor.byte_offset, dtype, shape, capsule,
                  "host" if tensor.device_type in _HOST_DEVICES else "cuda" if tensor.device_type in _CUDA_DEVICES else "other")


def memory_of_tensor(tensor: Any, what: str) -> Memory:
    """From its first element on, contiguous or not. torch's DLPack would refuse one that is not on the current device."""
    torch = sys.modules["torch"]
    if str(tensor.dtype) not in _BY_TORCH_NAME:
        raise TypeError(f"{what} has a type that libtrain lacks: {tensor.dtype}")
    if tensor.layout != torch.strided or tensor.is_neg() or (tensor.numel() and not tensor.data_ptr()):
        raise ValueError(f"{what} has no memory of its own")
    return Memory(tensor.data_ptr(), _BY_TORCH_NAME[str(tensor.dtype)], tuple(tensor.shape), tensor,
                  "host" if tensor.is_cpu else "cuda" if tensor.is_cuda and not torch.version.hip else "other")


def _find_memory(array: Any, what: str, in_place: bool) -> Memory:
    if is_torch_tensor(array):
        if hasattr(array, "to_local"):
            raise TypeError(f"{what} is a DTensor: give its to_local()")
        tensor = array.detach() if in_place else array.detach().cpu().contiguous()
        memory = memory_of_tensor(tensor, what)
        if not tensor.is_contiguous():
            raise ValueError(f"{what} is not contiguous and row-major")
        return memory
    try:
        view = memoryview(array)
    except (TypeError, ValueError, BufferError) as error:
        if not hasattr(array, "__dlpack__"):
            raise TypeError(f"{what} must have the buffer protocol or DLPack, and {type(array).__name__} has neither") from error
        return _from_dlpack(array, what)
    return _from_buffer(view, what, in_place)


def memory_of(array: Any, what: str, *, in_place: bool, may_be_cuda: bool = False) -> Memory:
    """Unless the library is to write to it, `in_place`, this may be the memory of a copy."""
    memory = _find_memory(array, what, in_place)
    if memory.place not in ("host", "cuda" if may_be_cuda else "host"):
        raise ValueError(f"{what} is not in host memory")
    return memory
