"""What an uncaught exception, sys.exit and Ctrl-C do to a job."""
import atexit
import contextlib
import ctypes
import functools
import gc
import importlib
import io
import mmap
import os
import signal
import sys
import threading
import traceback
from typing import Any, Callable, Iterator, NoReturn

from . import _gloo
from ._library import Error, trainer

EXIT_HANDLERS_S = 1.0  # for a failed rank's atexit functions, while the other ranks wait

_SignalHandler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_handler_of = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


def _is_interactive() -> bool:
    return hasattr(sys, "ps1") or bool(sys.flags.inspect)


def _describe(error: BaseException) -> str:
    """One line, with the program's innermost frame first, since the library may cut it short."""
    frames = [f"{os.path.basename(frame.filename)}:{frame.lineno} in {frame.name}"
              for frame in reversed(traceback.extract_tb(error.__traceback__))
              if os.path.dirname(frame.filename) != os.path.dirname(__file__)]
    text = " ".join("".join(traceback.TracebackException(type(error), error, None).format_exception_only()).split())
    return f"{text:.300} (at {', from '.join(frames)})".replace("\0", " ")


def _uncaught_exception() -> BaseException | None:
    """Test runners and consoles also leave exceptions in sys.last_value, but theirs never got to the outermost frame."""
    trace = getattr(sys, "last_traceback", None)
    if not trace or _is_interactive() or trace.tb_frame.f_back:
        return None
    return sys.last_value if trace.tb_frame.f_code.co_name in ("<module>", "_run_module_as_main") else None


class _ExitWitness:
    """Python tells no hook of its exit status. So this rides on the SystemExit, which is dropped outside every frame only
    if nothing has caught it."""

    status = 0

    def __init__(self, code: object) -> None:
        self._status = 0 if code is None else code & 0xff if isinstance(code, int) else 1

    def __del__(self) -> None:
        if not sys.is_finalizing() and not sys._getframe().f_back and threading.get_ident() == threading.main_thread().ident:
            _ExitWitness.status = self._status


def _witness_exits() -> None:
    plain_exit = sys.exit

    @functools.wraps(plain_exit)
    def witnessed_exit(status: Any = None, /) -> NoReturn:
        try:
            plain_exit(status)
        except SystemExit as error:
            setattr(error, "_libtrain_witness", _ExitWitness(error.code))
            raise

    setattr(sys, "exit", witnessed_exit)


def _has_threads_to_join() -> bool:
    return any(not thread.daemon and thread is not threading.main_thread() for thread in threading.enumerate())


def _mpi4py_has_other_ranks() -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    return bool(mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.Get_size() > 1)


def _flush_output() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()


def _flush_files() -> None:
    for thing in gc.get_objects():
        if type(thing) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(Exception):
                thing.flush()


def _leave(status: int, end: Callable[[int], object]) -> None:
    """Python's own way out would join threads, and mpi4py's would wait for every rank."""
    _flush_output()
    with contextlib.suppress(RuntimeError):  # The first releases of Python 3.12 start no thread by now.
        timer = threading.Timer(EXIT_HANDLERS_S, end, [status])
        timer.daemon = True
        timer.start()
        _flush_files()
        atexit._run_exitfuncs()
    _flush_output()
    end(status)


class Ending:
    def __init__(self) -> None:
        self._pid = os.getpid()
        self._context: int | None = None
        self._ask_library_to_stop: Callable[[int, None, None], None] | None = None
        self._has_asked = self._has_other_ranks = self._has_failed = self._is_finalized = False
        # Forked workers get the terminal's Ctrl-C too, so they share this page with us.
        self._heeds_stops = mmap.mmap(-1, 1)
        _witness_exits()
        atexit.register(_gloo.let_threads_finish)
        self._watch_exit()

    def _watch_exit(self) -> None:
        # sys.excepthook will not do: programs replace it, and torch calls it with stderr captured. This hook comes after
        # the traceback has been printed, and unlike atexit's, before threads are joined.
        with contextlib.suppress(RuntimeError):
            getattr(threading, "_register_atexit", atexit.register)(self._at_exit)

    @contextlib.contextmanager
    def starting_library(self) -> Iterator[None]:
        """The library takes only a SIGINT that nobody handles. We then put ourselves in front of its handler."""
        if (threading.current_thread() is not threading.main_thread() or _is_interactive()
                or signal.getsignal(signal.SIGINT) is not signal.default_int_handler):
            yield
            return
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        try:
            yield
            if handler := _handler_of(signal.SIGINT):
                self._ask_library_to_stop = _SignalHandler(handler)
        finally:
            signal.signal(signal.SIGINT, self._on_interrupt if self._ask_library_to_stop else signal.default_int_handler)

    def watch(self, context: int) -> None:
        self._pid, self._context = os.getpid(), context
        self._has_other_ranks = trainer().get_world_size(context) > 1
        if self._has_other_ranks:
            # Their hooks wait for the pools' tasks, and the hook that was added last runs first.
            importlib.import_module("concurrent.futures.thread")
            importlib.import_module("concurrent.futures.process")
        self._watch_exit()

    def note_that_stops_are_heeded(self) -> None:
        self._heeds_stops[0] = 1

    def note_failed(self) -> None:
        self._has_failed = True

    def note_finalized(self) -> None:
        self._context, self._is_finalized = None, True

    def _ask_to_stop(self) -> None:
        """Only once, since the library takes a second SIGINT as an order to die."""
        had_asked, self._has_asked = self._has_asked, True
        if not had_asked and self._ask_library_to_stop and os.getpid() == self._pid:
            self._ask_library_to_stop(signal.SIGINT, None, None)

    def _on_interrupt(self, *_: object) -> None:
        if self._has_asked or not self._heeds_stops[0] or not self._context:
            raise KeyboardInterrupt
        self._ask_to_stop()
        if os.getpid() == self._pid:
            os.write(2, b"libtrain: asking the program to stop; Ctrl-C again interrupts it at once\n")

    def fail(self, error: BaseException) -> None:
        """Ends the trial as failed, and waits for no other rank."""
        context, self._context = self._context, None
        if context:
            self.note_failed()
            _flush_output()
            with contextlib.suppress(Error):
                trainer().fail(context, _describe(error).encode(errors="backslashreplace"))
                trainer().finalize()

    def _leaves_others_waiting(self) -> bool:
        """After ctx.finalize, or a stop that the ranks have agreed on, they are all on their way out."""
        gives_up = self._has_failed or (_ExitWitness.status and not _is_interactive() and not self._is_finalized
                                        and not (self._context and trainer().get_stop_reason(self._context)))
        return bool(gives_up) and (_mpi4py_has_other_ranks() or (self._has_other_ranks and _has_threads_to_join()))

    def _at_exit(self) -> None:
        error = _uncaught_exception()
        if os.getpid() != self._pid:
            return
        if error is None:
            if self._leaves_others_waiting():
                _leave(_ExitWitness.status or 1, ctypes.PyDLL(None).exit)
            return
        if isinstance(error, KeyboardInterrupt) and self._context and self._ask_library_to_stop:
            self._ask_to_stop()
            # Python would die of SIGINT. In C's exit, the library saves the metrics and ends the trial as preempted.
            _leave(128 + signal.SIGINT, ctypes.PyDLL(None).exit)
        has_others = self._has_other_ranks or _mpi4py_has_other_ranks()
        self.fail(error)
        if has_others:
            _leave(1, os._exit)


ending = Ending()
