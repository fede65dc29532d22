"""Keeps the library's tensors in step with the tracked objects."""
import contextlib
import ctypes
import json
from dataclasses import dataclass, field
from typing import Any, Callable, Collection, Iterator, Mapping

from .._arrays import is_torch_tensor
from .._described import describe
from .._library import encode, trainer
from .objects import Module, adapt
from .source import Contents, Source, Tracked
from .values import memory_key

_LEAST_TEXT_BYTES = 256


@dataclass
class _Entry:
    tracked: Tracked
    text: bytearray = field(default_factory=bytearray)  # it only grows, since a new size means a new plan for the save
    added: dict[str, tuple[object, ...]] = field(default_factory=dict)  # by name: its layout, then what keeps its memory
    is_restored: bool = False


def _layout_of(array: Any) -> object:
    if isinstance(array, bytearray):
        return id(array)
    return memory_key(array), array.dtype, array.shape, array.stride() if is_torch_tensor(array) else None


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


class Tracker:
    def __init__(self, context: int, other_names: Collection[str], note_failure: Callable[[str, object], None]) -> None:
        self._c, self._ctx, self._other_names, self._note_failure = trainer(), context, other_names, note_failure
        self._entries: dict[str, _Entry] = {}
        self._refused: set[str] = set()
        # A save may outlive the interpreter, so its memory must too.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._entries))

    def has(self, name: str) -> bool:
        return any(name in entry.added for entry in self._entries.values())

    def _modules(self) -> list[Module]:
        return [entry.tracked for entry in self._entries.values() if isinstance(entry.tracked, Module)]

    def _in_order(self) -> list[tuple[str, _Entry]]:
        """Modules first: reading one reshards its parameters, and restoring one gives lazy ones a shape."""
        return sorted(self._entries.items(), key=lambda item: not isinstance(item[1].tracked, Module))

    def track(self, objects: Mapping[str, Any]) -> None:
        failure = None
        # A caller that catches the error must not be left without the rest.
        for name, value in objects.items():
            try:
                if value is not None:
                    self._track_one(name, value)
            except Exception as error:
                self._note_failure(f"{name}/", error)
                self._refused.add(name)
                failure = failure or error
        if failure:
            raise failure

    def _track_one(self, name: str, value: Any) -> None:
        tracked = adapt(name, value, self._modules)
        contents = tracked.read()
        entry = self._entries.setdefault(name, _Entry(tracked))
        entry.tracked = tracked
        self._update(name, entry, contents)
        if name in self._refused:  # Only an add of that name makes the library forget.
            self._c.state_add(self._ctx, ctypes.byref(describe(f"{name}/", bytearray())[0]))
            self._c.state_remove(self._ctx, encode(f"{name}/"))
            self._refused.remove(name)

    def _update(self, name: str, entry: _Entry, contents: Contents, *, is_per_rank: bool = True, is_stored: bool = False) -> None:
        """What appears after the restore is optional, or the library would say that a resume cannot fill it."""
        wanted: dict[str, tuple[Any, dict[str, bool]]] = {
            key: (array, {"resume_only": key not in contents.weights})
            for key, array in {**contents.arrays, **contents.weights}.items()}
        if contents.values:
            if not is_stored:
                text = json.dumps({"state": contents.values[0]}, separators=(",", ":")).encode()
                if len(text) > len(entry.text):
                    entry.text = bytearray(max(_LEAST_TEXT_BYTES, 1 << len(text).bit_length()))
                entry.text[:] = text.ljust(len(entry.text))
            wanted[f"{name}/values"] = entry.text, {"resume_only": True, "per_rank": is_per_rank,
                                                    "optional": is_stored or entry.is_restored}
        for key in entry.added.keys() - wanted.keys():
            self._c.state_remove(self._ctx, encode(key))
            del entry.added[key]
        for key, (array, how) in wanted.items():
            layout = _layout_of(array), how
            if key in entry.added and entry.added[key][0] == layout:
                continue
            if key not in entry.added and (key in self._other_names or self.has(key)):
                raise ValueError(f"the tensor {key!r} is in the state already")
            tensor, memory = describe(key, array, **{"optional": entry.is_restored, **how})  # type: ignore[arg-type]
            self._c.state_add(self._ctx, ctypes.byref(tensor))
            entry.added[key] = layout, tensor, memory

    def refresh(self) -> list[str]:
        """Gives a line for each object that could not be read. It stays as it last was."""
        faults = []
        for name, entry in self._in_order():
            try:
                self._update(name, entry, entry.tracked.read())
            except Exception as error:
                faults.append(f"the state of {name} cannot be read: {_cause(error)}")
        return faults

    def _prepare(self, name: str, entry: _Entry, source: Source) -> Callable[[], object] | None:
        if not (loading := entry.tracked.prepare(source)):
            # Not as per-rank values, so that a resume which lacks them is told just that.
            self._update(name, entry, entry.tracked.read(), is_per_rank=False)
            return None
        is_stored = bool(source.find_values())
        if is_stored:
            entry.text = source.own_text or bytearray(_LEAST_TEXT_BYTES)
        self._update(name, entry, loading[0], is_stored=is_stored)
        return loading[1]

    def _fail(self, name: str, error: Exception) -> None:
        self._note_failure(f"{name}/", f"{name} could not be restored: {_cause(error)}")

    @contextlib.contextmanager
    def restoring(self, next_step: Callable[[], int]) -> Iterator[None]:
        """Around the library's restore. That is collective, so it is left to fail for an object that cannot be prepared."""
        loads: dict[str, Callable[[], object] | None] = {}
        claimed: set[int] = set()
        for name, entry in self._in_order():
            try:
                loads[name] = self._prepare(name, entry, Source(self._ctx, name, claimed, next_step))
            except Exception as error:
                self._fail(name, error)
        yield
        for name, load in loads.items():
            entry = self._entries[name]
            entry.is_restored = True
            try:
                if load:
                    load()
                    self._update(name, entry, entry.tracked.read())  # which lets go of what it has copied
            except Exception as error:
                self._fail(name, error)
                raise
