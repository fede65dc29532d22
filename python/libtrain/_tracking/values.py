"""Nested values as JSON, with no pickle. Checkpoints hold this form, so it may only be added to.

None, bools, numbers, text, lists and dicts with text keys are themselves. Any other value is an object whose "$" names its kind.
An array's has its type, its shape, and the name of the tensor that holds its elements.
"""
import base64
import collections
import functools
import importlib
import inspect
import pathlib
import sys
from typing import Any

from .._arrays import is_torch_tensor
from .._torch_memory import is_dtensor, local_part

_PLAIN = type(None), bool, int, float, str
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (collections.Counter, collections.OrderedDict, dict)}
_FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float)}


def is_of(value: object, module: str, *kinds: str) -> bool:
    """It imports nothing, since a program that has not imported a module has none of its objects."""
    return isinstance(value, tuple(getattr(sys.modules.get(module), kind, ()) for kind in kinds))


def memory_key(array: Any) -> int:
    return int(local_part(array).data_ptr() if is_torch_tensor(array) else array.ctypes.data)


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._seen: dict[int, tuple[object, dict[str, Any]]] = {}

    def encode(self, value: Any, path: str) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, list):
            return self._items(value, path)
        if isinstance(value, dict):
            return self._mapping(value, path)
        if is_torch_tensor(value) or is_of(value, "numpy", "ndarray"):
            return self._array(value, path)
        if isinstance(value, collections.deque):
            return {"$": "deque", "items": self._items(value, path), "most": value.maxlen}
        for name, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return {"$": name, "items": self._items(value, path)}
        return _encode_leaf(value, path)

    def _items(self, items: Any, path: str) -> list[Any]:
        return [item if type(item) in _PLAIN else self.encode(item, f"{path}.{at}") for at, item in enumerate(items)]

    def _mapping(self, mapping: dict[Any, Any], path: str) -> Any:
        if type(mapping) is dict and all(type(key) is str and key != "$" for key in mapping):
            return {key: self.encode(item, f"{path}.{key}") for key, item in mapping.items()}
        pairs = [[self.encode(key, f"a key of {path}"), self.encode(item, f"{path}.{key}")] for key, item in mapping.items()]
        factory = getattr(mapping, "default_factory", None)
        if factory in _FACTORIES.values():
            return {"$": "defaultdict", "items": pairs, "of": getattr(factory, "__name__", None)}
        return {"$": next(name for name, kind in _MAPPINGS.items() if isinstance(mapping, kind)), "items": pairs}

    def _array(self, array: Any, name: str) -> dict[str, Any]:
        if id(array) in self._seen:
            return self._seen[id(array)][1]
        while name in self.arrays:
            name += "~"
        described: dict[str, Any] = {"name": name, "type": str(array.dtype).removeprefix("torch."), "shape": list(array.shape)}
        if is_torch_tensor(array):
            described.update({"$": "tensor", "device": array.device.type})
            if is_dtensor(array):
                described["split"] = [getattr(placement, "dim", None) for placement in array.placements]
            self.arrays[name] = array
        else:
            described["$"] = "array"
            self.arrays[name] = array if _is_plain_memory(array) else array.copy(order="C")
        self._seen[id(array)] = array, described
        return described


def _is_plain_memory(array: Any) -> bool:
    return bool(array.flags.c_contiguous and array.flags.writeable)


def _encode_leaf(value: Any, path: str) -> dict[str, Any]:
    if is_of(value, "numpy", "number", "bool_", "str_"):
        return {"$": "scalar", "type": value.dtype.str, "value": base64.b64encode(value.tobytes()).decode()}
    if isinstance(value, (bytes, bytearray)):
        return {"$": "bytes" if isinstance(value, bytes) else "bytearray", "value": base64.b64encode(value).decode()}
    if isinstance(value, complex):
        return {"$": "complex", "value": [value.real, value.imag]}
    if isinstance(value, pathlib.PurePath):
        return {"$": "path", "value": str(value)}
    if is_of(value, "torch", "dtype", "device"):
        return {"$": type(value).__name__, "value": str(value).removeprefix("torch.")}
    if inspect.isroutine(value) or isinstance(value, (type, functools.partial)):
        return {"$": "code"}  # The resumed program has its own.
    advice = ". Track it by itself" if hasattr(value, "state_dict") else ""
    raise TypeError(f"{path} is a {type(value).__name__}, which cannot be stored without pickle{advice}")


