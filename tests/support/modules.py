"""The real Lmod and Environment Modules, in real shells."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._base.files import locked
from lab.system import CACHE, unpack_packages

TOOLS, SHELLS = ("modules", "lmod"), ("bash", "zsh", "tcsh")


def _lmod():
    """Debian's package is only unpacked, since it conflicts with that of Environment Modules."""
    if not (shutil.which("lua5.3") and shutil.which("apt-get")):
        pytest.skip("Lmod needs Debian's lua5.3")
    with locked(CACHE / "lmod.lock"):
        if not (CACHE / "lmod").exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                unpack_packages(Path(scratch, "files"), "lmod")
                Path(scratch, "files").rename(CACHE / "lmod")
    return CACHE / "lmod/usr/share/lmod/lmod/libexec/lmod"


def with_modules(tool, shell, folder, *lines, env=None):
    """Return the lines that these commands print. `module` finds the modulefiles in `folder`."""
    command = _lmod() if tool == "lmod" else "/usr/bin/modulecmd"
    if not (shutil.which(shell) and os.path.exists(command)):
        pytest.skip(f"{shell} or {command} is not installed")
    call = f"{shlex.quote(str(command))} {shell}"
    start = f"alias module 'eval \"`{call} \\!*`\"'" if shell == "tcsh" else f'module() {{ eval "$({call} "$@")"; }}'
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [shell, "-f", "-s"] if shell != "bash" else [shell],
            input="\n".join([start, *lines, ""]),
            env={"PATH": "/usr/bin:/bin", "HOME": home, "MODULEPATH": str(folder), **(env or {})},
            cwd=home,
            capture_output=True,
            text=True,
            check=False,
        )
    print(done.stderr)
    return done.stdout.splitlines()
