# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What must be there before the driver's packages: headers, the kernel's compiler and DKMS."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .._errors import GpufleetError
from .._packages.manager import Assumed, Manager
from .._packages.package_set import set_steps, simulate
from .._packages.transaction import NotOfferedError, Wanted
from .._route import Route
from .._scratch import scratch
from .._steps import Step
from .kernels import has_headers, kernel_compiler
from .machine import Driver, Machine

_EPEL = "https://dl.fedoraproject.org/pub/epel"
_DEBIAN_FLAVOURS = {"x86_64": "amd64", "aarch64": "arm64"}


def kernel_flavours(installed: Iterable[str]) -> list[str]:
    """From the packages that bring each new kernel: generic-hwe-22.04 from linux-image-generic-hwe-22.04."""
    found = (re.fullmatch(r"linux-image-((?!extra-|unsigned-)[a-z][^:]*)(?<!-dbg)", name) for name in installed)
    return sorted(match[1] for match in found if match)


@dataclass(frozen=True)
class Needs:
    driver: Driver
    machine: Machine
    manager: Manager
    route: Route
    bare: bool = False  # As if the host had its kernels and nothing else.

    @functools.cached_property
    def _installed(self) -> dict[str, str]:
        return self.manager.installed()

    @functools.cached_property
    def transactions(self) -> list[Wanted]:
        """They go first, so that the headers are set up when DKMS runs."""
        if self.driver.signed_modules:
            return []
        kernels = self.machine.kernels(self.driver)
        headerless = self._lacking(kernels, functools.partial(has_headers, self.machine.tree))
        wanted = (self._for_apt if self.manager.kind == "deb" else self._for_dnf)(kernels, headerless)
        return [each for each in wanted if each.names()]

    @functools.cached_property
    def lacks_epel(self) -> bool:
        """Raises if something is not to be had."""
        for wanted in self.transactions:
            try:
                simulate(self.manager, wanted, Assumed())
            except NotOfferedError as error:
                if error.name == "dkms" and self.manager.kind == "rpm" and self.driver.epel:
                    return True
                raise self._explained(error) from None
        return False

    def steps(self) -> list[Step]:
        epel = [Step("enable EPEL, for DKMS", self._enable_epel, kind="packages")] if self.lacks_epel else []
        return epel + [step for wanted in self.transactions for step in set_steps(self.manager, wanted)]

    def _lacking(self, names: Iterable[str], is_there: Callable[[str], bool]) -> list[str]:
        return [name for name in dict.fromkeys(names) if self.bare or not is_there(name)]

    def _is_installed(self, name: str) -> bool:
        return name in self._installed

    def _for_apt(self, kernels: list[str], headerless: list[str]) -> list[Wanted]:
        flavours = kernel_flavours(self._installed)
        if not kernels and not flavours:
            platform = self.machine.platform
            is_debian = platform["distribution"] == "debian"
            flavours = [_DEBIAN_FLAVOURS.get(platform["architecture"], "") if is_debian else "generic"]
        compilers = filter(None, (kernel_compiler(self.machine.tree, kernel) for kernel in kernels))
        programs = self._lacking(("gcc", *compilers, "make", "dkms"), self.machine.has_program)
        headers = [f"linux-headers-{each}" for each in (*headerless, *flavours)]
        return [Wanted(floating=tuple(self._lacking(headers + programs, self._is_installed)))]

    def _for_dnf(self, kernels: list[str], headerless: list[str]) -> list[Wanted]:
        """One for each kernel, since their headers share a name. DKMS comes last, and alone."""
        wanted = [Wanted(dict([_devel(kernel)])) for kernel in headerless]
        if kernels and "kernel-core" in self._installed:
            name, version = _devel(kernels[-1])  # Any other version would bring another kernel.
            wanted += [Wanted({each: version}) for each in self._lacking([f"{name}-matched"], self._is_installed)]
        elif not kernels:
            wanted.append(Wanted(floating=("kernel-devel-matched",)))
        for programs in ({"gcc": "gcc", "g++": "gcc-c++", "make": "make"}, {"dkms": "dkms"}):
            lacking = self._lacking(programs, self.machine.has_program)
            wanted.append(Wanted(floating=tuple(programs[program] for program in lacking)))
        return wanted

    def _explained(self, error: NotOfferedError) -> GpufleetError:
        if error.name == "dkms" and self.manager.kind == "rpm":
            return GpufleetError(
                "The driver needs DKMS, which comes from EPEL, and no repository of this host has it. "
                "Set nvidia_driver_epel: true to enable EPEL, or add a repository that has dkms."
            )
        if error.name.startswith(("linux-headers-", "kernel-")):
            kernels = " and ".join(self.machine.kernels(self.driver)) or "a kernel"
            return GpufleetError(
                f"The driver's module cannot be built for {kernels} without the headers. {error}\n"
                "Distributions drop those of old kernels: upgrade the kernel, reboot into it, and run again."
            )
        return error

    def _enable_epel(self) -> None:
        if self.machine.platform["distribution"] != "rhel":  # The rebuilds have it in a repository of their own.
            for step in set_steps(self.manager, Wanted(floating=("epel-release",))):
                step.apply()
            return
        name = f"epel-release-latest-{self.machine.platform['version'].partition('.')[0]}.noarch.rpm"
        with scratch() as folder:
            (folder / name).write_bytes(self.manager.fetch(self.route.to(f"{_EPEL}/{name}")))
            self.manager.make_ready()
            self.manager.install_file(folder / name, "epel-release")


def _devel(kernel: str) -> tuple[str, str]:
    """The name and version of the headers' rpm, for a release such as 5.14.0-570.el9.aarch64+64k."""
    release, _plus, variant = kernel.partition("+")
    return "-".join(filter(None, ["kernel", variant, "devel"])), release.rpartition(".")[0]
