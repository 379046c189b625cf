# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ..module_utils._errors import GpufleetError
from ..module_utils._given_paths import is_windows_path, unquoted
from ..module_utils._web import local_path
from ..plugin_utils._action import Action, ModuleFailed
from ..plugin_utils._catalog import load_catalog
from ..plugin_utils._hosts import describe_host
from ..plugin_utils._model import OPENMPI, REPOSITORY_ROLES, ROLES
from ..plugin_utils._request import REQUEST_VARIABLES, Request, read_request
from ..plugin_utils._scouting import scout
from ..plugin_utils._spelling import suspects
from ..plugin_utils._values import clean
from ..plugin_utils._verification.options import VARIABLES as VERIFY_VARIABLES
from ..plugin_utils._verification.options import read_options


class ActionModule(Action):
    def act(self) -> dict[str, Any]:
        alone = self.args.get("roles") or []
        roles = alone or list(ROLES)
        variables = {name: value for name, value in self.variables.items() if name in REQUEST_VARIABLES}
        try:
            request = read_request(variables, roles, load_catalog())
            read_options(self.values_of(VERIFY_VARIABLES))  # Refused now, and not after the host has changed.
            files = self._files_on_host(request)
            self.supplier.check_bundle()
            pci_ids = self.settings.compatibility().pci_ids if self.settings.catalog else None
        except GpufleetError as error:
            # Left to the resolver, which reports the faults of all hosts at once and stops them all.
            self.state.put("survey", self.host, {"error": str(error), "suspects": suspects(self.task_vars)})
            return {"changed": False}
        places = {
            "prefix": request.prefix,
            "link_dir": request.link_dir,
            "openmpi_prefix": request.options[OPENMPI]["prefix"],
        }
        wanted = {want.role: request.options[want.role] for want in request.wants if want.role in request.options}
        arguments = {**places, "files": files, "role_options": wanted}
        seen = self.call("survey", arguments, "looking at what is there")["survey"]
        seen["became"] = self._connection.become is not None
        selected = alone or self._tagged_roles()
        survey = {"variables": variables, "roles": roles, "selected": selected, "alone": bool(alone), "seen": seen}
        survey["suspects"] = suspects(self.task_vars)
        survey["skipped"] = [role for role in REPOSITORY_ROLES if role in self.task_vars["ansible_skip_tags"]]
        host = describe_host(self.host, request, seen, selected=selected, alone=bool(alone), pci_ids=pci_ids)
        self.supplier.note_given_files()
        with self.progress.waiting("reading the sources' indexes"):
            scout(host, seen["files"], self.settings, self.state, self.supplier.indexes, self._read_on_host)
        self.state.put("survey", self.host, survey)
        return {"changed": False}

    def _files_on_host(self, request: Request) -> dict[str, str]:
        """Each full path that the controller does not have. An installer on this very machine needs no copy either."""
        files, given = {}, self.settings.given
        for want in () if self.settings.bundle else request.wants:
            variable = f"{want.role}_file"
            place, here = unquoted(clean(self.variables.get(variable))), local_path(given.get(variable, ""))
            if here is None or want.role == OPENMPI:
                continue
            if self.is_local and want.source == "local":
                files[variable] = str(here)
            elif not self.is_local and not os.path.isfile(here) and (place[0] in "/~" or is_windows_path(place)):
                files[variable] = place
        return files

    def _read_on_host(self, what: Mapping[str, Any]) -> dict[str, Any] | None:
        try:
            return self.call_with_route("reading", {"what": dict(what)}, "reading an index")["reading"]
        except ModuleFailed as failure:
            raise GpufleetError(str(failure)) from None

    def _tagged_roles(self) -> list[str]:
        run, skip = set(self.task_vars["ansible_run_tags"]), set(self.task_vars["ansible_skip_tags"])
        components = [role for role in ROLES if run & {role, "all", "tagged"} and not skip & {role, "all", "tagged"}]
        return components + [role for role in REPOSITORY_ROLES if role in run - skip]
