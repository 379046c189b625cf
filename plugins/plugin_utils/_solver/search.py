# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Find the first set, in the order of preference, that suits a group of hosts.

Components constrain each other along a tree, so each branch is searched on its own:

    default toolkit -+- further toolkits
                     +- framework - TensorRT - cuDNN
                     +- NCCL, UCX, Open MPI, the container toolkit
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._compatibility import Compatibility
from .._model import CONTAINER, DRIVER, FRAMEWORKS, LIBRARIES, OPENMPI, TITLES, TOOLKIT, UCX, Want
from .._rules import Option, cuda_of_build
from .._versions import Range, Version
from .chooser import Check, Chooser, Terms, Then
from .drivers import Drivers, may_stay
from .values import Fault, Kind, Misfit, Outcome, Pick

Toolkits = Mapping[Kind, Version]  # The default toolkit of each host that will have one.
_NEED_A_TOOLKIT = (*LIBRARIES, UCX, OPENMPI)


class _Demand(NamedTuple):
    """What a chosen release asks of cuDNN."""

    role: str
    release: str
    allowed: Range
    kinds: tuple[Kind, ...]


def search(terms: Terms, wants: Sequence[Want]) -> Outcome:
    """Raises Misfit if some hosts cannot follow the lock."""
    hosts, attempts = [kind.host for kind in terms.kinds], [terms]
    if any(may_stay(host, want) for want in wants if want.role == DRIVER for host in hosts):
        attempts.insert(0, replace(terms, keep_drivers=True))
    waiving, has_lock = any(host.allow_unsupported for host in hosts), bool(terms.request and terms.lock)
    if waiving or has_lock:
        attempts.append(replace(terms, waiving=waiving, leaving_misfits=has_lock))
    for attempt in attempts:
        if not (outcome := _Search(attempt, wants).run()).faults:
            break
    return outcome


