# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options and the answer that the modules preflight and preflight_all share."""

from __future__ import annotations

from ansible.module_utils.basic import AnsibleModule

from .._base.mappings import TaskResult
from .._base.steps import reporting_errors
from .._facts.smi_commands import asking_once
from .._model.codec import decode, encode
from .._model.plan import HostPlan
from .._net.settings import ROUTE_OPTIONS, NetworkSettings
from .survey import SURVEY_OPTIONS, survey

PREFLIGHT_OPTIONS = {
    "survey": {"type": "bool", "default": False},
    "plan": {"type": "dict"},
    "transfer_dir": {"type": "path"},
    "installers": {"type": "dict"},
    "steps_only": {"type": "bool", "default": False},
    **SURVEY_OPTIONS,
    **ROUTE_OPTIONS,
}


def answer_preflight(module: AnsibleModule) -> None:
    with reporting_errors(module), asking_once():
        module.exit_json(changed=False, **(_surveyed(module) if module.params["survey"] else _compared(module)))


def _surveyed(module: AnsibleModule) -> TaskResult:
    params = module.params
    result = {"survey": encode(survey(**{name: params[name] for name in SURVEY_OPTIONS}))}
    if params["plan"]:
        from .preflight import preflight_if_converged  # Here, since a survey alone need not compile it.

        plan, route = decode(HostPlan, params["plan"]), NetworkSettings.of(module)
        found = preflight_if_converged(
            plan, transfer_dir=params["transfer_dir"], route=route, dry_run=module.check_mode
        )
        result["found"] = encode(found)
    return result


def _compared(module: AnsibleModule) -> TaskResult:
    from .._packages.installer_file import InstallerContent
    from .preflight import Unread, pending_steps, preflight

    params = module.params
    plan, route = decode(HostPlan, params["plan"]), NetworkSettings.of(module)
    if params["steps_only"]:
        return {"found": encode(pending_steps(plan, route))}
    installers = {digest: InstallerContent.from_dict(each) for digest, each in (params["installers"] or {}).items()}
    try:
        found = preflight(
            plan, transfer_dir=params["transfer_dir"], route=route, installers=installers, dry_run=module.check_mode
        )
    except Unread as unread:
        return {"unread": encode(unread.installers)}
    return {"found": encode(found)}
