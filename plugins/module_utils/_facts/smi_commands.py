# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run nvidia-smi, for code that sets up GPUs. Programs that run at boot carry this file, so it imports little."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._base.errors import GpufleetError
from .._base.process import SYSTEM_PATH, Result, run, session_environment

_SECONDS = 120  # A reset takes many, and a GPU that has hung never answers.
_MIG_DEVICE = re.compile(r"MIG (\S+) +Device +(\d{1,4}):")
# The subject of a plan's `shares`: by GPU index, the profile of each MIG instance, or None for a whole GPU.
GPU_INSTANCES = "GPU instances"
_remembered: list[dict[tuple[object, ...], Result]] = []


class MigDevice(NamedTuple):
    number: int  # Among those of its GPU.
    profile: str


@contextlib.contextmanager
def asking_once() -> Iterator[None]:
    """Within it, `smi` repeats its first answer to the same arguments. Use it only for work that changes no GPU."""
    _remembered.append({})
    try:
        yield
    finally:
        _remembered.pop()


def smi(*arguments: object) -> Result:
    answers = _remembered[-1] if _remembered else {}
    if arguments not in answers:
        env = session_environment()
        env["PATH"] = ":".join(filter(None, [env.get("PATH"), SYSTEM_PATH, "/usr/local/nvidia/bin"]))
        answers[arguments] = run(["nvidia-smi", *map(str, arguments)], env=env, seconds=_SECONDS)
    return answers[arguments]


def smi_said(result: Result) -> str:
    """For the end of a message."""
    return (
        f"nvidia-smi did not answer within {_SECONDS} seconds."
        if result.status is None
        else f"nvidia-smi said:\n{result.tail(4)}"
    )


def smi_text(*arguments: object) -> str:
    result = smi(*arguments)
    if not result.ok:
        raise GpufleetError(f"The GPUs could not be read ({' '.join(map(str, arguments))}). {smi_said(result)}")
    return result.out


def query_gpus(*fields: str) -> dict[int, list[str]]:
    """Return each GPU's values by its index, without units. One that a GPU lacks is empty."""
    text = smi_text(f"--query-gpu=index,{','.join(fields)}", "--format=csv,noheader,nounits")
    rows = (line.split(", ", len(fields)) for line in text.splitlines())
    return {
        int(index): ["" if re.fullmatch(r"\[.*\]|N/A", value) else value for value in values]
        for index, *values in rows
        if index.isdigit() and len(values) == len(fields)
    }


def parse_mig_devices(text: str) -> dict[int, list[MigDevice]]:
    """From the answer to -L, which needs no root. A GPU without instances has an empty list."""
    parts = re.split(r"^GPU (\d{1,4}): .*$", text, flags=re.MULTILINE)[1:]
    return {
        int(index): [MigDevice(int(number), name) for name, number in _MIG_DEVICE.findall(lines)]
        for index, lines in zip(parts[::2], parts[1::2])
    }


def plain_profile(profile: str) -> str:
    """Leave out a suffix such as +me. NVIDIA does not document that -L shows it."""
    return re.split(r"[+-]", profile)[0]