class _Search:
    def __init__(self, terms: Terms, wants: Sequence[Want]) -> None:
        self._terms, self._tables, self._kinds = terms, terms.shelf.tables, terms.kinds
        self._wants = {want.role: want for want in wants}
        toolkit = self._wants.get(TOOLKIT)
        self._settled = toolkit is None or bool(terms.locked(toolkit, toolkit.specs[0].text))
        self._drivers = Drivers(terms, self._wants.get(DRIVER), replaces_toolkits=toolkit is not None)
        self._failures: dict[object, Outcome] = {}
        self._pair = functools.cache(self._tensorrt_and_cudnn)
        self._cudnn = functools.cache(self._choose_cudnn)

    def run(self) -> Outcome:
        outcome = self._toolkit(()) if TOOLKIT in self._wants else self._beside(None)
        return outcome if outcome.faults else outcome + self._final_drivers(outcome.picks)

    def _toolkit(self, earlier: tuple[Pick, ...]) -> Outcome:
        want, position = self._wants[TOOLKIT], len(earlier)
        if position == len(want.specs):
            return Outcome()

        def check(option: Option, kinds: Sequence[Kind]) -> list[Fault]:
            version = option.version
            for other in filter(None, (pick.release.version for pick in earlier)):
                if other.series == version.series and other != version:
                    text = f"cuda_toolkit_version asks for both {other} and {version}, which would share"
                    clash = f"{text} cuda-{version.series}. Keep one."
                    return [Fault(kind, (), "series", clash, waivable=False, of_host=False) for kind in kinds]
            return self._drivers.objections(TOOLKIT, f"CUDA {version}", version.major, kinds)

        def then(pick: Pick) -> Outcome:
            further = self._toolkit((*earlier, pick))
            return further if position or further.faults else further + self._beside_like(pick)

        slot = want.specs[position].text
        return Chooser(self._terms, want, slot, self._kinds, None, position, check, then, self._settled).choose()

    def _beside_like(self, default: Pick) -> Outcome:
        """Toolkits that no index and no rule tells apart fail alike."""
        version = default.release.version
        rules = (each.get(TOOLKIT) for rows in self._tables.needs.values() for each in rows.values())
        likeness = (default.served, version and (version.major, *(version in rule for rule in rules if rule)))
        outcome = self._failures.get(likeness) or self._beside(default)
        if outcome.faults:
            self._failures[likeness] = outcome
        return outcome

    def _beside(self, default: Pick | None) -> Outcome:
        toolkits = {kind: kind.host.toolkit.version for kind in self._kinds if kind.host.toolkit}
        if default and default.release.version:
            toolkits.update(dict.fromkeys(default.served, default.release.version))
        dependents = [TITLES[role] for role in _NEED_A_TOOLKIT if role in self._wants]
        if dependents and len(toolkits) < len(self._kinds):
            text = f"There is no CUDA toolkit there for {', '.join(dependents)}, and this run installs none."
            fix = 'Let the role cuda_toolkit run first, with a version such as cuda_toolkit_version: "13.0".'
            bare = [kind for kind in self._kinds if kind not in toolkits]
            return Outcome(faults=tuple(Fault(kind, (), "toolkit", text, fix, waivable=False) for kind in bare))
        outcome = self._framework(toolkits)
        for kinds in _by_major(toolkits):
            outcome += self._library("nccl", kinds, toolkits) + self._library(UCX, kinds, toolkits)
        # One Open MPI for all, or they could not run one job.
        return outcome + self._one(OPENMPI, "source", toolkits) + self._one(CONTAINER, "any", toolkits)

    def _framework(self, toolkits: Toolkits) -> Outcome:
        def libraries(pick: Pick | None) -> Outcome:
            demands, outcome = self._demands(pick), Outcome()
            for kinds in _by_major(toolkits):
                outcome += self._pair(tuple((kind, toolkits[kind]) for kind in kinds), demands)
            return outcome

        return self._one(FRAMEWORKS, "any", toolkits, libraries) if FRAMEWORKS in self._wants else libraries(None)

    def _tensorrt_and_cudnn(self, toolkits: tuple[tuple[Kind, Version], ...], demands: tuple[_Demand, ...]) -> Outcome:
        def cudnn(pick: Pick | None) -> Outcome:
            return self._cudnn(toolkits, demands + self._demands(pick))

        by_kind = dict(toolkits)
        return (
            self._library("tensorrt", tuple(by_kind), by_kind, then=cudnn) if "tensorrt" in self._wants else cudnn(None)
        )

    def _choose_cudnn(self, toolkits: tuple[tuple[Kind, Version], ...], demands: tuple[_Demand, ...]) -> Outcome:
        by_kind = dict(toolkits)

        def check(option: Option, kinds: Sequence[Kind]) -> list[Fault]:
            unmet = (demand for demand in demands if option.version not in demand.allowed)
            return [
                _unmet(each, kind, f"not {option.version}") for each in unmet for kind in kinds if kind in each.kinds
            ]

        def what_is_there(pick: Pick | None) -> Outcome:
            """TensorRT's packages bring the cuDNN that they need. A framework's wheel does not."""
            faults = [
                _unmet(demand, kind, "which is not there, and which this run does not install")
                for demand in demands
                for kind in demand.kinds
                if demand.role == FRAMEWORKS and kind in by_kind and not (pick and kind in pick.served)
                if not any(version in demand.allowed for version in kind.host.installed.get("cudnn", ()))
            ]
            return Outcome(faults=tuple(self._terms.unwaived(faults)))

        if "cudnn" not in self._wants:
            return what_is_there(None)
        return self._library("cudnn", tuple(by_kind), by_kind, check, what_is_there)

    def _demands(self, pick: Pick | None) -> tuple[_Demand, ...]:
        if pick is None or pick.release.version is None:
            return ()
        needs = self._tables.needs_of(pick.want.name, pick.release.version)
        release = f"{pick.want.title} {pick.release.version.series}"
        return tuple(_Demand(pick.want.role, release, each, pick.served) for other, each in needs if other == "cudnn")

    def _library(
        self,
        role: str,
        kinds: tuple[Kind, ...],
        toolkits: Toolkits,
        more: Check | None = None,
        then: Then | None = None,
    ) -> Outcome:
        major = toolkits[kinds[0]].major
        return self._choose(role, f"cuda{major}", kinds, major, toolkits, more, then)

    def _one(self, role: str, slot: str, toolkits: Toolkits, then: Then | None = None) -> Outcome:
        return self._choose(role, slot, self._kinds, None, toolkits, None, then)

    def _choose(
        self,
        role: str,
        slot: str,
        kinds: tuple[Kind, ...],
        cuda: int | None,
        toolkits: Toolkits,
        more: Check | None,
        then: Then | None,
    ) -> Outcome:
        want = self._wants.get(role)
        if want is None:
            return Outcome()

        def check(option: Option, served: Sequence[Kind]) -> list[Fault]:
            faults = self._against_toolkit(want, option, served, toolkits) + list(more(option, served) if more else ())
            if role == FRAMEWORKS and (build := cuda_of_build(want, option, self._tables)):
                release = f"{want.title} {option.version} for CUDA {build}"
                faults += self._drivers.objections(role, release, build.major, served)
            return faults

        following = then or (lambda pick: Outcome())
        return Chooser(self._terms, want, slot, kinds, cuda, 0, check, following, self._settled).choose()

    def _against_toolkit(self, want: Want, option: Option, kinds: Sequence[Kind], toolkits: Toolkits) -> list[Fault]:
        faults = []
        for other, allowed in self._tables.needs_of(want.name, option.version):
            for kind in kinds if other == TOOLKIT else ():
                if kind not in toolkits or toolkits[kind] not in allowed:
                    found = f"The toolkit is CUDA {toolkits[kind]}" if kind in toolkits else "There is no toolkit"
                    text = f"{want.title} {option.version} needs CUDA {allowed.words()}. {found}."
                    faults.append(Fault(kind, (want.role, TOOLKIT), "toolkit", text))
        return faults

    def _final_drivers(self, picks: Sequence[Pick]) -> Outcome:
        demands: dict[Kind, int] = {}
        for pick in picks:
            cuda = needed_cuda(pick, self._tables)
            demands.update({kind: max(cuda.major, demands.get(kind, 0)) for kind in pick.served} if cuda else {})
        outcome = self._drivers.choose(demands)
        faults = self._terms.unwaived(outcome.faults)
        if self._terms.leaving_misfits and any(fault.locked for fault in faults):
            raise Misfit([fault for fault in faults if fault.locked])
        return Outcome(outcome.picks, tuple(faults))


def needed_cuda(pick: Pick, tables: Compatibility) -> Version | None:
    """The CUDA that the driver must run for this release."""
    if pick.option and pick.want.role == FRAMEWORKS:
        return cuda_of_build(pick.want, pick.option, tables)
    return pick.release.version if pick.want.role == TOOLKIT else None


def _by_major(toolkits: Toolkits) -> list[tuple[Kind, ...]]:
    majors = sorted({version.major for version in toolkits.values()})
    return [tuple(kind for kind, version in toolkits.items() if version.major == major) for major in majors]


def _unmet(demand: _Demand, kind: Kind, found: str) -> Fault:
    text = f"{demand.release} needs cuDNN {demand.allowed.words()}, {found}."
    return Fault(kind, (demand.role, "cudnn"), "cudnn", text, of_host=False)
