# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The text of each environment file but the modulefiles."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..._base import pam
from ..._base.process import SYSTEM_PATH
from ..._base.records import MARK
from ..._registry.index import HOME_VARIABLES
from ..._store.installs import RECORD, STACKS
from . import block
from .stack import INCLUDE_PATHS, PublicStack, search_variables

# Only one toolkit may be on an include path. gcc ignores -I for a folder that is on it, and CMake leaves out -isystem,
# so a build that named the second toolkit there would get the headers of the first.
_WITHOUT_LAST_TOOLKIT = """\
  _gpufleet=":${{{name}-}}:" _gpufleet_old=":${{CUDA_HOME-}}/include:"
  case $_gpufleet in *"$_gpufleet_old"*)
    _gpufleet=${{_gpufleet%%"$_gpufleet_old"*}}:${{_gpufleet#*"$_gpufleet_old"}}
    _gpufleet=${{_gpufleet#:}}
    {name}=${{_gpufleet%:}}
  esac
  unset _gpufleet _gpufleet_old"""
ONLY_MODULES = "# Only the modulefiles are offered."
# Environment Modules adds the site's own folders only if it starts with no MODULEPATH, and its script comes after ours.
_START_MODULES = '[ -n "${MODULEPATH-}" ] || [ ! -r /etc/profile.d/modules.sh ] || . /etc/profile.d/modules.sh'
# Red Hat's bashrc reads the profile scripts in each new shell, which must keep the module or stack that it inherits.
_UNLESS_CHOSEN = """\
case ":${LOADEDMODULES-}${GPUFLEET_STACK:+:gpufleet/}:${PATH-}:" in
*:cuda/*":${CUDA_HOME-none}/bin:"* | *:gpufleet/*":${CUDA_HOME-none}/bin:"*) ;; *)
%sesac
"""
_START_MODULES_IN_CSH = "if (! $?MODULEPATH && -r {script}) source {script}"


def shell_script(stack: PublicStack, modules: Path, name: str = "") -> str:
    """A script for any POSIX shell. Sourcing it twice changes nothing. That of a named stack replaces any other."""
    return _script([MARK], stack, {**stack.search_paths(), "MODULEPATH": [str(modules)]}, name)


def profile_script(stack: PublicStack, modules: Path, *, only_modules: bool) -> str:
    """The script that every login reads."""
    if only_modules:
        return _script([MARK, ONLY_MODULES, _START_MODULES], PublicStack((), ()), {"MODULEPATH": [str(modules)]})
    paths = {**stack.login_paths(), "MODULEPATH": [str(modules)]}
    return "\n".join([MARK, _START_MODULES, _UNLESS_CHOSEN % _script([], stack, paths)])


def csh_profile(modules: Path, modules_script: Path) -> str:
    ours = "'" + str(modules).replace("'", "'\\''").replace("!", "\\!") + "'"
    lines = [MARK, _START_MODULES_IN_CSH.format(script=modules_script), "if (! $?MODULEPATH) setenv MODULEPATH " + ours]
    return "\n".join([*lines, f'if (":${{MODULEPATH}}:" !~ *:{ours}:*) setenv MODULEPATH {ours}:"$MODULEPATH"', ""])


def _script(start: Sequence[str], stack: PublicStack, paths: Mapping[str, Sequence[str]], stack_name: str = "") -> str:
    lines = list(start)
    if stack_name:
        lines += [_leave_stack(), f"export GPUFLEET_STACK={shlex.quote(stack_name)}"]
    elif stack.named:
        lines += ['if [ -n "${GPUFLEET_STACK-}" ]; then', _leave_stack(), "fi"]
    for name, folders in paths.items():
        ours = shlex.quote(":".join(folders))
        lines.append(f'case "${{{name}-}}:" in {ours}:*) ;; *)')
        if name in INCLUDE_PATHS and "CUDA_HOME" in stack.variables():
            lines.append(_WITHOUT_LAST_TOOLKIT.format(name=name))
        # An empty entry would mean the working directory.
        lines += [f'  export {name}={ours}"${{{name}:+:${name}}}"', "esac"]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in stack.variables().items()]
    return "\n".join(lines) + "\n"


