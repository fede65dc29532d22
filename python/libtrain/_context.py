"""The context: train/train.h."""
import array
import contextlib
import ctypes
import importlib
import json
import numbers
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping, NoReturn, Sequence, SupportsFloat, TypeVar, get_args, overload

from . import _abi, _native
from ._arrays import Memory, is_torch_tensor, memory_of
from ._ending import ending
from ._library import Error, PathLike, decode, encode, encode_path, encode_prose, integer, number_of, trainer
from ._state import State
from ._workers import is_spawned_worker, note_this_is_a_rank

_Scalar = TypeVar("_Scalar", bool, int, float, str)
_Item = TypeVar("_Item", int, float, str)
_Array = TypeVar("_Array")

# By a parameter's type: the suffix of its functions, its C type, and how a default is converted.
_PARAM_TYPES: dict[type, tuple[str, Any, Callable[[Any], object]]] = {
    bool: ("bool", ctypes.c_bool, bool), int: ("int", ctypes.c_int64, integer),
    float: ("double", ctypes.c_double, float), str: ("string", ctypes.c_char_p, encode)}
_SPAN_KINDS = {kind: number for number, kind in enumerate(get_args(_abi.SpanKind))}


@dataclass(frozen=True)
class Resources:
    """What this rank really has, and then every node's name. `cpus` is such as "0-3,8"."""

    host: str
    cpus: str
    gpus: str
    cpu_count: int
    gpu_count: int
    numa_node: int | None
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Storage:
    root: str
    experiment_dir: str
    trial_dir: str
    checkpoint_dir: str | None


@dataclass(frozen=True)
class StartingCheckpoint:
    directory: Path
    next_step: int
    world_size: int


def _param_type(name: str, default: object) -> type:
    for abstract, kind in (bool, bool), (numbers.Integral, int), (numbers.Real, float), (str, str):
        if isinstance(default, abstract):
            return kind
    raise TypeError(f"the default of {name!r} must be a bool, an int, a float, a str, or a list of one of the last three")


def _number(value: Any) -> float:
    """torch warns of a tensor that requires a gradient."""
    return float(value.detach() if is_torch_tensor(value) else value)


def _from_c(value: object) -> object:
    return decode(value) if isinstance(value, bytes) else value


class _Span:
    __slots__ = "_context", "_name", "_kind", "_level", "_args"

    def __init__(self, context: "Context", name: str, kind: int, level: int, args: Mapping[str, object]) -> None:
        self._context, self._name, self._kind, self._level, self._args = context, name, kind, level, args

    def __enter__(self) -> None:
        self._context._span_begin(self._name, self._kind, self._level)
        for name, value in self._args.items():
            self._context._span_arg(name, value)

    def __exit__(self, *_: object) -> None:
        self._context._span_end()


