# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a release can run on a host. Each objection names the two things in conflict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._base.versions import Range, Version
from ...module_utils._model.spec import DRIVER, TOOLKIT
from .._model.compatibility import ANY, Compatibility, up_to
from .._model.release import DISTRO, FLAVORS, TITLES, ComponentRequest, Gpu, Host
from .wsl import UPDATE_DRIVER


class Candidate(NamedTuple):
    version: Version
    build: str = ""  # As in Release.


class Objection(NamedTuple):
    rule: str
    text: str
    fix: str = ""


def objections(want: ComponentRequest, candidate: Candidate, host: Host, tables: Compatibility) -> Iterator[Objection]:
    """Those that depend on no other component."""
    release = f"{want.title} {candidate.version}"
    if want.component.own_cuda:
        yield from _to_build(want, candidate, host, tables)
    elif want.role == DRIVER and not flavors_for(host, tables):
        yield _two_flavors(host, tables)
    else:
        for gpu in host.gpus:
            yield from _to_gpu(want.role, release, candidate.version, gpu, tables)
        if want.role == DRIVER:
            yield from _to_flavor(candidate, host, tables)
    if want.role == TOOLKIT and compiles_on_its_own(want):
        yield from _to_system(release, candidate.version, host, tables)
    gcc = default_gcc(host, tables)
    for other, allowed in tables.needs_of(want.name, candidate.version):
        if other == "gcc" and gcc and gcc not in allowed:
            yield Objection("gcc", f"{release} compiles only with gcc {allowed.words()}. The gcc there is {gcc}.")


def too_old(host: Host, driver: Version | None, cuda_major: int, tables: Compatibility, *, there: bool) -> str:
    """The end of a sentence that begins with what needs this CUDA, or nothing if the driver will do."""
    oldest = tables.driver_for(cuda_major)
    # By branch: WSL reports the Windows driver, whose numbers within a branch are its own.
    if not (oldest and driver and driver.major < oldest.major):
        return ""
    if host.platform.wsl:
        needs = f"needs a driver of branch {oldest.major} or newer."
        return f"{needs} The Windows driver is of branch {driver.major}.\n{UPDATE_DRIVER}"
    which = f"The driver there is of branch {driver.major}" if there else f"The driver would be {driver}"
    return f"needs driver {oldest} or newer. {which}."


def flavors_for(host: Host, tables: Compatibility) -> tuple[str, ...]:
    return tuple(flavor for flavor in FLAVORS if all(flavor in _flavors_of(gpu, tables) for gpu in host.gpus))


def _flavors_of(gpu: Gpu, tables: Compatibility) -> tuple[str, ...]:
    row = tables.gpu(gpu.capability)
    return gpu.flavors or (row.flavors if row else FLAVORS)


def cuda_of_build(want: ComponentRequest, candidate: Candidate, tables: Compatibility) -> Version | None:
    """A release newer than the catalog counts as built like the last that it knows."""
    known = up_to(tables.builds.get(want.name, {}), candidate.version)
    return Version.parse(candidate.build) or (known[0] if known else None)


def compiles_on_its_own(toolkit: ComponentRequest) -> bool:
    """A distribution patches its own toolkit, and gives it a compiler."""
    return toolkit.source != DISTRO and (not toolkit.components or "nvcc" in toolkit.components)


def default_gcc(host: Host, tables: Compatibility) -> Version | None:
    distribution = tables.distributions.get(host.platform.distro)
    return host.gcc or (distribution.gcc if distribution else None)


def gcc_for_nvcc(toolkit: Version, host: Host, tables: Compatibility) -> Version | None:
    """The default one if nvcc takes it, or else the newest that it takes: of those there, or else of those to get."""
    allowed, default = tables.cuda_row(toolkit).gcc, default_gcc(host, tables)
    if host.own_gcc:
        return host.own_gcc if host.own_gcc in allowed else None
    if default is None or default in allowed:
        return default
    distribution = tables.distributions.get(host.platform.distro)
    packaged = (distribution.gcc, *distribution.older) if distribution and not host.platform.rpm else ()
    usable = [gcc for gcc in packaged or host.other_gccs if gcc in allowed]
    return max([gcc for gcc in usable if gcc in host.other_gccs] or usable, default=None)