def _leave_stack() -> str:
    """Shell code that takes the current stack out of the environment.

    A stack is known by the variables that name its roots, however a shell came by them. Other software's roots stay.
    """
    return f"""\
for _gpufleet in {" ".join(HOME_VARIABLES)}; do
  eval "_gpufleet_root=\\${{$_gpufleet-}}"
  case $_gpufleet_root in /usr/local/cuda* | */{STACKS}/"${{GPUFLEET_STACK-}}"/*) ;; *)
    [ -f "$_gpufleet_root/{RECORD}" ] || continue
  esac
  unset "$_gpufleet"
  for _gpufleet in {" ".join(search_variables())}; do
    eval "_gpufleet_old=\\${{$_gpufleet:+\\$$_gpufleet:}}"
    _gpufleet_new=
    while [ -n "$_gpufleet_old" ]; do
      case $_gpufleet_old in "$_gpufleet_root"/*) ;; *) _gpufleet_new=$_gpufleet_new:${{_gpufleet_old%%:*}} ;; esac
      _gpufleet_old=${{_gpufleet_old#*:}}
    done
    if [ -n "$_gpufleet_new" ]; then export "$_gpufleet=${{_gpufleet_new#:}}"; else unset "$_gpufleet"; fi
  done
done
unset GPUFLEET_STACK _gpufleet _gpufleet_root _gpufleet_old _gpufleet_new"""


def fish_script(stack: PublicStack, modules: Path, stack_name: str = "") -> str:
    """The same as `shell_script` for fish, which cannot source a POSIX script."""
    lines = [MARK]
    if stack_name:
        lines += [_leave_stack_in_fish(), f"set -gx GPUFLEET_STACK {_fish(stack_name)}"]
    elif stack.named:
        lines += ["if set -q GPUFLEET_STACK", _leave_stack_in_fish(), "end"]
    for name, folders in {**stack.search_paths(), "MODULEPATH": [str(modules)]}.items():
        ours = " ".join(map(_fish, folders))
        last_toolkit = ' "$CUDA_HOME/include"' if name in INCLUDE_PATHS and "CUDA_HOME" in stack.variables() else ""
        rest = f"for each in ${name}; contains -- $each {ours}{last_toolkit}; or printf '%s\\n' $each; end"
        lines.append(f"set -gx {name} {ours} (begin; set -l each; {rest}; end)")
    lines += [f"set -gx {name} {_fish(value)}" for name, value in stack.variables().items()]
    return "\n".join(lines) + "\n"


def _leave_stack_in_fish() -> str:
    return f"""\
begin; set -l home; set -l name; set -l each
  for home in {" ".join(HOME_VARIABLES)}
    set -l root "$$home"
    string match -q '/usr/local/cuda*' -- $root; or string match -q "*/{STACKS}/$GPUFLEET_STACK/*" -- $root
    or test -f "$root/{RECORD}"; or continue
    set -eg $home
    for name in {" ".join(search_variables())}
      set -l kept
      for each in $$name
        test (string sub -l (string length -- "$root/") -- "$each ") = "$root/"; or set -a kept $each
      end
      if set -q kept[1]; set -gx $name $kept; else; set -eg $name; end
    end
  end
  set -eg GPUFLEET_STACK
end"""


def linker_config(folders: Sequence[Path]) -> str:
    return "\n".join([MARK, *map(str, folders)]) + "\n"


def pam_environment(current: str | None, stack: PublicStack, *, left_out: Collection[str] = ()) -> str:
    """/etc/environment with our block last. sshd applies it whatever the shell, but it cannot expand $PATH."""
    theirs = block.without_block(current)
    before = {"PATH": SYSTEM_PATH, **pam.variables(theirs or "")}
    values = stack.variables()
    for name, folders in stack.login_paths().items():
        if name not in left_out:
            rest = before[name].split(":") if before.get(name) else []
            values[name] = ":".join(folders + [folder for folder in rest if folder not in folders])
    return block.with_block(theirs, values)


def _fish(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"
