# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Link stubs for the driver's libraries, for toolkits that come without NVIDIA's own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from .._base.errors import GpufleetError
from .._base.process import PLAIN_ENVIRONMENT, run

_FUNCTION = re.compile(r"\bCUDAAPI\s+(cu[A-Z]\w*)\s*\(")
# cuda.h renames many functions, as in "#define cuMemFree cuMemFree_v2". A configure script that declares
# the function itself links against the old name, so both are needed.
_RENAME = re.compile(r"^\s*#\s*define\s+(cu[A-Z]\w*)\s+(?:__CUDA_API_(PTDS|PTSZ)\()?(cu[A-Z]\w*)", re.MULTILINE)
_NVML_FUNCTION = re.compile(r"(?:\bDECLDIR\s+|^\s*#\s*define\s+)(nvml[A-Z]\w*)\b", re.MULTILINE)
_CUDA_ERROR_STUB_LIBRARY, _NVML_ERROR_DRIVER_NOT_LOADED = 34, 9


def driver_functions(header: str) -> list[str]:
    """Every name under which a program that includes cuda.h may call the driver."""
    names = set(_FUNCTION.findall(header))
    for old, per_thread, new in _RENAME.findall(header):
        names.update((old, new, f"{new}_{per_thread.lower()}" if per_thread else new))
    return sorted(names)


def write_stub(header: Path, folder: Path, env: Mapping[str, str] = PLAIN_ENVIRONMENT) -> None:
    """Compile `folder/libcuda.so` from cuda.h, and from the driver's other headers beside it, such as cudaEGL.h."""
    text = "\n".join(path.read_text(errors="replace") for path in (header, *sorted(header.parent.glob("cuda[A-Z]*.h"))))
    _compile(folder / "libcuda.so", driver_functions(text), _CUDA_ERROR_STUB_LIBRARY, env)


def write_nvml_stub(header: Path, folder: Path, env: Mapping[str, str] = PLAIN_ENVIRONMENT) -> None:
    """Compile `folder/libnvidia-ml.so` from nvml.h."""
    names = sorted(set(_NVML_FUNCTION.findall(header.read_text(errors="replace"))))
    _compile(folder / "libnvidia-ml.so", names, _NVML_ERROR_DRIVER_NOT_LOADED, env)


def _compile(library: Path, names: Iterable[str], error: int, env: Mapping[str, str]) -> None:
    """It has no file of its soname beside it, so no program can load it by accident."""
    source = "".join(f"int {name}(void) {{ return {error}; }}\n" for name in names)
    library.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}.1", "-o", str(library), "-x", "c", "-"]
    result = run(command, env=env, stdin=source)
    if not result.ok:
        raise GpufleetError(f"gcc could not compile the link stub for {library.stem}:\n{result.tail()}")
