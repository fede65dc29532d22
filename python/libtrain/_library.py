"""Loads the shared libraries, turns their statuses into exceptions, and converts arguments."""
import ctypes
import functools
import operator
import os
import re
from pathlib import Path
from typing import Any, SupportsIndex, get_args

from . import _abi, _native

PathLike = str | os.PathLike[str]


class Error(Exception):
    """A failure of the library. `status` is its kind: TRAIN_ERR_IO is "io", and so on."""

    __module__ = "libtrain"

    def __init__(self, status: _abi.Status, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message

    def __str__(self) -> str:
        return self.message


class Library:
    """Has each function under its name without "train_"."""

    def __init__(self, name: str, prototypes: _abi.Prototypes) -> None:
        package, name = Path(__file__).parent, f"{name}.so.{_native.SOVERSION}"
        installed, built = package / _native.INSTALLED_LIBRARY_DIR / name, package / "../../lib" / name
        self._library = ctypes.CDLL(os.path.realpath(built if built.exists() and not installed.exists() else installed))
        self.handle: int = self._library._handle
        self._prototypes = {name: prototype for names, prototype in prototypes.items() for name in names.split()}

    def __getattr__(self, name: str) -> Any:
        result, *arguments = self._prototypes[name]
        function = self._library["train_" + name]
        function.restype, function.argtypes = self.check if result is _abi.StatusResult else result, arguments
        setattr(self, name, function)
        return function

    def check(self, status: int) -> None:
        kind = get_args(_abi.Status)[status] if status else "ok"
        # A stalled disk must not end training. The library warns of dropped values, and counts them.
        if kind not in ("ok", "dropped"):
            raise Error(kind, decode(self.last_error()))


@functools.cache
def trainer() -> Library:
    return Library("libtrain", _abi.TRAINER)


@functools.cache
def reader() -> Library:
    """It links no MPI."""
    return Library("libtrain_reader", _abi.READER)


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {text!r:.200}")
    if "\0" in text:
        raise ValueError(f"{text!r:.200} has a null character")
    return text.encode(errors="surrogateescape")


def encode_prose(text: str) -> bytes:
    """For text that is only shown, such as a model's output, which may hold anything."""
    return encode(re.sub("[\0\ud800-\udfff]", "\ufffd", text) if isinstance(text, str) else text)


def encode_path(path: PathLike | None) -> bytes | None:
    return None if path is None else encode(os.fspath(path))


def decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def integer(value: SupportsIndex, bits: int = 64) -> int:
    """ctypes would drop the bits that do not fit."""
    number = operator.index(value)
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise OverflowError(f"{number} does not fit in {bits} bits")
    return number


def number_of(name: str, enum: Any, first: int = 0) -> int:
    names = get_args(enum)
    if name not in names:
        raise ValueError(f"{name!r} is not one of {', '.join(names)}")
    return first + names.index(name)
