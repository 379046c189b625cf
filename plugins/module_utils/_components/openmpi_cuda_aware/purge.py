# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The files of a copy of Open MPI, and our settings for it."""

from __future__ import annotations

import re

from ..._base.files import read_text
from ..._base.records import MARK
from ..._base.steps import Step
from ..._removal.known_files import LIB_DIR, LIBRARY_END, KnownFiles, any_of
from ..._removal.removal_set import RemovalSet, children
from ..._store.installs import installs_in, read_record, real_store
from .spec import OPENMPI

_OPENMPI_PROGRAMS = any_of(
    r"""mpi(?:run|exec|cc|CC|cxx|c\+\+|f77|f90|fort) ompi_info ompi-(?:clean|ps|server|top) opal_wrapper
    orte(?:run|d|cc|-(?:clean|dvm|info|ps|server|submit|top)) (?:osh|shmem)(?:run|cc|CC|cxx|c\+\+|fort) oshmem_info
    prte(?:d|run|_info)? prun pterm pcc pmix(?:cc|_info) palloc pattrs pctrl pevent plookup pps pquery"""
)


_OPENMPI_LIBRARIES = any_of(
    r"""mpi(?:_(?:cxx|mpifh|usempi\w*))? open-(?:pal|rte) oshmem ompitrace mca_common_\w+ pmix prrte hwloc
    event(?:_(?:core|extra|pthreads))?(?:-[\d.]+)?"""
)


KNOWN_FILES = KnownFiles(
    folder=r"(?:open-?mpi|ompi)(?:[-_]?\d.*|-cuda.*)?",
    in_own_folder=(
        rf"bin/{_OPENMPI_PROGRAMS}|{LIB_DIR}(?:lib{_OPENMPI_LIBRARIES}{LIBRARY_END}|(?:p?mpi|ompi)\w*\.mod)"
        rf"|{LIB_DIR}pkgconfig/(?:ompi[\w-]*|orte|oshmem[\w-]*|pmix|hwloc|libevent\w*)\.pc"
        r"|(?:lib(?:64)?|include|share|share/doc)/(?:openmpi|pmix|prte|prrte|hwloc|event2|mpp|openshmem)/.+"
        r"|share/man/.+|include/(?:mpi(?:f|-ext|_portable_platform)?|mpif-[\w-]+|p?shmemx?|shmem-compat|hwloc"
        r"|(?:pmix|prte)\w*|ev(?:dns|ent|http|rpc|util))\.f?h|etc/(?:openmpi|pmix|prte)-(?:default-hostfile|totalview\.tcl)"
    ),
    witnesses=("mpirun", "mpi.h"),
)


def removal(removals: RemovalSet) -> list[Step]:
    """A file of settings goes with the last install that it serves."""
    if not (removals.selection.takes(OPENMPI) or any(component == OPENMPI for component, _version in removals.found)):
        return []
    staying = [path for path in installs_in(removals.prefix) if path not in removals.roots and read_record(path)]
    files = []
    for path in children(real_store(removals.prefix) / "etc"):
        served = re.fullmatch(r"(openmpi-\d+)(?:-.+)?-mca-params\.conf", path.name)
        if served and not any(install.name.startswith(f"{served[1]}.") for install in staying):
            files += [path] if MARK in (read_text(path) or "") else []
    return removals.remove(files)
