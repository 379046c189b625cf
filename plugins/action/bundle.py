# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

import contextlib
import functools
import json
import posixpath
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils._bundle.files import FILES, Entry, entry_of
from ..module_utils._errors import GpufleetError
from ..module_utils._files import format_size
from ..module_utils._openmpi.proof import NEEDS
from ..module_utils._packages.network import redact
from ..module_utils._web import local_path
from ..plugin_utils._action import Action
from ..plugin_utils._bundle.contents import checksum
from ..plugin_utils._bundle.writer import BundleWriter, read_contents, writing
from ..plugin_utils._model import OPENMPI, File, Remark
from ..plugin_utils._report import format_remarks

_UNBUILT = "Open MPI is there as source, so the site will build it once. To bring a build, run site.yml here first."


class ActionModule(Action):
    def act(self) -> dict[str, Any]:
        folder = local_path(self.given_settings.bundle)
        if folder is None:
            raise GpufleetError("Set gpufleet_bundle to the folder on the controller that the bundle is to be in.")
        if self.args.get("stage") == "show":
            self.show(self._summary(folder))
            return {"changed": False}
        plan, offers = self.state.get("slice", self.host), self.state.get("offers", self.host)
        if "refusal" in plan:
            raise GpufleetError(plan["refusal"])
        if self._task.check_mode:
            return {"changed": any(offer not in read_contents(folder)["releases"] for offer in offers)}
        with writing(folder, self.state) as writer:
            alike = json.dumps([plan["platform"], plan["repository_role"], plan["roles"]])
            notices = self.state.once("exported", alike, lambda: self._export(plan, writer))
            writer.add_releases(offers)
        self.state.put("export", self.host, {"added": writer.added, "notices": notices})
        return {"changed": writer.changed}

    def _export(self, plan: Mapping[str, Any], writer: BundleWriter) -> list[str]:
        """Returns the notices."""
        pieces = plan["roles"].values()
        installers = [entry for piece in pieces for entry in piece.get("installers", ())]
        for entry in [
            *installers,
            *(file for piece in pieces for each in piece.get("installs", ()) for file in each["files"]),
        ]:
            self._add_file(entry, writer)
        needs, notices = self._add_builds(plan, writer) if OPENMPI in plan["roles"] else ([], [])
        index, outbox = (
            self.supplier.index_for_hosts(is_local=self.is_local),
            posixpath.dirname(self.remote_path("outbox")),
        )
        arguments = {
            "plan": plan,
            "folder": outbox,
            "known": writer.known(),
            "packages": [*self.settings.bundle_packages, *needs],
            "installers": {entry["sha256"]: self._content(entry, writer) for entry in installers},
            "index": redact(index),
        }
        result = self.call_with_route("bundle", arguments, "gathering packages", urls=[index])

        def receive(entry: Entry, draft: Path) -> None:
            self._connection.fetch_file(f"{outbox}/{entry['sha256']}", str(draft))

        with self.progress.of(lambda: f"{self.host}: sending packages to the bundle"):
            writer.add_listing(result["listing"], receive)
        return [*notices, *result["notices"]]

    def _add_file(self, entry: Mapping[str, Any], writer: BundleWriter) -> None:
        def receive(draft: Path) -> None:
            if "path" in entry:
                self._connection.fetch_file(entry["path"], str(draft))
            else:
                shutil.copyfile(self.supplier.fetch(File(**entry)), draft)

        writer.add(entry, receive)
        writer.contents["files"][entry["sha256"]] = entry["name"]

    def _add_builds(self, plan: Mapping[str, Any], writer: BundleWriter) -> tuple[list[str], list[str]]:
        """Returns the packages that the builds load, and notices."""
        piece = plan["roles"][OPENMPI]
        for sources in (each["sources"] for each in (piece["build"], piece["ucx"]) if each):
            there = [entry for entry in sources if writer.has(entry["sha256"])]
            name = there[0]["name"] if there else self.supplier.fetch_any(File(**entry) for entry in sources)[0].name
            self._add_file(next(entry for entry in sources if entry["name"] == name), writer)
        needs, builds = [], writer.contents["builds"]
        keys = self.call("bundle", {"plan": plan}, "looking at the compilers")["builds"]
        for key in keys:
            if not (key in builds and writer.has(builds[key]["sha256"])) and (sha256 := self.supplier.cache.build(key)):
                path = self.supplier.cache.path(sha256)
                builds[key] = entry_of(path, f"build {key}")
                writer.add(builds[key], functools.partial(shutil.copyfile, path))
                writer.contents["files"][sha256] = builds[key]["name"]
            if key in builds:
                needs += _needs(writer.folder / FILES / builds[key]["sha256"])
        return needs, [] if keys and keys[0] in builds else [_UNBUILT]

    def _content(self, installer: Mapping[str, Any], writer: BundleWriter) -> dict[str, Any]:
        address = (writer.folder / FILES / installer["sha256"]).as_uri()
        return self.supplier.installer_content(File(installer["name"], "url", address, installer["sha256"]))

    def _summary(self, folder: Path) -> str:
        if self._task.check_mode:
            return f"The bundle {folder} was not changed."
        hosts = map(str, self.task_vars["ansible_play_hosts"])
        exports = {host: export for host in hosts if (export := self.state.get("export", host))}
        added = [size for export in exports.values() for size in export["added"]]
        contents, sizes = read_contents(folder), [path.stat().st_size for path in (folder / FILES).glob("[!.]*")]
        lines = [
            f"Bundle {folder}",
            f"  for {', '.join(sorted(contents['listings']))}",
            f"  {len(sizes)} files, {format_size(sum(sizes))}; {len(added)} are new, {format_size(sum(added))}",
            f"  gpufleet_bundle_checksum: {checksum(contents)}",
            format_remarks(Remark((host,), text) for host, export in exports.items() for text in export["notices"]),
        ]
        return "\n".join(filter(None, lines))


def _needs(build: Path) -> list[str]:
    with tarfile.open(build) as tar, contextlib.suppress(KeyError):
        stream = tar.extractfile(f"build/{NEEDS}")
        return sorted(set(filter(None, json.load(stream)["packages"].values()))) if stream else []
    return []
