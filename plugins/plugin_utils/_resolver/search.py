# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Find the first set, in the order of preference, that suits a group of hosts.

Components constrain each other along a tree, so each branch is searched on its own:

    default toolkit -+- further toolkits
                     +- the components that the table `needs` ties together, each before those that it needs
                     +- each other component
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...module_utils._base.versions import Range, Version
from ...module_utils._model.spec import DRIVER, TOOLKIT
from ...module_utils._registry.components import spec_of
from .._model.compatibility import Compatibility
from .._model.release import TITLES, ComponentRequest
from .._model.version_spec import AUTO
from .chooser import Chooser, SearchContext
from .drivers import Drivers, may_stay
from .rules import Candidate, cuda_of_build
from .values import Fault, HostClass, Misfit, Pick, Solution

Toolkits = Mapping[HostClass, Version]  # The default toolkit of each host that will have one.


class _Demand(NamedTuple):
    """What a chosen release asks of another component."""

    role: str
    release: str
    needed: str
    allowed: Range
    classes: tuple[HostClass, ...]


def search(context: SearchContext, wants: Sequence[ComponentRequest]) -> Solution:
    """Raises Misfit if some hosts cannot follow the lock.

    A toolkit at `auto` follows a component that brings a CUDA of its own, since extensions are built with both.
    """
    solution = _search(context, wants)
    builds = [needed_cuda(pick, context.cache.tables) for pick in solution.picks if pick.want.component.own_cuda]
    toolkit = next((pick for pick in solution.picks if pick.want.role == TOOLKIT), None)
    if not (any(builds) and toolkit and toolkit.spec.text == AUTO and not toolkit.locked):
        return solution
    matched = _search(replace(context, matching=builds[0]), wants)
    return solution if matched.faults else matched


def _search(context: SearchContext, wants: Sequence[ComponentRequest]) -> Solution:
    hosts, attempts = [host_class.host for host_class in context.classes], [context]
    if any(may_stay(host, want) for want in wants if want.role == DRIVER for host in hosts):
        attempts.insert(0, replace(context, keep_drivers=True))
    waiving, has_lock = any(host.allow_unsupported for host in hosts), bool(context.request and context.lock)
    if waiving or has_lock:
        attempts.append(replace(context, waiving=waiving, leaving_misfits=has_lock))
    for attempt in attempts:
        if not (solution := _Search(attempt, wants).run()).faults:
            break
    return solution


