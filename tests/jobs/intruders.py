"""Builds the programs and shims of tests/intruders, with the compiler that built the library."""
import re
import shutil
from pathlib import Path

from harness import BUILD, SANITIZERS, SOURCE, run

INTRUDERS = SOURCE / "tests/intruders"
_CACHE = (BUILD / "CMakeCache.txt").read_text()
SHARED = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]


def cached(name):
    return re.search(rf"^{name}:\w+=(.*)", _CACHE, re.M)[1]


def compiler_cache(root):
    """The variables with which a CMake build below `root` shares its objects with those of earlier runs."""
    settings = {"CMAKE_C_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": root, "CCACHE_NOHASHDIR": 1}
    return settings if shutil.which("ccache") else {}


def compile_c(output, *words):
    run(cached("CMAKE_C_COMPILER"), "-D_GNU_SOURCE", f"-I{SOURCE}/include", *words, "-o", output)
    return Path(output).resolve()


def program(name, *words):
    sanitize = [f"-fsanitize={SANITIZERS}"] if SANITIZERS else []
    return compile_c(name, *sanitize, INTRUDERS / f"{name}.c", *(words or [*SHARED, "-ltrain"]))


def static_line(archive=BUILD / "lib/libtrain.a"):
    """With the libraries that release 0.1 asked for."""
    mpi = [cached(f"MPI_{name}_LIBRARY") for name in cached("MPI_C_LIB_NAMES").split(";")]
    return [archive, *mpi, "-lhwloc", "-ljansson", "-lz", "-pthread", "-ldl", "-lm"]


def preload(name):
    """The variables that put a shim into every process of a job."""
    return {"LD_PRELOAD": compile_c(f"{name}.so", "-shared", "-fPIC", INTRUDERS / f"{name}.c", "-ldl")}