def _member(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        return container.get(key)
    return container[key] if isinstance(container, (list, tuple)) and isinstance(key, int) and key < len(container) else None


class Decoder:
    """Its values have arrays yet to be filled. Those are the program's own where they fit, as others may refer to them."""

    def __init__(self, claimed: set[int]) -> None:
        self.arrays: dict[str, Any] = {}
        self._claimed = claimed  # memory that something else is restored into, though the two have since parted

    def decode(self, stored: Any, current: Any, like: Any = None) -> Any:
        """`current` is what the program has in that place. A new tensor is laid out `like` that one, if it can be."""
        if isinstance(stored, list):
            return [self.decode(item, _member(current, at), like) for at, item in enumerate(stored)]
        if not isinstance(stored, dict):
            return stored
        kind = stored.get("$")
        if kind is None:
            return {key: self.decode(item, _member(current, key), like) for key, item in stored.items()}
        if kind in ("tensor", "array"):
            if stored["name"] not in self.arrays:
                self.arrays[stored["name"]] = current if self._claim(stored, current) else _make_array(stored, current, like)
            return self.arrays[stored["name"]]
        if kind in _MAPPINGS or kind == "defaultdict":
            mapping = _MAPPINGS[kind]() if kind in _MAPPINGS else collections.defaultdict(_FACTORIES[stored["of"]])
            for stored_key, item in stored["items"]:
                key = self.decode(stored_key, None)
                mapping[key] = self.decode(item, _member(current, key), like)
            return mapping
        if "items" not in stored:
            return current if kind == "code" else _decode_leaf(kind, stored)
        items = self.decode(stored["items"], current, like)
        if kind == "deque":
            return collections.deque(items, stored["most"])
        return current._make(items) if kind == "tuple" and hasattr(current, "_make") else _COLLECTIONS[kind](items)

    def _claim(self, stored: dict[str, Any], current: Any) -> bool:
        is_tensor = stored["$"] == "tensor"
        if not (is_torch_tensor(current) if is_tensor else is_of(current, "numpy", "ndarray") and _is_plain_memory(current)):
            return False
        if is_tensor and current.requires_grad and current.is_leaf:
            return True  # An optimiser has it, so the restore must refuse another shape.
        if (str(current.dtype).removeprefix("torch."), list(current.shape)) != (stored["type"], stored["shape"]) \
                or memory_key(current) in self._claimed:
            return False
        self._claimed.add(memory_key(current))
        return True


def _make_array(stored: dict[str, Any], current: Any, like: Any) -> Any:
    if stored["$"] == "array":
        return importlib.import_module("numpy").empty(stored["shape"], stored["type"])
    torch = importlib.import_module("torch")
    dtype, like = getattr(torch, stored["type"]), current if is_torch_tensor(current) else like
    if like is not None and stored["shape"] and stored["shape"] == list(like.shape):
        return torch.empty_like(like, dtype=dtype, requires_grad=False)
    if is_dtensor(like) and "split" in stored:
        sharded = importlib.import_module("torch.distributed.tensor")
        placements = [sharded.Replicate() if axis is None else sharded.Shard(axis) for axis in stored["split"]]
        return sharded.empty(stored["shape"], dtype=dtype, device_mesh=like.device_mesh, placements=placements)
    is_there = stored["device"] != "cpu" and getattr(torch, stored["device"]).is_available()
    return torch.empty(stored["shape"], dtype=dtype, device=stored["device"] if is_there else "cpu")


def _decode_leaf(kind: str, stored: dict[str, Any]) -> Any:
    value = stored["value"]
    if kind == "scalar":
        return importlib.import_module("numpy").frombuffer(base64.b64decode(value), stored["type"])[0]
    if kind in ("bytes", "bytearray"):
        return base64.b64decode(value) if kind == "bytes" else bytearray(base64.b64decode(value))
    if kind in ("dtype", "device"):
        torch = importlib.import_module("torch")
        return getattr(torch, value) if kind == "dtype" else torch.device(value)
    return complex(*value) if kind == "complex" else pathlib.Path(value)


def fill_in_place(current: Any, restored: Any, filled: set[int]) -> Any:
    """Gives `restored`, in the program's own containers where it has them, as it may refer to those by other names."""
    kind = next((kind for kind in (dict, list, set, collections.deque) if isinstance(restored, kind)), None)
    if not kind or not isinstance(current, kind) or id(current) in filled:
        return restored
    filled.add(id(current))
    own: Any = current
    if kind is dict:
        items = [(key, fill_in_place(own.get(key), item, filled)) for key, item in restored.items()]
        own.clear()
        for key, item in items:
            own[key] = item
    else:
        members = [fill_in_place(_member(own, at), item, filled) for at, item in enumerate(restored)]
        own.clear()
        (own.update if kind is set else own.extend)(members)
    return own
