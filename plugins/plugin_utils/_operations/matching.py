# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn each gpufleet_match into a cuda_toolkit_version, before the request is read."""

from __future__ import annotations

from ...module_utils._base.errors import GpufleetError
from ...module_utils._base.given_paths import unquoted
from ...module_utils._base.mappings import Variables
from ...module_utils._base.versions import Version
from ...module_utils._model.codec import decode
from ...module_utils._model.project import Project
from ...module_utils._model.spec import TOOLKIT
from .._inventory.values import Values
from .._inventory.versions import read_spec
from .._model.release import in_stack
from .._model.version_spec import AUTO, NONE
from .._planning.planners import PLANNERS
from .._planning.stacks import given_stacks
from .._runtime.optional import TOML, require
from .action import Action, ModuleFailed

_VERSION = f"{TOOLKIT}_version"
_PLANNER = next(planner for planner in PLANNERS.values() if planner.project_files)


def with_matches(action: Action, variables: Variables) -> tuple[Variables, tuple[str, ...]]:
    """Return the variables with those versions, and for people what was found."""
    stacks, notices = {"": variables, **given_stacks(variables)}, []
    for name, own in stacks.items():
        try:
            if place := unquoted(Values(own).text("gpufleet_match")):
                version, notice = _match(action, place, Values(own))
                stacks[name] = {**own, _VERSION: version}
                notices.append(in_stack(name, notice))
        except GpufleetError as error:
            raise GpufleetError(in_stack(name, f"gpufleet_match: {error}")) from None
    default = stacks.pop("")
    return ({**default, "gpufleet_stacks": stacks} if stacks else default), tuple(notices)


def _match(action: Action, place: str, values: Values) -> tuple[list[str], str]:
    def read(path: str) -> Project:
        try:
            return decode(
                Project,
                action.call("read_project", {"path": path, "files": list(_PLANNER.project_files)}, f"reading {path}")[
                    "project"
                ],
            )
        except ModuleFailed as failure:
            raise GpufleetError(str(failure)) from None

    project = read(place)
    if project.is_toml:
        require(TOML, "tomli", "With Python 3.10, reading TOML", action.state, action.progress)
    what, cuda = _PLANNER.cuda_of(project, read, action.settings.compatibility())
    found = f"{what} in {project.path} is built with CUDA {cuda}"
    return toolkit_versions(cuda, values, found), f"gpufleet_match: {found}."


def toolkit_versions(cuda: str, values: Values, found: str) -> list[str]:
    """A version that the user has set counts if its major version is right, since a source may lack the very series."""
    first, *further = (read_spec(_VERSION, each, TOOLKIT) for each in values.items(_VERSION) or [AUTO])
    if first.text == NONE or (first.number and first.number.major != Version.of(cuda).major):
        raise GpufleetError(f"{found}, but {_VERSION} is {first.text}. Remove one of the two variables.")
    return [first.text if first.number else cuda, *(spec.text for spec in further)]
