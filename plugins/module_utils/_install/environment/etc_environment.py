# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Edit /etc/environment, which gives `ssh host command` its variables whatever the login shell is."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from ..._base import pam
from ..._base.edits import Edit, edit_steps, editable_text, readable_text
from ..._base.errors import GpufleetError
from ..._base.steps import Step
from . import block
from .render import pam_environment
from .stack import PublicStack


def block_steps(stack: PublicStack, warn: Callable[[str], object]) -> list[Step]:
    """Add or update our block. Raises if PAM would then see more of a change than that, or less."""
    current = editable_text(pam.ENVIRONMENT)
    theirs = block.without_block(current) or ""
    draft = pam_environment(current, stack)
    before, after = pam.session_variables(theirs), pam.session_variables(draft)
    # Where pam_env.conf is read first, our line would replace its value. We cannot repeat one that differs by user.
    displaced = [name for name in stack.login_paths() if _folders(before, name) - _folders(after, name)]
    if displaced:
        draft = pam_environment(current, stack, left_out=displaced)
        after = pam.session_variables(draft)
    _check(theirs, draft)
    _warn(stack, pam.variables(theirs), block.values(draft), after, warn)
    if current and block.has_same_block(current, draft) and pam.variables(current) == pam.variables(draft):
        return []
    return edit_steps([Edit(pam.ENVIRONMENT, draft, ours=block.shown)])


def block_removal_steps() -> list[Step]:
    """Take our block out. Every other byte stays."""
    current = readable_text(pam.ENVIRONMENT) if pam.ENVIRONMENT.is_file() else None
    rest = block.without_block(current)
    if rest is None and current and (pam.ENVIRONMENT.is_symlink() or pam.ENVIRONMENT.stat().st_nlink > 1):
        rest = ""
    return [] if rest == current else edit_steps([Edit(pam.ENVIRONMENT, rest, ours=block.shown)])


def _folders(variables: Mapping[str, str], name: str) -> set[str]:
    return set(variables.get(name, "").split(":")) - {""}


def _check(theirs: str, draft: str) -> None:
    if "\0" in theirs or pam.variables(draft) != {**pam.variables(theirs), **block.values(draft)}:
        raise GpufleetError(
            f"{pam.ENVIRONMENT} cannot be edited safely: {_fault(theirs)}, or set gpufleet_system_wide: false."
        )


def _fault(theirs: str) -> str:
    """Why PAM would not read our block as written, and the fix. It quotes no line."""
    if "\0" in theirs:
        return "it has NUL bytes, as UTF-16 does, and PAM cannot read those. Save it as UTF-8"
    settings = [line.strip(" \t") for line in theirs.split("\n") if line.strip(" \t")[:1] not in ("", "#")]
    if settings and settings[-1].endswith("\\") and "#" not in settings[-1]:
        return "its last setting ends in a backslash, so PAM would join our first line to it. Remove that backslash"
    if len(theirs) < pam.LONGEST_LINE // 2 and not theirs.endswith("\n"):
        return "its last line has no line break, so this host's PAM ignores it. Add one"
    return (
        f"PAM would not read our lines. It may stop at a setting that has, or with our folders would have, more than "
        f"{pam.LONGEST_LINE} bytes. Shorten that setting"
    )


def _warn(
    stack: PublicStack,
    inherited: Mapping[str, str],
    written: Mapping[str, str],
    session: Mapping[str, str],
    warn: Callable[[str], object],
) -> None:
    wanted = {**{name: [value] for name, value in stack.variables().items()}, **stack.login_paths()}
    for name, folders in wanted.items():
        if not set(folders) <= _folders(session, name):
            in_config = re.search(rf"(?m)^[ \t]*{name}\b", readable_text(pam.CONFIG) or "")
            file = pam.CONFIG if in_config else f"Another file that pam_env reads (see {pam.SERVICES}/sshd)"
            warn(
                f"{file} sets {name}, so `ssh host command` does not get ours. Move that setting to {pam.ENVIRONMENT} "
                f"and run again, or {'add' if name in stack.search_paths() else 'use'} {':'.join(folders)} there."
            )
        elif name in written and name in stack.search_paths() and re.search(r"[\"'\r]\s*$", inherited.get(name, "")):
            warn(
                f"PAM reads {name} in {pam.ENVIRONMENT} with a stray quote or carriage return in its last folder. "
                "Remove what follows the value on that line, and save the file with Unix line endings."
            )
