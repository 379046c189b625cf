"""A Docker engine for machines that run none, unpacked from Debian's packages and shared by all labs.

It has network, mount and process namespaces of its own. Ending its first process therefore ends all of it, with its
containers, bridges and mounts. Callers of `start` and `stop` hold the lock "labs".
"""

from __future__ import annotations

import json
import os
import platform
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from .system import CACHE, LabError, Process, digest, run, unpack_packages, wait_for

TOOLS = ("apt-get", "dpkg-deb", "ip", "mmdebstrap", "mount", "setsid", "unshare")

_PACKAGES = ("docker.io", "containerd", "runc", "tini", "libdevmapper1.02.1")
_HOME = CACHE / f"engine-{digest(_PACKAGES, platform.machine(), platform.libc_ver())}"
_ROOT = _HOME / "root"
_NAME = f"gpufleet-lab-{digest(str(CACHE))}"
_RUN = Path("/run") / _NAME  # The engine sees this as /run. It keeps the paths of sockets short.
_INIT = Process(_RUN / "init.stat")

COMMAND = (str(_ROOT / "usr/bin/docker"), "--config", str(_HOME / "client"), "--host", f"unix://{_RUN}/docker.sock")

# Until /proc is mounted again, it shows this process under the id that the machine knows it by.
_BOOT = """
read -r stat </proc/self/stat
echo "$stat" >"$1/init.stat"
mount -t proc proc /proc
mount -n --bind "$1" /run
ip link set lo up
containerd --config /run/containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.05; done
exec tini-static -- dockerd --config-file /run/daemon.json
"""

# The plugin "opt" would create /opt/containerd.
_CONTAINERD = f"""
version = 2
root = {json.dumps(str(_HOME / "containerd"))}
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""

_DAEMON = {
    "bridge": "none",
    "cgroup-parent": f"/{_NAME}",
    "containerd": "/run/containerd/containerd.sock",
    "data-root": str(_HOME / "data"),
    "default-address-pools": [{"base": "172.28.0.0/16", "size": 24}],
    "deprecated-key-path": str(_HOME / "key.json"),  # Or Docker 20.10 writes it to /etc/docker.
    "exec-opts": ["native.cgroupdriver=cgroupfs"],
    "group": "root",
    "init-path": str(_ROOT / "usr/bin/tini-static"),
    "ip-masq": False,
    "iptables": False,
    "shutdown-timeout": 1,
}


def start() -> None:
    """Start the engine unless it runs."""
    if _INIT.pid() and answers():
        return
    stop()
    if not _ROOT.exists():
        _unpack()
    _RUN.mkdir(mode=0o700)
    (_RUN / "containerd.toml").write_text(_CONTAINERD)
    (_RUN / "daemon.json").write_text(json.dumps(_DAEMON))
    environment = {
        "PATH": f"{_ROOT}/usr/sbin:{_ROOT}/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "LD_LIBRARY_PATH": ":".join({str(library.parent) for library in _ROOT.rglob("libdevmapper.so*")}),
    }
    boot = ["setsid", "--fork", "unshare", "--net", "--mount", "--pid", "--fork", "sh", "-ec", _BOOT, "boot", _RUN]
    log = _HOME / "engine.log"
    with open(log, "w") as out:
        subprocess.run(boot, env=environment, cwd="/", stdin=subprocess.DEVNULL, stdout=out, stderr=out, check=True)
    if not (wait_for(_INIT.pid, 10) and wait_for(lambda: not _INIT.pid() or answers(), 120) and _INIT.pid()):
        raise LabError(f"The private Docker engine did not start. {log} ends:\n{log.read_text()[-2000:]}")


def stop() -> None:
    """End the engine if it runs, and remove what it had outside the cache."""
    if not _RUN.exists():
        return
    _INIT.stop(patience=20)
    cgroups = Path("/sys/fs/cgroup")
    for parent in (cgroups / _NAME, *cgroups.glob(f"*/{_NAME}")):
        for group, _, _ in os.walk(parent, topdown=False):
            with suppress(FileNotFoundError):
                os.rmdir(group)
    shutil.rmtree(_RUN)


def answers() -> bool:
    return (_RUN / "docker.sock").exists() and run(*COMMAND, "version", check=False).returncode == 0


def _unpack() -> None:
    staging = _HOME / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    unpack_packages(staging / "root", *_PACKAGES)
    if not (staging / "root/usr/bin/docker").exists():  # A package of its own since Debian 13.
        unpack_packages(staging / "root", "docker-cli")
    (staging / "root").rename(_ROOT)
    staging.rmdir()
