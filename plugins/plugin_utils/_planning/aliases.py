# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refuse two plans for one machine, which the inventory lists under several names, if each would undo the other."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._model.plan import HostPlan
from ...module_utils._model.survey import HostSurvey
from ...module_utils._store.installs import STACKS
from .._model.release import TITLES, Remark


def alias_conflicts(plans: Mapping[str, HostPlan], surveys: Mapping[str, HostSurvey]) -> list[Remark]:
    machines: dict[str, list[str]] = {}
    for name in plans:
        machines.setdefault(surveys[name].machine, []).append(name)
    conflicts = []
    for names in (names for names in machines.values() if len(names) > 1):
        claims: dict[tuple[str, str], tuple[str, object]] = {}
        made = [(name, *claim) for name in names for claim in _claims(plans[name], surveys[name].real_link_dir).items()]
        for name, place, state in made:
            first, theirs = claims.setdefault(place, (name, state))
            if theirs != state:
                text = (
                    f"These names lead to one machine, and ask for different things of {place[0]} in {place[1]}, "
                    "which would undo each other on every run. Keep one name, or give both the same variables. For "
                    "two stacks, give each its own gpufleet_prefix and a source that is unpacked; for two toolkits, "
                    "list both in cuda_toolkit_version."
                )
                conflicts.append(Remark((first, name), text))
    return conflicts


def _claims(plan: HostPlan, link_dir: str) -> dict[tuple[str, str], object]:
    """Return what the plan makes of each thing, by its title and place."""
    claims: dict[tuple[str, str], object] = {}
    for component in (each for each in plan.components if each.name in TITLES):
        places = [component.rows[0].path if component.runs_as == "login user" else link_dir]
        places += ["the system's packages"] if component.runs_as == "root" else []
        releases = component.packages.releases if component.packages else ()
        state = component.rows, component.archives, releases, component.settings, component.options
        claims.update({(TITLES[component.name], place): state for place in places})
    for stack in plan.stacks:
        claims.update(_claims(stack, f"{link_dir}/{STACKS}/{stack.name}"))
    if claims and plan.system_wide:
        claims["the environment", "/etc"] = link_dir
    return claims
