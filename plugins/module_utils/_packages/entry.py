# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What each of the four package modules does, given its options."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._base.errors import GpufleetError
from .._base.mappings import TaskResult
from .._base.steps import converge
from .host import LOCK_TIMEOUT, host_manager
from .keyring import keyring_steps, normal_digest
from .manager import Manager
from .module import hide_passwords_of
from .package_repo import assuming, checked_installer, configured, is_installer, repo_steps
from .package_set import InstallResult, Retries, set_steps, simulate
from .pins import Pins
from .transaction import Wanted

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

COMMON_OPTIONS: dict[str, dict[str, Any]] = {
    "proxy": {"type": "str"},
    "no_proxy": {"type": "list", "elements": "str", "default": []},
    "ca_bundle": {"type": "path"},
    "lock_timeout": {"type": "int", "default": LOCK_TIMEOUT},
}


def run_repo_keyring(module: AnsibleModule) -> TaskResult:
    with _needing_root():
        manager = _manager(module)
        return converge(module, lambda: keyring_steps(manager, module.params))


def run_package_pin(module: AnsibleModule) -> TaskResult:
    with _needing_root():
        manager, pins = _manager(module), Pins.from_params(module.params)
        return converge(module, lambda: manager.pin_steps(pins))


def run_package_repo(module: AnsibleModule) -> TaskResult:
    params = module.params
    with _needing_root():
        manager = _manager(module)
        if (
            module.check_mode
            and is_installer(params)
            and not configured(manager, [params])
            and os.path.exists(params["installer"] or "")
        ):
            checked_installer(manager, Path(params["installer"]), normal_digest(params["checksum"]))
        result = converge(module, lambda: repo_steps(manager, params))
    for warning in manager.leftovers():
        module.warn(warning)
    return result


def run_package_set(module: AnsibleModule) -> TaskResult:
    params = module.params
    manager, wanted = _manager(module), Wanted.from_params(params)
    retries, outcomes = Retries(params["retries"], params["retry_delay"]), list[InstallResult]()
    repositories = configured(manager, params["repositories"])
    result = converge(module, lambda: set_steps(manager, wanted, repositories, retries, outcomes.append))
    if module.check_mode and result["changed"]:
        with assuming(manager, params["repositories"], params["pins"]) as assumed:
            outcomes.append(simulate(manager, wanted, assumed, retries))
    result["changes"] = [dataclasses.asdict(change) for each in outcomes for change in each.transaction.changes]
    result["diff"] = [each.transaction.diff() for each in outcomes]
    for warning in (warning for each in outcomes for warning in each.warnings):
        module.warn(warning)
    return result


def _manager(module: AnsibleModule) -> Manager:
    hide_passwords_of(module)
    return host_manager(module.params)


@contextlib.contextmanager
def _needing_root() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise GpufleetError(f"{error.filename} is closed to this user. Set become: true.") from None
