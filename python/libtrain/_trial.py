"""Reads a trial, finished or still running: train/reader.h."""
import contextlib
import ctypes
import importlib
import itertools
import json
import math
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, Literal

from . import _abi
from ._library import Error, PathLike, decode, encode_path, reader
from ._tensors import Tensors

ROW_KEYS = "step", "timestamp", "time_total_s", "training_iteration"
_SPREAD_KEYS = "min", "max", "std", "weight", "ranks", "min_rank", "max_rank", "nan_rank"


@dataclass(frozen=True)
class Checkpoint:
    directory: Path
    next_step: int | None  # None if its manifest cannot be read
    bytes: int
    world_size: int
    metric: str | None = None  # that TRIAL@best goes by
    score: float | None = None  # its value there
    is_best: bool = False

    def tensors(self) -> Tensors:
        return Tensors(self.directory)

    def verify(self) -> None:
        """Read every byte, and raise an error if any has changed."""
        reader().checkpoint_verify(encode_path(self.directory))


@dataclass(frozen=True)
class _Summary:
    name: str
    step: int
    timestamp: float


@dataclass(frozen=True)
class Text(_Summary):
    text: str


@dataclass(frozen=True)
class Histogram(_Summary):
    """The first five are of the finite values. A bucket is (lower, upper, count), and none is empty."""

    count: float
    min: float
    max: float
    sum: float
    sum_squares: float
    non_finite: float
    buckets: tuple[tuple[float, float, float], ...]


@dataclass(frozen=True)
class Image(_Summary):
    width: int
    height: int
    channels: int
    png: bytes = field(repr=False)


@contextlib.contextmanager
def _opened(kind: str, source: object) -> Iterator[ctypes.c_void_p]:
    handle, close = ctypes.c_void_p(), getattr(reader(), f"{kind}_close")
    getattr(reader(), f"{kind}_open")(source, ctypes.byref(handle))
    try:
        yield handle
    finally:
        close(handle)


def _each(kind: str, handle: ctypes.c_void_p, c_type: Any) -> Iterator[Any]:
    """Each lasts until the next."""
    item, advance = ctypes.POINTER(c_type)(), getattr(reader(), f"{kind}_next")
    while True:
        advance(handle, ctypes.byref(item))
        if not item:
            return
        yield item.contents


def _parsed(text: bytes | None) -> dict[str, Any]:
    if text is None:
        raise Error("memory", "out of memory")
    return dict(json.loads(text))


class Trial:
    """Its attributes are as they were when it was opened, and its methods read what is there now. It keeps no file open."""

    def __init__(self, directory: PathLike) -> None:
        with _opened("trial", encode_path(directory)) as trial:
            info = reader().trial_info(trial).contents
            self.directory = Path(decode(info.directory))
            self.id, self.name, self.experiment = decode(info.id), decode(info.name), decode(info.experiment)
            self.status = decode(info.status)
            self.created: float = info.created
            self.world_size: int = info.world_size
            self.record, self.params = _parsed(reader().trial_record(trial)), _parsed(reader().trial_params(trial))

    def __repr__(self) -> str:
        return f"<libtrain.Trial {self.directory.name}, {self.status}>"

    def _open(self) -> contextlib.AbstractContextManager[ctypes.c_void_p]:
        return _opened("trial", encode_path(self.directory))

    def rows(self, *, spread: bool = False) -> Iterator[dict[str, Any]]:
        """Each step once, in rising order, with the keys of result.json. `spread` adds how each value differed by rank."""
        value_at = reader().rows_value
        with self._open() as trial, _opened("rows", trial) as rows:
            for head in _each("rows", rows, _abi.Row):
                row = {key: getattr(head, key) for key in ROW_KEYS}
                for index in range(head.count):
                    value = value_at(rows, index).contents
                    name = decode(value.name)
                    row[name] = value.value
                    if spread:
                        row.setdefault("spread", {})[name] = {key: getattr(value, key) for key in _SPREAD_KEYS}
                yield row
            if damaged := reader().rows_damaged(rows):
                warnings.warn(f"{self.directory / 'result.json'}: damaged lines were skipped: {damaged}", stacklevel=2)

    def dataframe(self) -> Any:
        """The rows as a pandas DataFrame, with the step as its index."""
        pandas, rows = importlib.import_module("pandas"), list(self.rows())
        return pandas.DataFrame(rows, columns=None if rows else ROW_KEYS).set_index("step")

    def _summaries(self, name: str | None) -> Iterator[tuple[tuple[str, int, float], Any]]:
        with self._open() as trial, _opened("summaries", trial) as summaries:
            for summary in _each("summaries", summaries, _abi.Summary):
                if name is None or name == decode(summary.name):
                    yield (decode(summary.name), summary.step, summary.timestamp), summary

    def texts(self, name: str | None = None) -> Iterator[Text]:
        """Those of one name, or all, in rising order of step."""
        for head, summary in self._summaries(name):
            if summary.text is not None:
                yield Text(*head, decode(summary.text))

    def histograms(self, name: str | None = None) -> Iterator[Histogram]:
        for head, summary in self._summaries(name):
            if summary.histogram:
                found = summary.histogram.contents
                buckets = tuple((bucket.lower, bucket.upper, bucket.count) for bucket in found.buckets[:found.bucket_count])
                yield Histogram(*head, found.count, found.min, found.max, found.sum, found.sum_squares, found.non_finite, buckets)

    def images(self, name: str | None = None) -> Iterator[Image]:
        for head, summary in self._summaries(name):
            if summary.image:
                found = summary.image.contents
                yield Image(*head, found.width, found.height, found.channels, ctypes.string_at(found.png, found.png_bytes))

    def checkpoints(self) -> list[Checkpoint]:
        """Oldest first."""
        checkpoints, found, scored = [], ctypes.POINTER(_abi.CheckpointInfo)(), ctypes.POINTER(_abi.Score)()
        with self._open() as trial:
            for index in itertools.count():
                reader().trial_checkpoint(trial, index, ctypes.byref(found))
                if not found:
                    break
                reader().trial_checkpoint_score(trial, index, ctypes.byref(scored))
                info, score = found.contents, scored.contents
                checkpoints.append(Checkpoint(Path(decode(info.directory)), info.next_step if info.next_step >= 0 else None,
                                              info.bytes, info.world_size, decode(score.metric) or None,
                                              None if math.isnan(score.value) else score.value, score.is_best))
        return checkpoints

    def tensors(self, at: Literal["latest", "best"] | int = "latest") -> Tensors:
        """Those of the newest checkpoint, of the best, or of the one with that next step."""
        return Tensors(f"{self.directory}@{at}")


def open(trial: PathLike) -> Trial:
    """Read the trial in that directory. It needs no context, and loads no MPI."""
    return Trial(trial)