class Context(_native.Recorder):
    """A process's handle on its trial, from `get_context`. A method is local unless it says that it is collective."""

    def __init__(self, library: int, context: int, /) -> None:
        self._c, self._ctx = trainer(), context
        self._check = self._c.check
        self.state = State(context, self._steps_begun)

    def __reduce__(self) -> NoReturn:
        raise TypeError("the context cannot be copied or sent to another process: send what it needs, such as the rank")

    def get_world_rank(self) -> int:
        return int(self._c.get_world_rank(self._ctx))

    def get_world_size(self) -> int:
        return int(self._c.get_world_size(self._ctx))

    def get_local_rank(self) -> int:
        return int(self._c.get_local_rank(self._ctx))

    def get_local_world_size(self) -> int:
        return int(self._c.get_local_world_size(self._ctx))

    def get_node_rank(self) -> int:
        return int(self._c.get_node_rank(self._ctx))

    def get_node_count(self) -> int:
        return int(self._c.get_node_count(self._ctx))

    def get_gpu(self) -> int:
        """The index for torch.cuda.set_device or its like, however the GPUs were handed out; -1 for none."""
        return int(self._c.get_gpu(self._ctx))

    def get_experiment_name(self) -> str:
        return decode(self._c.get_experiment_name(self._ctx))

    def get_trial_name(self) -> str:
        return decode(self._c.get_trial_name(self._ctx))

    def get_trial_id(self) -> str:
        return decode(self._c.get_trial_id(self._ctx))

    def get_trial_dir(self) -> str:
        return decode(self._c.get_trial_dir(self._ctx))

    def get_metadata(self) -> dict[str, Any]:
        return dict(json.loads(self._c.get_metadata(self._ctx)))

    def get_trial_resources(self) -> Resources:
        own = self._c.get_trial_resources(self._ctx).contents
        return Resources(decode(own.host), decode(own.cpus), decode(own.gpus), own.cpu_count, own.gpu_count,
                         own.numa_node if own.numa_node >= 0 else None, tuple(map(decode, own.hosts[:own.host_count])))

    def get_storage(self) -> Storage:
        paths = self._c.get_storage(self._ctx).contents
        return Storage(decode(paths.root), decode(paths.experiment_dir), decode(paths.trial_dir),
                       paths.checkpoint_dir and decode(paths.checkpoint_dir))

    def get_comm(self) -> Any:
        """The trial's ranks, as a communicator of mpi4py's. Do not free it."""
        handle = self._c.get_fortran_comm(self._ctx)
        if handle == -1:
            raise Error("state", "MPI has ended")
        return importlib.import_module("mpi4py.MPI").Comm.f2py(handle)

    def fail(self, message: str) -> None:
        """Have the trial end as failed. It returns, and this rank's end then waits for no other."""
        self._c.fail(self._ctx, encode_prose(message))
        ending.note_failed()

    def finalize(self) -> None:
        """Write everything, and close the trial. Collective. It also runs by itself when the program ends well."""
        ending.note_finalized()
        self._c.finalize()

    @overload
    def param(self, name: str, default: _Scalar) -> _Scalar: ...
    @overload
    def param(self, name: str, default: None) -> str | None: ...
    @overload
    def param(self, name: str, default: Sequence[_Item], *, of: type[_Item] | None = None) -> list[_Item]: ...

    def param(self, name: str, default: object, *, of: type | None = None) -> object:
        """The given value, in the default's type, or else the default. `of` is the type of a list's items."""
        if isinstance(default, Sequence) and not isinstance(default, str):
            return self._list_param(name, default, of)
        suffix, c_type, convert = _PARAM_TYPES[str if default is None else _param_type(name, default)]
        value = c_type(None if default is None else convert(default))
        getattr(self._c, f"param_{suffix}")(self._ctx, encode(name), ctypes.byref(value))
        return _from_c(value.value)

    def _list_param(self, name: str, default: Sequence[object], of: type | None) -> list[object]:
        kinds = {of} if of else {_param_type(name, item) for item in default}
        if kinds not in ({int}, {float}, {int, float}, {str}):
            raise TypeError(f"the items of {name!r} must all be int, float or str; if the default is empty, say which with of=")
        suffix, c_type, convert = _PARAM_TYPES[float if float in kinds else kinds.pop()]
        defaults = (c_type * len(default))(*map(convert, default))
        values, count = ctypes.cast(defaults, ctypes.POINTER(c_type)), ctypes.c_size_t(len(default))
        getattr(self._c, f"param_{suffix}s")(self._ctx, encode(name), ctypes.byref(values), ctypes.byref(count))
        return [_from_c(values[index]) for index in range(count.value)]

    def set_total_steps(self, steps: int) -> None:
        self._c.set_total_steps(self._ctx, integer(steps))

    def set_reduction(self, name: str, how: _abi.Reduction) -> None:
        self._c.set_reduction(self._ctx, encode(name), number_of(how, _abi.Reduction))

    def describe_metric(self, name: str, *, unit: str = "", better: _abi.Direction = "unknown", description: str = "") -> None:
        self._c.describe_metric(self._ctx, encode(name), encode_prose(unit) or None, number_of(better, _abi.Direction),
                                encode_prose(description) or None)

    def log_text(self, name: str, text: str) -> None:
        self._c.log_text(self._ctx, encode(name), encode_prose(text))

    def log_histogram(self, name: str, values: Any) -> None:
        """Log the distribution of an array of any shape, or of a list of numbers."""
        if isinstance(values, (list, tuple, range)):
            values = array.array("d", values)
        elif is_torch_tensor(values):
            values = values if values.is_floating_point() and values.element_size() >= 4 else values.float()
        elif hasattr(values, "astype") and values.dtype != "float32":
            values = values.astype("float64", copy=False)
        what = f"the histogram {name!r}"
        memory = memory_of(values, what, in_place=False)
        getattr(self._c, f"log_histogram_{_real_type(memory, what)}")(self._ctx, encode(name), memory.address, memory.count)

    def log_image(self, name: str, pixels: Any) -> None:
        """Log an array of uint8, whose shape is (height, width), or (height, width, channels) with 1, 3 or 4 channels."""
        memory = memory_of(pixels, f"the image {name!r}", in_place=False)
        if memory.dtype != "U8" or len(memory.shape) < 2 or memory.shape[2:] not in ((), (1,), (3,), (4,)):
            raise ValueError(f"the image {name!r} must be uint8 of the shape (height, width) or (height, width, 1, 3 or 4), "
                             f"and is {memory.dtype} of the shape {memory.shape}")
        height, width, channels = (*memory.shape, 1)[:3]
        self._c.log_image(self._ctx, encode(name), memory.address, integer(width, 32), integer(height, 32), channels)

    def write_events(self, events: Iterable[tuple[str, SupportsFloat, int]], flush: bool = False) -> None:
        """Log each (name, value, step) under its own step."""
        listed = [_abi.Event(encode(name), _number(value), integer(step)) for name, value, step in events]
        self._c.write_events(self._ctx, (_abi.Event * len(listed))(*listed), len(listed), flush)

    def flush(self) -> None:
        """Release what this rank has logged, without waiting for its next step."""
        self._c.flush(self._ctx)

    def barrier(self) -> None:
        """Collective."""
        self._c.barrier(self._ctx)

    def broadcast(self, array: _Array, root: int = 0) -> _Array:
        """Collective, and in place."""
        memory = memory_of(array, "the array to broadcast", in_place=True)
        self._c.broadcast(self._ctx, memory.address, memory.count * memory.item_bytes, integer(root, 32))
        return array

    @overload
    def allreduce(self, values: float, how: _abi.Reduction = "mean") -> float: ...
    @overload
    def allreduce(self, values: _Array, how: _abi.Reduction = "mean") -> _Array: ...

    def allreduce(self, values: object, how: _abi.Reduction = "mean") -> object:
        """Reduce a number across the ranks, or an array of float32 or float64 in place. Collective."""
        if isinstance(values, numbers.Real):
            return self.allreduce(array.array("d", [float(values)]), how)[0]
        what = "the array to reduce"
        memory = memory_of(values, what, in_place=True)
        reduce = getattr(self._c, f"allreduce_{_real_type(memory, what)}")
        reduce(self._ctx, memory.address, memory.count, number_of(how, _abi.Reduction))
        return values

    def allgather(self, array: _Array) -> _Array:
        """Fill in the other ranks' shares, by `shard`, of the first axis. Collective."""
        memory = memory_of(array, "the array to gather", in_place=True)
        rows = memory.shape[0] if memory.shape else 1
        row_items = memory.count // rows if memory.count else 1
        self._c.allgather(self._ctx, memory.address, rows if memory.count else 0, row_items * memory.item_bytes)
        return array

    def reduce_scatter(self, array: _Array, how: _abi.Reduction = "mean") -> _Array:
        """Reduce a vector of float32 into this rank's share of it, by `shard`. The rest is then undefined. Collective."""
        memory = memory_of(array, "the array to reduce", in_place=True)
        if memory.dtype != "F32" or len(memory.shape) != 1:
            raise TypeError(f"the array to reduce must be float32 with one axis, not {memory.dtype} of the shape {memory.shape}")
        self._c.reduce_scatter_float(self._ctx, memory.address, memory.count, number_of(how, _abi.Reduction))
        return array

    def allreduce_metric(self, name: str) -> float:
        """What all ranks have logged under a name so far in this step, merged; NaN if none has. Collective."""
        value = ctypes.c_double()
        self._c.allreduce_metric(self._ctx, encode(name), ctypes.byref(value))
        return value.value

    def checkpoint_begin(self, next_step: int) -> Path:
        """Start a checkpoint of the program's own files, and give its directory. Collective."""
        directory = ctypes.c_char_p()
        self._c.checkpoint_begin(self._ctx, integer(next_step), ctypes.byref(directory))
        return Path(decode(directory.value or b""))

    def checkpoint_commit(self, ok: bool = True) -> None:
        """Vote on the checkpoint, after closing its files. Collective. If any rank votes against it, all get an error."""
        self._c.checkpoint_commit(self._ctx, ok)

    @contextlib.contextmanager
    def checkpoint(self, next_step: int) -> Iterator[Path]:
        """Begin a checkpoint, and commit it at the end of the block. An exception that leaves the block fails the trial."""
        directory = self.checkpoint_begin(next_step)
        try:
            yield directory
        except Exception as error:
            # A vote would wait for the other ranks, which may be waiting for this one inside the block.
            ending.fail(error)
            raise
        self.checkpoint_commit()

    def data_step(self, step: int) -> int:
        """The step whose data `step` should use: `step` plus what --skip-steps has left out."""
        data_step: int = self._c.data_step(self._ctx, integer(step))
        return data_step

    def get_checkpoint(self) -> StartingCheckpoint | None:
        """The verified checkpoint that this run starts from."""
        step = ctypes.c_int64()
        directory = self._c.get_checkpoint(self._ctx, ctypes.byref(step))
        if not directory:
            return None
        return StartingCheckpoint(Path(decode(directory)), step.value, self._c.get_checkpoint_world_size(self._ctx))

    def should_checkpoint(self) -> bool:
        """Is a checkpoint due? Collective."""
        return bool(self._c.should_checkpoint(self._ctx))

    def should_stop(self) -> bool:
        """Should the program save and end? Collective."""
        ending.note_that_stops_are_heeded()
        return bool(self._c.should_stop(self._ctx))

    def get_stop_reason(self) -> _abi.StopReason | None:
        """Why the ranks have agreed to stop, in one of the two calls above or in `state.save_if_due`."""
        ending.note_that_stops_are_heeded()
        number = self._c.get_stop_reason(self._ctx)
        reason: _abi.StopReason | None = get_args(_abi.StopReason)[number - 1] if number else None
        return reason

    def span(self, name: str, /, *, kind: _abi.SpanKind = "work", level: int = 1,
             **args: object) -> contextlib.AbstractContextManager[None]:
        """Name what this thread does in a `with` block. Other keywords become the span's arguments."""
        return _Span(self, name, _SPAN_KINDS[kind] if kind in _SPAN_KINDS else number_of(kind, _abi.SpanKind), level, args)

    @contextlib.contextmanager
    def collective(self, call: str, *, group: str = "world", bytes: int = -1) -> Iterator[None]:
        """Put another library's collective in traces, the monitor and a hang's report."""
        self._c.collective_begin(self._ctx, encode(group), encode(call), integer(bytes))
        try:
            yield
        finally:
            self._c.collective_end(self._ctx)

    def _span_arg(self, name: str, value: object) -> None:
        if isinstance(value, numbers.Integral) and abs(int(value)) < 1 << 63:
            self._c.span_arg_int(self._ctx, name.encode(), int(value))
        elif isinstance(value, float):
            self._c.span_arg_double(self._ctx, name.encode(), value)
        else:
            self._c.span_arg_string(self._ctx, name.encode(), encode_prose(str(value)))

    def instant(self, name: str) -> None:
        """Mark a moment in a trace."""
        self._c.instant(self._ctx, encode(name))

    def counter(self, name: str, value: SupportsFloat) -> None:
        """Add a point to a curve in a trace. It is not a metric."""
        self._c.counter(self._ctx, encode(name), _number(value))

    def profiler_start(self, logdir: PathLike | None = None) -> None:
        """Start recording this rank's spans, for the trial's directory or `logdir`."""
        self._c.profiler_start(self._ctx, encode_path(logdir), None)

    def profiler_export(self) -> None:
        """End the recordings, and write them as one trace. Collective."""
        self._c.profiler_export(self._ctx)


