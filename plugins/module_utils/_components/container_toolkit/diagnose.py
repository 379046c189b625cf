# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Why the GPU works on the host and not in containers: the engines' settings, and the toolkit's packages."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from ..._base import versions
from ..._diagnostics.fixes import RUN_SITE, chain, lines_with, replace_text, sed, set_aside
from ..._diagnostics.stack import own_gpus
from ..._facts.host import ProbedHost
from ..._model.facts import GpuStack
from ..._model.findings import Finding
from .cdi_specs import GENERATE, specification_findings, specifications
from .spec import CONTAINER, CONTAINER_PACKAGES
from .toolkit_settings import HOOK, SETTINGS, service_program, settings_findings, toml_values

_RUN_ROLE = f"{RUN_SITE} --tags {CONTAINER} -e {CONTAINER}_version=latest"
_DOCKER, _CONTAINERD = "/etc/docker/daemon.json", "/etc/containerd/config.toml"
_RESTART = "sudo systemctl restart docker"
_BUILT_IN_RUNTIME = re.compile(r"runc|[\w-]+(?:\.[\w-]+)+")  # Or the name of a shim, such as io.containerd.runc.v2.
# The usual slips in JSON that was written by hand, for Python and for sed: a comma too many or too few, a comment.
_SLIPS = ((r",(\s*)$", r"\1", r"s/,\s*$//"), (r"(\s*)$", r",\1", r"s/\s*$/,/"), (r"^\s*(?://|#).*", "", "s/.*//"))


def findings(host: ProbedHost, stack: GpuStack) -> Iterator[Finding]:
    docker = _parsed(host.tree.text(_DOCKER))
    yield from _docker_syntax(host) if docker is None else _docker_runtimes(host, docker)
    yield from _other_runtimes(host)
    yield from specification_findings(host, stack)
    yield from _packages(host)
    if service_program(host, "nvidia-container-runtime") or service_program(host, HOOK) or host.tree.is_file(SETTINGS):
        yield from settings_findings(host, stack)
    if own_gpus(stack) and stack["driver"]["loaded"] and not host.platform["container"]:
        yield from _engines(host, docker)
        yield from _devices(host)


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        config = json.loads(text.removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError):
        return None
    runtimes = config.get("runtimes") or {} if isinstance(config, dict) else None
    return config if isinstance(runtimes, dict) and all(isinstance(each, dict) for each in runtimes.values()) else None


