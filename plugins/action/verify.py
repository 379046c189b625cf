# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..plugin_utils._action import Action
from ..plugin_utils._verification import rings
from ..plugin_utils._verification.options import VARIABLES, address_of, read_options, within_plan
from ..plugin_utils._verification.summary import failure_message, format_verification

_PROGRAMS = Path(__file__).parents[2] / "roles/gpu_verify/files"


class ActionModule(Action):
    """The stages of the role gpu_verify. They hand each host's results on through the run's state."""

    def act(self) -> dict[str, Any]:
        stages = {
            "check": self._check,
            "trust": self._trust,
            "ring": self._ring,
            "record": self._record,
            "publish": self._publish,
            "show": self._show,
        }
        spec = {
            "stage": {"type": "str", "required": True, "choices": list(stages)},
            "scope": {"type": "str", "default": "all", "choices": ["all", "plan", "host"]},
        }
        self._scope = self.validate_argument_spec(spec)[1]["scope"]
        return {"changed": False, **stages[self.args["stage"]]()}

    def _check(self) -> dict[str, Any]:
        given = self.values_of(VARIABLES)
        request = read_options(given)
        plan = None if self._scope == "all" else self.state.get("plan", self.host)
        request = within_plan(request, plan) if plan else request
        # Only under the linear strategy do hosts wait for each other between the stages.
        strategy = self._task.get_play().strategy.rpartition(".")[2]
        together = len(self._batch) > 1 and strategy in ("linear", "debug")
        if not together or self._scope == "host" or request["launcher"] == "none":
            request["checks"] = [check for check in request["checks"] if check != "cluster"]
        if not request["checks"]:
            return dict.fromkeys(("trust", "ring", "record", "publish"), False)
        request["token"] = hashlib.sha256(bytes(self.state.folder)).hexdigest()[:12]
        sources = {path.name: path.read_text() for path in _PROGRAMS.glob("*.*")}
        found = self._on_host("check", request, "running the checks", sources=sources)
        node, keys = found["node"], {}
        if node:
            node["address"] = address_of(request, str(given.get("ansible_host") or self.host), node["name"])
            node["slurm_name"] = request["address"] or node["name"].partition(".")[0]
            node["work_dir"] = request["work_dir"]
            if request["ssh_keys"]:
                keys = self._on_host("key", request, "making an SSH key")
                node["keys"] = keys["keys"]
            self.state.put("verify node", self.host, node)
        self.state.put("verify", self.host, {"request": request, "checks": found["checks"]})
        stages = {"trust": bool(keys), "ring": bool(node), "record": True, "publish": bool(request["publish"])}
        return {**stages, "is_root": found["is_root"], **_change(keys)}

    def _trust(self) -> dict[str, Any]:
        peers = {node["address"]: node["keys"] for node in self._nodes().values() if "keys" in node}
        return _change(self._on_host("trust", self._mine["request"], "adding SSH keys", peers=peers))

    def _ring(self) -> dict[str, Any]:
        nodes, request, written = self._nodes(), self._mine["request"], {}
        first = next((host for host, node in nodes.items() if "kind" in node), None)
        # A run that sees only some hosts must not drop the others from the file.
        whole = not self.task_vars.get("ansible_limit") and len(nodes) == len(self.task_vars["ansible_play_hosts_all"])
        if self.host == first and whole and request["hostfile"]:
            written = self._on_host("hostfile", request, "writing the host file", text=rings.hostfile_text(nodes))
        for hosts in rings.form_rings(nodes):
            if hosts[0] == self.host:
                job = self._on_host("ring", request, "running the ring", nodes=[nodes[host] for host in hosts])["job"]
                self.state.put("verify table", self.host, job["ranks"])
                for host in hosts:
                    self.state.put("verify ring", host, rings.outcome_for(nodes[host], job))
        return _change(written)

    def _record(self) -> dict[str, Any]:
        mine = self._mine
        if node := self.state.get("verify node", self.host):
            status, reason = self.state.get("verify ring", self.host) or rings.outcome_for(node, None)
            mine["checks"].append({"name": "cluster", "status": status, "reason": reason})
            self.state.drop("verify node", self.host)
            self.state.drop("verify ring", self.host)
        mine["record"] = self._on_host("record", mine["request"], "keeping the result", checks=mine["checks"])["text"]
        self.state.put("verify", self.host, mine)
        return {"checks": mine["checks"], "failures": failure_message(mine["checks"])}

    def _publish(self) -> dict[str, Any]:
        self._on_host("publish", {}, "keeping the result", text=self._mine["record"])
        return {}

    def _show(self) -> dict[str, Any]:
        results, tables = {}, []
        for host in self._batch:
            if "record" in (found := self.state.get("verify", host) or {}):
                results[host] = found["checks"]
                tables.append(self.state.get("verify table", host))
                self.state.drop("verify", host)
                self.state.drop("verify table", host)
        alive = set(self.task_vars["ansible_play_hosts"])
        lost = [str(host) for host in self.task_vars["ansible_play_hosts_all"] if host not in alive]
        if results:
            self.show(format_verification(results, tables, lost if self._scope == "all" else ()))
        return {}

    @property
    def _batch(self) -> list[str]:
        return [str(host) for host in self.task_vars["ansible_play_batch"]]

    @property
    def _mine(self) -> dict[str, Any]:
        return self.state.get("verify", self.host)

    def _nodes(self) -> dict[str, Any]:
        def gather() -> dict[str, Any]:
            return {host: node for host in self._batch if (node := self.state.get("verify node", host))}

        return self.state.once("verify nodes", f"{self._task._uuid} {self._batch}", gather)

    def _on_host(self, stage: str, request: Mapping[str, Any], doing: str, **more: Any) -> dict[str, Any]:
        return self.call("verify", {"stage": stage, "work": {**request, **more}}, doing)


def _change(result: Mapping[str, Any]) -> dict[str, Any]:
    return {key: result[key] for key in ("changed", "diff") if key in result}
