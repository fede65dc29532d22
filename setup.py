"""Has CMake build the libraries and the tools, and puts them inside the Python package, in lib and bin."""
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path(__file__).resolve().parent


class BuildWithCMake(build_ext):
    def run(self) -> None:
        if not shutil.which("cmake"):
            raise SystemExit("libtrain is built with CMake, which is not on PATH. docs/building.md lists the packages it needs.")
        package = SOURCE / "python/libtrain" if self.inplace else Path(self.build_lib, "libtrain").resolve()
        # Always afresh, since CMake's cache would keep the MPI and the Python of an earlier install.
        # It is in the source's tree, so that a compiler cache sees the same relative paths in any clone.
        self.mkpath(self.build_temp)
        with tempfile.TemporaryDirectory(dir=Path(self.build_temp).resolve()) as scratch:
            build, prefix = Path(scratch, "build"), Path(scratch, "libtrain")
            subprocess.run(["cmake", "-S", SOURCE, "-B", build, f"-DCMAKE_INSTALL_PREFIX={prefix}", "-DCMAKE_INSTALL_LIBDIR=lib",
                            "-DTRAIN_BUILD_EXAMPLES=OFF", "-DTRAIN_PYTHON=REQUIRED", "-DTRAIN_PYTHON_DIR=..",
                            f"-DPython3_EXECUTABLE={sys.executable}", "-DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON",
                            *shlex.split(os.environ.get("CMAKE_ARGS", ""))], check=True)
            jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
            subprocess.run(["cmake", "--build", build, "--parallel", jobs], check=True)
            subprocess.run(["cmake", "--install", build, "--strip"], check=True)
            # A wheel has no links, so each library is there once, under the name by which it is loaded.
            for pattern in "_native.abi3.so", "bin/*", "lib/*.so.?", "lib/libtrain/*", "share/doc/libtrain/LICENSE.*":
                for path in prefix.glob(pattern):
                    copy = package / path.relative_to(prefix)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(path, copy)


setup(version=re.findall(r'#define TRAIN_VERSION "(.*)"', (SOURCE / "include/train/train.h").read_text())[0],
      ext_modules=[Extension("libtrain._native", [], py_limited_api=True)],
      cmdclass={"build_ext": BuildWithCMake},
      options={"build": {"build_base": "build-pip"}, "bdist_wheel": {"py_limited_api": "cp310"}})
