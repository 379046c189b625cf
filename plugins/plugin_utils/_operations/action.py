# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What all of the collection's action plugins share."""

from __future__ import annotations

import abc
import functools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils._base.errors import GpufleetError
from ...module_utils._base.files import replacing
from ...module_utils._base.loading import collect_rarely, patch_payload
from ...module_utils._base.mappings import Options, TaskResult, Variables
from ...module_utils._base.mounts import naming_refusals
from ...module_utils._base.parcel import Parcel, pack, small_ones
from ...module_utils._base.urls import redact
from ...module_utils._model.codec import decode
from ...module_utils._model.plan import File, Policy
from ...module_utils._operations.lease import task_file
from .._inventory.policy import POLICY_VARIABLES, policy_of
from .._inventory.settings import SETTINGS_VARIABLES, Settings, read_settings
from .._model.release import ROLES
from .._planning.checked_plan import CheckedPlan
from .._planning.fetcher import Fetcher
from .._planning.request import REQUEST_VARIABLES, role_of
from .._runtime.activity import Activity
from .._runtime.commands import as_typed
from .._runtime.holder import this_run
from .._runtime.line_counter import LineCounter
from .._runtime.progress import Progress
from .._runtime.run_state import RunState

NO_PLAN = "This host has no plan. Use the role gpufleet.cuda.plan, which makes one first."


class ModuleFailed(Exception):
    def __init__(self, result: TaskResult) -> None:
        super().__init__(result.get("msg"))
        self.result = result


def tty_advice(answer: str) -> str:
    """Say what to do if this is how sudo refuses a command with no terminal. Its translations keep the word tty."""
    if not re.search(r"sudo: .*\btty\b", answer, re.IGNORECASE):
        return ""
    return "sudo wants a terminal here (requiretty).\nSet ansible_pipelining: false for this host."


def merged(results: Sequence[TaskResult]) -> TaskResult:
    """Return the last of several results of one task, with the changes and warnings of all."""
    lists = {key: [item for result in results for item in result.get(key, ())] for key in ("steps", "diff", "warnings")}
    changed = any(result.get("changed") for result in results)
    return {
        **results[-1],
        **{key: items for key, items in lists.items() if items or key != "warnings"},
        "changed": changed,
    }


