"""An aarch64 host under QEMU's user-mode emulation: a Debian tree that ssh reaches through a chroot.

The emulator is registered in a user namespace of its own, so this machine's handlers stay as they are.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import mirror
from .access import Keys
from .system import CACHE, digest, locked, run, unpack_packages

NAME = "arm"
_BOOTSTRAP = (
    "--mode=root",
    "--arch=arm64",
    "--skip=check/qemu",
    "--variant=apt",
    "--include=python3,openssh-server,sudo,gcc,g++",
    "--dpkgopt=force-unsafe-io",
    "bookworm",
)
_MOUNT_HANDLERS = "mount -t binfmt_misc none /proc/sys/fs/binfmt_misc"
_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}


def unavailable() -> str | None:
    if os.geteuid() != 0 or not shutil.which("mmdebstrap") or not mirror.address():
        return "The aarch64 host needs root, mmdebstrap and a Debian mirror"
    if run("unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT_HANDLERS, check=False).returncode:
        return "This kernel gives a user namespace no binfmt_misc of its own"
    return None


@dataclass(frozen=True)
class Aarch64Host:
    inventory: Path
    ssh_config: Path

    def ssh(self, command: str, input: str | None = None) -> str:
        return run("ssh", "-F", self.ssh_config, NAME, command, input=input).stdout


@contextmanager
def aarch64_host(folder: Path) -> Iterator[Aarch64Host]:
    """A new copy of the tree, in which root may log in."""
    tree, keys = folder / "tree", Keys.generate(folder)
    with _emulating() as enter:
        run("cp", "-a", _bootstrapped(enter), tree)
        (tree / "root/.ssh").mkdir(exist_ok=True)
        (tree / "root/.ssh/authorized_keys").write_text(keys.authorized_keys)
        shutil.copy(keys.host, tree / "etc/ssh/lab_key")
        (tree / "run/sshd").mkdir(exist_ok=True)
        for name in ("proc", "dev"):
            run(*enter, "mount", "--rbind", f"/{name}", tree / name)
        sshd = ("/usr/sbin/sshd", "-i", "-h", "/etc/ssh/lab_key", "-o", "PrintMotd=no")
        host = Aarch64Host(folder / "hosts.yml", folder / "ssh_config")
        host.ssh_config.write_text(
            f"ProxyCommand {shlex.join([*enter, 'chroot', str(tree), *sshd])}\n"
            f"User root\nIdentityFile {keys.user}\nIdentitiesOnly yes\nBatchMode yes\n"
            f"UserKnownHostsFile {folder / 'known_hosts'}\nUpdateHostKeys no\n"
        )
        variables = {"ansible_ssh_args": shlex.join(["-F", str(host.ssh_config)]), "ansible_timeout": 120}
        host.inventory.write_text(json.dumps({"gpu_nodes": {"hosts": {NAME: variables}}}))
        yield host


@contextmanager
def _emulating() -> Iterator[list[str]]:
    """Yield a prefix for commands, which runs them in the namespace that has the emulator."""
    qemu = _unpacked_qemu()
    _, *fields, _program, _flags = (qemu / "usr/lib/binfmt.d/qemu-aarch64.conf").read_text().strip().split(":")
    # The flag C lets setuid programs work, and F keeps the emulator open for the chroot.
    handler = ":".join(["", *fields, str(qemu / "usr/bin/qemu-aarch64-static"), "OCF"])
    command = ["unshare", "--user", "--mount", "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as holder:
        holder.stdin.write(b"\n")
        holder.stdout.readline()  # The namespaces exist once cat answers.
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{holder.pid}/{name}").write_text("0 0 65536")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount"]
        run(*enter, "sh", "-ec", f"{_MOUNT_HANDLERS}; cat >/proc/sys/fs/binfmt_misc/register", input=handler)
        yield enter


def _unpacked_qemu() -> Path:
    """Installing the package would register its handlers for the whole machine."""
    folder = CACHE / "qemu-user-static"
    with locked(folder.name), tempfile.TemporaryDirectory(dir=CACHE) as draft:
        if not folder.exists():
            unpack_packages(Path(draft, "files"), "qemu-user-static")
            os.rename(f"{draft}/files", folder)
    return folder


def _bootstrapped(enter: list[str]) -> Path:
    folder = CACHE / f"aarch64-{digest(_BOOTSTRAP)}"
    with locked(folder.name), tempfile.TemporaryDirectory(dir=CACHE) as draft:
        if not folder.exists():
            os.chmod(draft, 0o755)  # For apt's own user.
            source = f"deb {mirror.address()} bookworm main"
            run(*enter, "unshare", "--mount", "mmdebstrap", *_BOOTSTRAP, f"{draft}/tree", source, env=_ENVIRONMENT)
            os.rename(f"{draft}/tree", folder)
    return folder