def _docker_syntax(host: ProbedHost) -> Iterator[Finding]:
    text = host.tree.text(_DOCKER)
    lines, reason, fix = text.split("\n"), "it or its runtimes are not objects in braces", ""
    try:
        json.loads(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        reason = f"{error.msg}, in line {error.lineno}"
        for number in [each for each in lines_with(text, r"\S") if each <= error.lineno][:-3:-1]:
            for pattern, replacement, script in _SLIPS:
                mended = [
                    *lines[: number - 1],
                    re.sub(pattern, replacement, lines[number - 1], count=1),
                    *lines[number:],
                ]
                if not fix and _parsed("\n".join(mended)) is not None:
                    fix = sed(host, _DOCKER, f"{number}{script}")
    message = f"{_DOCKER} is not valid: {reason}. Docker does not start with it."
    message += "" if fix else " The command sets it aside: copy the settings that you need back before Docker restarts."
    yield Finding("container-settings-invalid", "error", message, (_DOCKER,), fix or set_aside(host, _DOCKER))


def _docker_runtimes(host: ProbedHost, config: dict[str, Any]) -> Iterator[Finding]:
    runtimes, default = config.get("runtimes") or {}, str(config.get("default-runtime") or "runc")
    if (
        default not in runtimes
        and not _BUILT_IN_RUNTIME.fullmatch(default)
        and f"{default}=" not in _docker_options(host)
    ):
        message = f"{_DOCKER} makes {default} the default runtime and does not define it, so Docker does not start."
        fix = (
            _register(host, "docker")
            if default == "nvidia"
            else replace_text(host, _DOCKER, "", f'"{default}"', '"runc"')
        )
        yield Finding("container-settings-invalid", "error", message, (_DOCKER,), fix)
    for name, runtime in runtimes.items():
        yield from _runtime(host, _DOCKER, str(runtime.get("path", "")), is_default=name == default)


def _docker_options(host: ProbedHost) -> str:
    """The command lines that drop-ins give dockerd."""
    return "".join(map(host.tree.text, host.tree.glob("/etc/systemd/system/docker.service.d", "*.conf")))


def _register(host: ProbedHost, engine: str) -> str:
    if not service_program(host, "nvidia-ctk"):
        return _RUN_ROLE
    # A reload stops no container, and neither does a restart of containerd.
    restart = "sudo systemctl reload-or-restart docker" if engine == "docker" else f"sudo systemctl restart {engine}"
    return chain(f"sudo nvidia-ctk runtime configure --runtime={engine}", restart)


def _other_runtimes(host: ProbedHost) -> Iterator[Finding]:
    tree = host.tree
    for file in (*_containerd_files(host), "/etc/crio/crio.conf", *tree.glob("/etc/crio/crio.conf.d", "*")):
        found = toml_values(tree.text(file))
        defaults = [value for key, value in found.items() if key[-1] in ("default_runtime_name", "default_runtime")]
        for key, program in found.items():
            if key[-1] in ("BinaryName", "runtime_path"):
                yield from _runtime(host, file, program, is_default=bool(set(defaults) & set(key)))
    for file in _podman_hooks(host):
        hook = tree.json(file).get("hook")
        program = str(hook.get("path", "")) if isinstance(hook, dict) else ""
        if program and not service_program(host, program):
            message = f"{file} has Podman run {program}, which is not installed, so containers do not start."
            yield Finding("container-runtime-missing", "error", message, (file, program), set_aside(host, file))


def _containerd_files(host: ProbedHost) -> list[str]:
    return [_CONTAINERD, *host.tree.glob("/etc/containerd/conf.d", "*.toml")]


def _podman_hooks(host: ProbedHost) -> list[str]:
    return [
        file for top in ("/usr/share", "/etc") for file in host.tree.glob(top, "containers/oci/hooks.d/*nvidia*.json")
    ]


def _runtime(host: ProbedHost, file: str, program: str, *, is_default: bool) -> Iterator[Finding]:
    if "nvidia" not in program or service_program(host, program):
        return
    effect = "no container starts, with a GPU or without" if is_default else "containers that ask for it do not start"
    message = f"{file} names the runtime {program}, which is not installed, so {effect}."
    if elsewhere := service_program(host, posixpath.basename(program)):
        fix = replace_text(host, file, "", program, elsewhere)
        message += " Restart the engine after the command."
    else:
        fix = _RUN_ROLE
        message += " Install the Container Toolkit, or take the setting out."
    yield Finding("container-runtime-missing", "error" if is_default else "warning", message, (file, program), fix)


def _packages(host: ProbedHost) -> Iterator[Finding]:
    packages = [each for each in host.packages.named(*CONTAINER_PACKAGES) if "seccomp" not in each.name]
    if len({versions.upstream(each.version) for each in packages}) > 1:
        listed = ", ".join(f"{each.name} {each.version}" for each in packages)
        message = f"The Container Toolkit's packages are of different releases: {listed}."
        yield Finding("packages-mixed", "warning", message, (), _RUN_ROLE)


def _engines(host: ProbedHost, docker: dict[str, Any] | None) -> Iterator[Finding]:
    tree = host.tree
    dockerd, podman, has_spec = (
        service_program(host, "dockerd"),
        service_program(host, "podman"),
        bool(specifications(host)),
    )
    has_toolkit = service_program(host, HOOK) or service_program(host, "nvidia-container-runtime")
    is_readable = docker is not None and not {_DOCKER, posixpath.dirname(_DOCKER)} & tree.unreadable.keys()
    if tree.is_dir("/snap/docker/current") and has_toolkit:
        message = "Docker is the snap, which sees neither the host's Container Toolkit nor its driver with --gpus."
        install = host.package_command("install", "podman" if host.is_rpm else "docker.io")  # RHEL ships no Docker.
        fix = chain("sudo snap disable docker", _RESTART if dockerd else install)
        yield Finding(
            "docker-from-snap", "warning", f"{message} The command stops its containers.", ("/snap/docker",), fix
        )
    elif not has_toolkit and not has_spec and (engine := dockerd or podman) and "nvidia" not in tree.text(_DOCKER):
        message = f"The host has {posixpath.basename(engine)} and no Container Toolkit, so containers get no GPU."
        yield Finding("container-toolkit-missing", "info", message, (engine,), _RUN_ROLE)
    elif (
        has_toolkit
        and dockerd
        and not has_spec
        and host.packages.named(*CONTAINER_PACKAGES)
        and not service_program(host, HOOK)
    ):
        message = f"Only the base of the Container Toolkit is installed. Docker needs {HOOK} for --gpus."
        yield Finding("container-toolkit-missing", "warning", message, (dockerd,), _RUN_ROLE)
    elif has_toolkit and dockerd and is_readable and "nvidia" not in f"{docker}{_docker_options(host)}":
        message = f"{_DOCKER} lacks NVIDIA's runtime. --gpus works, but not --runtime=nvidia."
        yield Finding("container-runtime-unregistered", "info", message, (_DOCKER,), _register(host, "docker"))
    is_node = service_program(host, "kubelet") and service_program(host, "containerd") and not dockerd
    is_unset = not any("nvidia" in tree.text(each) or each in tree.unreadable for each in _containerd_files(host))
    if has_toolkit and is_node and is_unset and not has_spec:
        message = f"{_CONTAINERD} lacks NVIDIA's runtime, so pods get no GPU."
        yield Finding(
            "container-runtime-unregistered", "warning", message, (_CONTAINERD,), _register(host, "containerd")
        )
    if podman and service_program(host, "nvidia-ctk") and not has_spec and not _podman_hooks(host):
        message = "Podman gets GPUs from a CDI specification, and there is none."
        yield Finding(
            "cdi-spec-missing", "info" if dockerd else "warning", message, (podman,), f"{GENERATE}/etc/cdi/nvidia.yaml"
        )


def _devices(host: ProbedHost) -> Iterator[Finding]:
    tree = host.tree
    if not service_program(host, HOOK):
        return
    switch = "/sys/fs/selinux/booleans/container_use_devices"
    if tree.text("/sys/fs/selinux/enforce").strip() == "1" and tree.text(switch).startswith("0"):
        message = "SELinux keeps containers from devices, unless they run with --security-opt=label=disable."
        yield Finding(
            "selinux-blocks-containers", "info", message, (switch,), "sudo setsebool -P container_use_devices 1"
        )
    uses_systemd = service_program(host, "dockerd") and "cgroupdriver=cgroupfs" not in tree.text(_DOCKER)
    if (
        uses_systemd
        and tree.status("/dev/nvidiactl")
        and not specifications(host)
        and not tree.link_target("/dev/char/195:255")
    ):
        message = "/dev/char has no links to the GPUs, so running containers lose them at `systemctl daemon-reload`."
        yield Finding("containers-lose-gpus", "warning", message, ("/dev/char",), _RUN_ROLE)
