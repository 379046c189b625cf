# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Add to an unpacked toolkit what NVIDIA's packages have and its source left out, as far as it can be made."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from .._base.process import PLAIN_ENVIRONMENT, SYSTEM_PATH
from .host_compiler import link_compilers
from .stub import write_nvml_stub, write_stub

_PKG_CONFIG = """\
cudaroot=${{pcfiledir}}/../..
libdir=${{cudaroot}}/lib64
includedir=${{cudaroot}}/include

Name: {name}
Description: lib{name} of CUDA {series}
Version: {series}
Libs: -L${{libdir}}{below} -l{name}
Cflags: -I${{includedir}}
"""


def finish_toolkit(folder: Path, version: str, compilers: Sequence[str] = ()) -> None:
    """`compilers` are the user's own gcc and g++, if nvcc is to use those."""
    link_compilers(folder, compilers)
    env = {**PLAIN_ENVIRONMENT, "PATH": f"{SYSTEM_PATH}:{folder}/nvvm/bin"}
    about = {"cuda": {"name": "CUDA SDK", "version": version}}
    (folder / "version.json").write_text(json.dumps(about, indent=3) + "\n")
    stubs = folder / "lib/stubs"
    for header, stub, write in (("cuda.h", "libcuda.so", write_stub), ("nvml.h", "libnvidia-ml.so", write_nvml_stub)):
        is_lacking = (folder / "include" / header).exists() and not (stubs / stub).exists()
        if is_lacking and shutil.which("gcc", path=env["PATH"]):
            write(folder / "include" / header, stubs, env)
    _link_nvvm(folder)
    _write_pkg_config(folder / "lib", ".".join(version.split(".")[:2]))


def _link_nvvm(folder: Path) -> None:
    """Numba and others look for libNVVM in nvvm. The wheels have it with the other libraries."""
    for pattern, place in (("lib/libnvvm.so*", "nvvm/lib64"), ("include/nvvm.h", "nvvm/include")):
        for path in sorted(folder.glob(pattern)):
            if not os.path.lexists(link := folder / place / path.name):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(path, link.parent))


def _write_pkg_config(lib: Path, series: str) -> None:
    """One file for each library, under NVIDIA's name for it, such as cudart-13.0.pc."""
    for below in ("/stubs", ""):  # A library takes the place of its own stub.
        for name in (path.stem.removeprefix("lib") for path in sorted(Path(f"{lib}{below}").glob("lib*.so"))):
            (lib / "pkgconfig").mkdir(exist_ok=True)
            text = _PKG_CONFIG.format(name=name, series=series, below=below)
            (lib / f"pkgconfig/{name.lower()}-{series}.pc").write_text(text)