def _real_type(memory: Memory, what: str) -> str:
    if memory.dtype not in ("F32", "F64"):
        raise TypeError(f"{what} must be float32 or float64, not {memory.dtype}")
    return "float" if memory.dtype == "F32" else "double"


_context: Context | None = None
_creating = threading.Lock()


def _create(start: Callable[[], object]) -> Context:
    global _context
    if is_spawned_worker():
        raise Error("state", "a rank's worker process has no context: get it under `if __name__ == \"__main__\":`, and pass "
                             "the worker what it needs")
    with ending.starting_library():
        start()
    pointer = trainer().get_context()
    note_this_is_a_rank()
    ending.watch(pointer)
    _context = Context(trainer().handle, pointer)
    return _context


def get_context() -> Context:
    """The process's one context. The first call is collective, and starts MPI if the program has not."""
    if _context:
        return _context
    with _creating:
        # After a failure, train_init gives its status.
        return _context or _create(lambda: trainer().get_context() or trainer().init(None))


def init(*, comm: Any = None, storage: PathLike | None = None, experiment: str | None = None, trial: str | None = None,
         metadata: Mapping[str, Any] | None = None, params: PathLike | None = None, config: PathLike | None = None,
         keep: int = 0, keep_by: str | None = None, from_checkpoint: PathLike | None = None, checkpoint_every_s: float = 0,
         time_limit_s: float = 0, resume: bool = False) -> Context:
    """Create the context with the program's own defaults, over which flags and variables win. Collective and optional.

    With `comm`, a communicator of mpi4py's, the trial is made of its ranks.
    """
    texts = storage, experiment, trial, None if metadata is None else json.dumps(dict(metadata)), params, config, keep_by
    options = _abi.Options(ctypes.sizeof(_abi.Options), *map(encode_path, texts), encode_path(from_checkpoint),
                           checkpoint_every_s, time_limit_s, integer(keep, 32), bool(resume))
    with _creating:
        if _context:
            raise Error("state", "the context exists already: init must come before get_context, and only once")
        return _create(lambda: trainer().init(ctypes.byref(options)) if comm is None
                       else trainer().init_fortran_comm(comm.py2f(), ctypes.byref(options)))
