# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""TensorRT's check: that programs load the release that is installed, and that the full edition runs an engine."""

from __future__ import annotations

import os
import re
import sys

from ..._diagnostics.stack import soname_of
from ..._selftest.gpus import Gpus
from ..._selftest.libraries import used_install
from ..._selftest.results import FAILED, PASSED, SKIPPED, CheckResult
from ..._selftest.workspace import Workspace, said
from .spec import SPEC

_NO_BINDINGS = 3


def check(workspace: Workspace, gpus: Gpus) -> CheckResult:
    install = used_install(SPEC, workspace)
    soname = soname_of(os.path.basename(install["library"]))
    result = workspace.run([sys.executable, "-IS", str(workspace.folder / "tensorrt.py"), soname])
    if result.status != 0:
        if not gpus.usable and re.search(r"lib(cuda|nvidia-ml)\.so\.1: cannot open", result.output):
            return CheckResult(SKIPPED, f"{gpus.why_none} {soname} does not load without a driver.")
        return CheckResult(FAILED, f"{said(result)}.")
    version, installed = said(result), install["version"]
    if installed and not f"{version}.".startswith(".".join(installed.split(".")[:3]) + "."):
        return CheckResult(FAILED, f"{install['path']} has TensorRT {installed}, but programs load {version}.")
    module = soname.partition(".")[0].replace("libnvinfer", "tensorrt")
    run = ["run"] if module == "tensorrt" and gpus.usable else []  # The other editions have no builder.
    script = workspace.folder / "tensorrt_engine.py"
    result = workspace.run([sys.executable, "-IB", str(script), module, f"{install['path']}/python", *run])
    status = PASSED if result.status in (0, _NO_BINDINGS) else FAILED
    return CheckResult(status, f"{soname} loads, and is TensorRT {version}. {said(result)}.")
