# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the module `verify` does on a host at each stage."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..._base.errors import GpufleetError
from ..._base.files import read_text
from ..._base.mappings import Options, TaskResult
from ..._base.records import MARK
from ..._base.steps import converge, file_steps
from ..._hooks.cluster import run_ring_of
from ..._install.environment.stack import stack_folders
from ..._registry.index import OWNERS
from ..._selftest.results import applies_here
from ..._selftest.workspace import work_folder
from ..current import current_releases
from . import health, keys, record

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


def _check(module: AnsibleModule, request: Options) -> TaskResult:
    from . import host  # Here, since the other stages need not compile the checks.

    link_dir = os.path.expanduser(request["link_dir"])
    request = {**request, "checks": list(filter(applies_here, request["checks"]))}
    begun = record.begun_record(["driver", *request["checks"]], link_dir)
    _keep(module, record.own_record(link_dir=link_dir), begun)
    stacks = {folder.name: list(current_releases(str(folder), ())) for folder in stack_folders(link_dir)}
    return {**host.verify(request, request["sources"]), "is_root": os.geteuid() == 0, "stacks": stacks}


def _key(module: AnsibleModule, _request: Options) -> TaskResult:
    if not module.check_mode:
        keys.ssh_folder().mkdir(mode=0o700, exist_ok=True)
    return {**converge(module, keys.key_steps, lock=keys.lock_path()), "keys": keys.public_keys()}


def _trust(module: AnsibleModule, request: Options) -> TaskResult:
    return converge(module, lambda: keys.trust_steps(request["peers"]), lock=keys.lock_path())


def _hostfile(module: AnsibleModule, request: Options) -> TaskResult:
    path = Path(os.path.expanduser(request["hostfile"]))
    if path.is_dir() or MARK not in (read_text(path) or MARK):
        module.warn(f"{path} is not ours, so no host file was written. Remove it, or set gpu_verify_hostfile.")
        return {"changed": False}
    return converge(module, lambda: file_steps(path, request["text"]))


def _ring(_module: AnsibleModule, request: Options) -> TaskResult:
    run_ring = next(filter(None, map(run_ring_of, OWNERS)))
    return {"job": run_ring(request, request["nodes"])}


def _record(module: AnsibleModule, request: Options) -> TaskResult:
    shutil.rmtree(work_folder(request["work_dir"], request["token"]), ignore_errors=True)
    link_dir = os.path.expanduser(request["link_dir"])
    checks = record.settled(request["checks"], link_dir)
    text = record.new_record(checks, link_dir)
    _keep(module, record.own_record(link_dir=link_dir), text)
    return {"text": text, "checks": checks, "link_dir": link_dir}


def _publish(module: AnsibleModule, request: Options) -> TaskResult:
    _keep(module, record.system_record(request["link_dir"]), request["text"])
    return {}


def _health(_module: AnsibleModule, request: Options) -> TaskResult:
    if refusal := health.refusal_to_resume(request["health_ignore"]):
        raise GpufleetError(refusal)
    return {}


def _keep(module: AnsibleModule, path: Path, text: str) -> None:
    """A home that is full or read-only is no reason to hide the results."""
    try:
        converge(module, lambda: record.record_steps(path, text))
    except (GpufleetError, OSError) as error:
        module.warn(f"The result was not kept in {path}: {error}")


STAGES: Mapping[str, Callable[[AnsibleModule, Options], TaskResult]] = {
    "check": _check,
    "key": _key,
    "trust": _trust,
    "hostfile": _hostfile,
    "ring": _ring,
    "record": _record,
    "publish": _publish,
    "health": _health,
}