def _to_gpu(role: str, release: str, version: Version, gpu: Gpu, tables: Compatibility) -> Iterator[Objection]:
    row = tables.gpu(gpu.capability)
    allowed = row.releases.get(role, ANY) if row else ANY
    if version in allowed:
        return
    if version in Range(allowed.first, None):
        served = [key for key, each in tables.gpus.items() if version in Range(None, each.releases.get(role, ANY).last)]
        needed = f"compute capability {min(served)} or newer" if served else "a newer GPU"
        yield Objection("old GPU", f"{release} needs {needed}. The {gpu.name} has {gpu.capability}.")
    else:
        first = f"{'driver' if role == DRIVER else TITLES[role]} {allowed.first}"
        text = f"{release} is older than the {gpu.name}. Compute capability {gpu.capability} needs {first} or newer."
        yield Objection("new GPU", text)


def _two_flavors(host: Host, tables: Compatibility) -> Objection:
    only = {gpu.name: flavors[0] for gpu in host.gpus if len(flavors := _flavors_of(gpu, tables)) == 1}
    sides = "; ".join(f"the {name} needs the {flavor} modules" for name, flavor in sorted(only.items()))
    return Objection("flavor", f"No one driver serves all its GPUs: {sides}.", "Move one kind of card to another host.")


def _to_flavor(candidate: Candidate, host: Host, tables: Compatibility) -> Iterator[Objection]:
    if candidate.version not in tables.flavors[candidate.build].branches:
        branches = tables.flavors[candidate.build].branches.words()
        yield Objection(
            "branch", f"Driver {candidate.version} has no {candidate.build} modules. They are in {branches}."
        )
    for gpu in host.gpus:
        if candidate.build not in (flavors := _flavors_of(gpu, tables)):
            text = f"The {candidate.build} modules cannot drive the {gpu.name}, which needs the {flavors[0]} ones."
            yield Objection("flavor", text)


def _to_build(want: ComponentRequest, candidate: Candidate, host: Host, tables: Compatibility) -> Iterator[Objection]:
    cuda = cuda_of_build(want, candidate, tables)
    if cuda is None:
        return
    release = f"{want.title} {candidate.version} for CUDA {cuda}"
    own = next((gpus for builds, gpus in tables.build_capabilities.get(want.name, {}).items() if cuda in builds), None)
    for gpu in host.gpus:
        if own is None:
            yield from _to_gpu(TOOLKIT, release, cuda, gpu, tables)
        elif gpu.capability and gpu.capability not in own:
            text = f"{release} needs compute capability {own.words()}. The {gpu.name} has {gpu.capability}."
            yield Objection("old GPU", text)


def _to_system(release: str, version: Version, host: Host, tables: Compatibility) -> Iterator[Objection]:
    row, glibc, gcc = tables.cuda_row(version), host.platform.glibc, default_gcc(host, tables)
    if glibc and glibc not in row.glibc:
        text = f"{release} compiles only with glibc {row.glibc.words()}, whatever the gcc. The glibc there is {glibc}."
        patched = host.platform.distro.startswith(("debian", "ubuntu")) and not host.platform.wsl
        yield Objection("glibc", text, "The distribution's own toolkit suits it: cuda_toolkit_source: distro" * patched)
    elif host.own_gcc and host.own_gcc not in row.gcc:
        yield Objection(
            "gcc", f"{release} compiles only with gcc {row.gcc.words()}. cuda_toolkit_gcc is gcc {host.own_gcc}."
        )
    elif gcc and gcc_for_nvcc(version, host, tables) is None:
        text = f"{release} compiles only with gcc {row.gcc.words()}. The gcc there is {gcc}, with no older to be had."
        yield Objection("gcc", text, "If you have one of your own, name it in cuda_toolkit_gcc.")
