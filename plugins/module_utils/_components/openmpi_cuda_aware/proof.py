# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prove that a build runs on this host and has what was asked for, before it is switched in."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ..._base.errors import GpufleetError
from ..._base.files import is_within
from ..._base.mappings import Options
from ..._base.process import run
from ..._base.records import load_record, record_text
from ..._packages import tools as _tools
from ..._store.installs import BUILD_NEEDS
from .spec import PREFIX_VARIABLES

_DRIVER = ("libcuda.so.1", "libnvidia-ml.so.1")  # Never to be installed for the sake of a build.
_LIBRARY = re.compile(r"^\s*(\S+) => (not found|/\S+)", re.MULTILINE)


def record_needs(install: Path, env: Mapping[str, str]) -> None:
    """Note in a fresh build which package holds each outside library that it loads."""
    found = {name: Path(path) for name, path in _libraries(install, env).items() if path.startswith("/")}
    outside = {name: path for name, path in found.items() if not is_within(path, install) and name not in _DRIVER}
    packages = {name: _tools.owning_package(path) for name, path in sorted(outside.items())}
    (install / BUILD_NEEDS).parent.mkdir(exist_ok=True)
    (install / BUILD_NEEDS).write_text(record_text({"packages": packages}))


def supply_needs(install: Path, env: Mapping[str, str], network: Options | None) -> None:
    """Install the packages whose libraries the build's first host had and this one lacks."""
    packages = (load_record(install / BUILD_NEEDS, ["packages"]) or {}).get("packages", {})
    lacking = {packages.get(name) for name, path in _libraries(install, env).items() if path == "not found"}
    if wanted := sorted(filter(None, lacking)):
        _tools.install(wanted, network)


def prove(install: Path, env: Mapping[str, str], *, on_ucx: bool) -> None:
    result = run([install / "bin/ompi_info", "--parsable", "--all"], env=_relocated(install, env))
    if not result.ok:
        raise GpufleetError(f"The Open MPI build was not switched in: its ompi_info fails here.\n{result.tail()}")
    if "mpi_built_with_cuda_support:value:true" not in result.out:
        raise GpufleetError(
            "The Open MPI build was not switched in: its ompi_info reports no CUDA support. "
            "Check openmpi_cuda_aware_configure_args for an option that turns it off."
        )
    if on_ucx and "mca:pml:ucx:" not in result.out:
        raise GpufleetError(
            "The Open MPI build was not switched in: its ompi_info lists no pml ucx. Check that the UCX in "
            "openmpi_cuda_aware_ucx runs here, and that openmpi_cuda_aware_configure_args does not turn it off."
        )


def _relocated(install: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The environment in which a build uses its own files, although its public path leads elsewhere."""
    libraries = ":".join(filter(None, [str(install / "lib"), env.get("LD_LIBRARY_PATH")]))
    prefixes = dict.fromkeys(PREFIX_VARIABLES, str(install))
    return {**env, **prefixes, "LD_LIBRARY_PATH": libraries}


def _libraries(install: Path, env: Mapping[str, str]) -> dict[str, str]:
    files = [path for path in [*install.glob("bin/*"), *install.glob("lib/**/*.so*")] if not path.is_symlink()]
    return dict(_LIBRARY.findall(run(["ldd", *files], env=_relocated(install, env)).out))