class _Search:
    def __init__(self, context: SearchContext, wants: Sequence[ComponentRequest]) -> None:
        self._context, self._tables, self._classes = context, context.cache.tables, context.classes
        self._wants = {want.role: want for want in wants}
        toolkit = self._wants.get(TOOLKIT)
        self._settled = toolkit is None or bool(context.locked(toolkit, toolkit.specs[0].text))
        self._drivers = Drivers(context, self._wants.get(DRIVER), replaces_toolkits=toolkit is not None)
        self._failures: dict[object, Solution] = {}
        self._branch = functools.cache(self._choose_branch)

    def run(self) -> Solution:
        solution = self._toolkit(()) if TOOLKIT in self._wants else self._beside(None)
        return solution if solution.faults else solution + self._final_drivers(solution.picks)

    def _toolkit(self, earlier: tuple[Pick, ...]) -> Solution:
        want, position = self._wants[TOOLKIT], len(earlier)
        if position == len(want.specs):
            return Solution()

        def check(candidate: Candidate, classes: Sequence[HostClass]) -> list[Fault]:
            version = candidate.version
            for other in filter(None, (pick.release.version for pick in earlier)):
                if other.series == version.series and other != version:
                    text = f"cuda_toolkit_version asks for both {other} and {version}, which would share"
                    clash = f"{text} cuda-{version.series}. Keep one."
                    return [
                        Fault(host_class, (), "series", clash, waivable=False, of_host=False) for host_class in classes
                    ]
            return self._drivers.objections(TOOLKIT, f"CUDA {version}", version.major, classes)

        def then(pick: Pick) -> Solution:
            further = self._toolkit((*earlier, pick))
            return further if position or further.faults else further + self._beside_like(pick)

        slot = want.specs[position].text
        return Chooser(self._context, want, slot, self._classes, None, position, check, then, self._settled).choose()

    def _beside_like(self, default: Pick) -> Solution:
        """Resolve what depends on this toolkit. A failure is cached for all that no index and no rule tells apart."""
        version = default.release.version
        rules = (each.get(TOOLKIT) for rows in self._tables.needs.values() for each in rows.values())
        likeness = (default.served, version and (version.major, *(version in rule for rule in rules if rule)))
        solution = self._failures.get(likeness) or self._beside(default)
        if solution.faults:
            self._failures[likeness] = solution
        return solution

    def _beside(self, default: Pick | None) -> Solution:
        toolkits = {
            host_class: host_class.host.toolkit.version for host_class in self._classes if host_class.host.toolkit
        }
        if default and default.release.version:
            toolkits.update(dict.fromkeys(default.served, default.release.version))
        dependents = [title for role, title in TITLES.items() if role in self._wants and spec_of(role).needs_toolkit]
        if dependents and len(toolkits) < len(self._classes):
            text = f"There is no CUDA toolkit there for {', '.join(dependents)}, and this run installs none."
            fix = 'Let the role cuda_toolkit run first, with a version such as cuda_toolkit_version: "13.0".'
            bare = [host_class for host_class in self._classes if host_class not in toolkits]
            return Solution(
                faults=tuple(Fault(host_class, (), "toolkit", text, fix, waivable=False) for host_class in bare)
            )
        return sum((self._branch(roles, tuple(toolkits.items()), ()) for roles in self._branches()), Solution())

    def _branches(self) -> list[tuple[str, ...]]:
        """Return the roles of each branch. A role that is only needed is there too, since a host may have it."""
        wants = [want for want in self._wants.values() if want.role not in (TOOLKIT, DRIVER)]
        needs = {want.role: self._tables.needed_by(want.name) for want in wants}
        tied = {role for own, needed in needs.items() if needed for role in (own, *needed)}
        chain = sorted(tied, key=lambda role: (spec_of(role).versions == "per CUDA", -spec_of(role).order))
        others = sorted(needs.keys() - tied, key=list(TITLES).index)
        return [tuple(chain), *((role,) for role in others)]

    def _choose_branch(
        self, roles: tuple[str, ...], pairs: tuple[tuple[HostClass, Version], ...], demands: tuple[_Demand, ...]
    ) -> Solution:
        """Choose the first role's release, such that the rest can be chosen too. `pairs` are the hosts' toolkits."""
        if not roles:
            return Solution()
        spec, want, toolkits = spec_of(roles[0]), self._wants.get(roles[0]), dict(pairs)
        majors = sorted({version.major for version in toolkits.values()})
        if spec.versions == "per CUDA" and len(majors) != 1:
            parts = (tuple(pair for pair in pairs if pair[1].major == major) for major in majors)
            return sum((self._branch(roles, part, demands) for part in parts), Solution())
        own = [demand for demand in demands if demand.needed == spec.name]

        def then(pick: Pick | None) -> Solution:
            if faults := self._context.unwaived(_not_there(own, pick, toolkits)):
                return Solution(faults=tuple(faults))
            rest = tuple(demand for demand in (*demands, *self._demands(pick)) if demand.needed in roles[1:])
            return self._branch(roles[1:], pairs, rest)

        if want is None:
            return then(None)
        check = functools.partial(self._check, want, toolkits, own)
        if spec.versions == "per CUDA":
            return Chooser(
                self._context, want, f"cuda{majors[0]}", tuple(toolkits), majors[0], 0, check, then, self._settled
            ).choose()
        return Chooser(self._context, want, spec.slot, self._classes, None, 0, check, then, self._settled).choose()

    def _demands(self, pick: Pick | None) -> list[_Demand]:
        if pick is None or pick.release.version is None:
            return []
        needs = self._tables.needs_of(pick.want.name, pick.release.version)
        release = f"{pick.want.title} {pick.release.version.series}"
        return [_Demand(pick.want.role, release, other, allowed, pick.served) for other, allowed in needs]

    def _check(
        self,
        want: ComponentRequest,
        toolkits: Toolkits,
        demands: Sequence[_Demand],
        candidate: Candidate,
        classes: Sequence[HostClass],
    ) -> list[Fault]:
        """Check a release against the toolkits, against what needs it, and against the drivers."""
        faults = self._against_toolkit(want, candidate, classes, toolkits)
        for demand in (demand for demand in demands if candidate.version not in demand.allowed):
            faults += [_unmet(demand, each, f"not {candidate.version}") for each in classes if each in demand.classes]
        if want.component.own_cuda and (build := cuda_of_build(want, candidate, self._tables)):
            release = f"{want.title} {candidate.version} for CUDA {build}"
            faults += self._drivers.objections(want.role, release, build.major, classes)
        return faults

    def _against_toolkit(
        self, want: ComponentRequest, candidate: Candidate, classes: Sequence[HostClass], toolkits: Toolkits
    ) -> list[Fault]:
        faults = []
        for other, allowed in self._tables.needs_of(want.name, candidate.version):
            for host_class in classes if other == TOOLKIT else ():
                if host_class not in toolkits or toolkits[host_class] not in allowed:
                    found = (
                        f"The toolkit is CUDA {toolkits[host_class]}"
                        if host_class in toolkits
                        else "There is no toolkit"
                    )
                    text = f"{want.title} {candidate.version} needs CUDA {allowed.words()}. {found}."
                    faults.append(Fault(host_class, (want.role, TOOLKIT), "toolkit", text))
        return faults

    def _final_drivers(self, picks: Sequence[Pick]) -> Solution:
        demands: dict[HostClass, int] = {}
        for pick in picks:
            cuda = needed_cuda(pick, self._tables)
            demands.update(
                {host_class: max(cuda.major, demands.get(host_class, 0)) for host_class in pick.served} if cuda else {}
            )
        solution = self._drivers.choose(demands)
        faults = self._context.unwaived(solution.faults)
        if self._context.leaving_misfits and any(fault.locked for fault in faults):
            raise Misfit([fault for fault in faults if fault.locked])
        return Solution(solution.picks, tuple(faults))


def needed_cuda(pick: Pick, tables: Compatibility) -> Version | None:
    """The CUDA that the driver must run for this release."""
    if pick.candidate and pick.want.component.own_cuda:
        return cuda_of_build(pick.want, pick.candidate, tables)
    return pick.release.version if pick.want.role == TOOLKIT else None


def _unmet(demand: _Demand, host_class: HostClass, found: str) -> Fault:
    text = f"{demand.release} needs {TITLES[demand.needed]} {demand.allowed.words()}, {found}."
    return Fault(host_class, (demand.role, demand.needed), demand.needed, text, of_host=False)


def _not_there(demands: Sequence[_Demand], pick: Pick | None, toolkits: Toolkits) -> list[Fault]:
    """Check the hosts that this run gives no release of what is needed. A library's packages bring theirs."""
    return [
        _unmet(demand, host_class, "which is not there, and which this run does not install")
        for demand in demands
        for host_class in demand.classes
        if not spec_of(demand.role).library and host_class in toolkits and not (pick and host_class in pick.served)
        if not any(version in demand.allowed for version in host_class.host.installed.get(demand.needed, ()))
    ]