def _plain(value: Any) -> Any:
    """A value without Ansible's tags and lazy containers, which differ from release to release."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return "".join(str(value))


class Action(ActionBase):
    task_vars: dict[str, Any]

    @abc.abstractmethod
    def act(self) -> TaskResult:
        """Do the work and return the task's result. A GpufleetError fails the task with its text."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> TaskResult:
        collect_rarely(20_000)  # With more, the syntax trees of a module that Ansible packs would pile up to 20 MB.
        result = super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        try:
            return {**result, **self.act()}
        except ModuleFailed as failure:
            said = {"msg": as_typed(str(failure.result["msg"]))} if "msg" in failure.result else {}
            return {**result, **failure.result, **said}
        except GpufleetError as error:
            return {**result, "failed": True, "msg": as_typed(redact(str(error)))}
        finally:
            self.remove_sent_files()

    def _low_level_execute_command(self, cmd: str, sudoable: bool = True, in_data: Any = None, **more: Any) -> Any:
        """With pipelining, `in_data` is a module's payload."""
        return super()._low_level_execute_command(cmd, sudoable, in_data and patch_payload(in_data), **more)

    def host_names(self, variable: str) -> list[str]:
        """One of Ansible's lists of hosts, such as ansible_play_batch, as plain strings."""
        return [str(name) for name in self.task_vars[variable]]

    @property
    def args(self) -> dict[str, Any]:
        return _plain(self._task.args)

    @property
    def host(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @property
    def is_local(self) -> bool:
        return self._connection.transport == "local"

    @functools.cached_property
    def variables(self) -> Variables:
        """The host's values for our variables, with their templates filled in."""
        return self._templated[0]

    @property
    def template_faults(self) -> dict[str, str]:
        """Why each of the roles' variables that `variables` lacks has no value. Only a role in use may fail for it."""
        return self._templated[1]

    @functools.cached_property
    def _templated(self) -> tuple[Variables, dict[str, str]]:
        values, faults = dict[str, object](), dict[str, str]()
        for name in (*REQUEST_VARIABLES, *SETTINGS_VARIABLES):
            try:
                values.update(self.values_of([name]))
            except AnsibleError as error:
                if role_of(name) is None:
                    raise
                faults[name] = f"{name} has no value: {error.message}"
        return values, faults

    def values_of(self, names: Sequence[str]) -> Variables:
        return {name: _plain(self._templar.template(self.task_vars[name])) for name in names if name in self.task_vars}

    @property
    def is_exporting(self) -> bool:
        """Whether this run writes the bundle, rather than reads it."""
        return "__gpufleet_exporting" in self.task_vars

    @property
    def is_in_lockstep(self) -> bool:
        """Whether hosts wait for each other between tasks, as they do under the linear strategy."""
        return self._task.get_play().strategy.rpartition(".")[2] in ("linear", "debug")

    @functools.cached_property
    def inventory_sources(self) -> list[str]:
        return _plain(self.task_vars.get("ansible_inventory_sources", []))

    @functools.cached_property
    def given_settings(self) -> Settings:
        return read_settings(self.variables, self.inventory_sources)

    @functools.cached_property
    def settings(self) -> Settings:
        return self.settings_from(self.variables)

    def settings_from(self, variables: Variables) -> Settings:
        """Return the settings that this run uses for a host with these variables."""
        given = read_settings(variables, self.inventory_sources)
        if "__gpufleet_looking_ahead" in self.task_vars:  # The playbook outdated reads indexes whatever is locked.
            given = replace(given, update=frozenset(ROLES))
        if self.is_exporting:
            return replace(given, bundle="", direct=False)
        return replace(given, mirrors={}) if given.bundle else given

    @functools.cached_property
    def state(self) -> RunState:
        return RunState.of_this_run()

    @functools.cached_property
    def progress(self) -> Progress:
        return Progress(self.show, self.state.progress_folder, note=self._display.v)

    @functools.cached_property
    def fetcher(self) -> Fetcher:
        return Fetcher(self.settings, self.state, self.progress)

    @functools.cached_property
    def policy(self) -> Policy:
        folders = [Path(str(folder)) for folder in (self.task_vars.get("inventory_dir"), os.getcwd()) if folder]
        upgrading = "__gpufleet_upgrading" in self.task_vars
        return policy_of(self.values_of(POLICY_VARIABLES), upgrading=upgrading, folders=folders)

    def plan_of(self, host: str) -> CheckedPlan | None:
        """Return what preflight has kept for a host in this run."""
        kept = self.state.get("plan", host)
        return decode(CheckedPlan, kept) if kept else None

    @functools.cached_property
    def checked(self) -> CheckedPlan:
        if (checked := self.plan_of(self.host)) is None:
            raise GpufleetError(NO_PLAN)
        return checked

    def show(self, text: str) -> None:
        """Print for people. If the run's output is for a program, as with the json callback, print beside it."""
        self._display.display(text, stderr="json" in str(constants.DEFAULT_STDOUT_CALLBACK))

    def line_counter(self, path: str) -> Callable[[], int]:
        """Return a function that counts the lines of a file on the host, while a module is writing it."""
        return LineCounter(self._connection, path, enabled=self.progress.board.is_live).count

    def call(self, module: str, arguments: Options, doing: str) -> TaskResult:
        """Run one of our modules on the host, and say what it is `doing` if that takes long."""
        with self.progress.doing(doing, host=self.host):
            result = self._execute_module(f"gpufleet.cuda.{module}", dict(arguments), task_vars=self.task_vars)
        if result.get("failed"):
            advice = tty_advice(f"{result.get('module_stderr')} {result.get('msg')}")
            raise ModuleFailed({**result, "msg": advice} if advice else result)
        return result

    def call_with_route(
        self, module: str, arguments: Options, doing: str, *, urls: Sequence[str] = ()
    ) -> dict[str, Any]:
        """For a module that may fetch something. Of a bundle on the controller, it is sent what it asks for."""
        bundle = self.fetcher.bundle if self.settings.bundle else None  # A fetcher takes time to put together.
        route = self.settings.route([*urls, self.settings.bundle])
        if bundle is None:
            return self.call(module, {**arguments, **route}, doing)
        delivered: dict[str, str] = {}
        route["route"]["bundle"] = {**bundle.for_hosts(), "delivered": delivered}
        earlier: list[TaskResult] = []
        while entries := (result := self.call(module, {**arguments, **route}, doing)).get("undelivered"):
            earlier.append(result)
            paths = bundle.paths(entries)
            delivered.update(zip(paths, self.send(list(paths.values()))))
        return merged([*earlier, result]) if "steps" in result else result

    def ask(self, module: str, arguments: Options) -> TaskResult:
        """What the module would do."""
        check_mode, self._task.check_mode = self._task.check_mode, True
        try:
            return self.call(module, arguments, "looking at what is there")
        finally:
            self._task.check_mode = check_mode

    def remote_path(self, name: str) -> str:
        """A path on the host that lasts until this task ends."""
        if self._connection._shell.tmpdir is None:
            self._make_tmp_path()
        shell = self._connection._shell
        return str(shell.join_path(shell.tmpdir, task_file(this_run(self.state), name)))

    def remove_sent_files(self) -> None:
        self._remove_tmp_path(self._connection._shell.tmpdir)

    def receive(self, there: str, here: Path) -> None:
        self._connection.fetch_file(there, str(here))

    def send(self, paths: Sequence[Path], parcels: list[Parcel] | None = None) -> list[str]:
        """Where the host finds these files of the cache. If it will unpack `parcels`, one may be added there."""
        is_another_user = self._is_become_unprivileged()
        if self.is_local and not is_another_user:
            return [str(path) for path in paths]
        remote = {path: self.remote_path(path.name) for path in paths}
        transfers = dict(remote)
        if parcels is not None and not is_another_user and (small := small_ones(remote)):
            here = self._parcel_of(small)
            transfers[here] = self.remote_path(here.name)
            places, sizes = tuple(map(transfers.pop, small)), tuple(path.stat().st_size for path in small)
            parcels.append(Parcel(transfers[here], places, sizes))
        sent, total = 0, sum(path.stat().st_size for path in transfers)
        with self.progress.measuring(lambda: Activity.of_bytes("receiving files", sent, total, host=self.host)):
            for path, there in transfers.items():
                self._transfer_file(str(path), there)
                sent += path.stat().st_size
        self._fixup_perms2([self._connection._shell.tmpdir, *transfers.values()], execute=is_another_user)
        return [remote[path] for path in paths]

    def _parcel_of(self, paths: Sequence[Path]) -> Path:
        """Hosts that need the same files share one."""
        parcel = self.state.path("parcels", key := " ".join(map(str, paths)))
        with self.state.exclusive(key), naming_refusals(parcel):
            if not parcel.exists():
                with replacing(parcel) as draft:
                    pack(paths, draft)
        return parcel

    def deliver(self, files: Sequence[File], parcels: list[Parcel] | None = None) -> list[str]:
        """Where the host finds these files, once it has fetched them or has been sent them."""
        # Such a user cannot write in the task's folder.
        may_pull = not self._is_become_unprivileged()
        pulled = {file: address for file in files if may_pull and (address := self.fetcher.address_for_hosts(file))}
        sent = [file for file in files if file not in pulled]
        places = dict(zip(sent, self.send([self.fetcher.fetch(file) for file in sent], parcels))) if sent else {}
        places.update({file: self.remote_path(file.sha256 or file.name) for file in pulled})
        if pulled:
            requested = [
                {**asdict(file), **address.options, "url": redact(address.url), "path": places[file]}
                for file, address in pulled.items()
            ]
            route = self.settings.route([address.url for address in pulled.values()])
            self.call("fetch", {"files": requested, **route}, "downloading")
        return [places[file] for file in files]
