# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

from dataclasses import astuple
from typing import Any

from ..module_utils._files import format_size
from ..plugin_utils._action import Action
from ..plugin_utils._bundle.source import offers
from ..plugin_utils._lock import Lock, merge_into
from ..plugin_utils._planning import plan_fleet


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> dict[str, Any]:
        # Under the free strategy every host comes here, and plans for those that nobody has planned for yet.
        with self.state.exclusive("resolve"):
            names = map(str, self.task_vars["ansible_play_hosts"])
            surveys = {name: survey for name in names if (survey := self.state.get("survey", name))}
            mirrors = (mirror for each in surveys.values() for mirror in each.get("seen", {}).get("debian_mirrors", []))
            self.state.put("debian", "hosts' mirrors", list(dict.fromkeys(mirrors)))
            with self.progress.waiting("reading the sources' indexes"):
                fleet = plan_fleet(surveys, self.settings, self.supplier)
            if fleet.lock_changes and not self._task.check_mode:
                merge_into(self.settings.lock, seen=fleet.lock_seen, changes=fleet.lock_changes)
            for name, plan in fleet.plans.items():
                self.state.put("slice", name, plan)
                if self.is_exporting and "refusal" not in plan:
                    releases = {
                        place: fleet.resolution.releases[place] for place in fleet.resolution.places.get(name, ())
                    }
                    self.state.put("offers", name, offers(releases, plan["platform"]))
                self.state.drop("survey", name)
                self.state.drop("plan", name)
            self.state.put("notices", "plan", [astuple(remark) for remark in fleet.notices])

        if self.settings.cache_days and not self._task.check_mode:
            self._prune({**fleet.lock_seen, **fleet.lock_changes})
        unseen = self.task_vars.get("ansible_limit") or len(surveys) < len(self.task_vars["ansible_play_hosts_all"])
        if unseen and any(place not in fleet.lock_seen for place in fleet.lock_changes):
            self._display.warning(
                "Versions were chosen while some hosts were left out or unreachable. "
                "If they turn out not to suit those, run on all hosts with -e gpufleet_update=true."
            )
        return {"changed": False, "lock": str(self.settings.lock)}

    def _prune(self, lock: Lock) -> None:
        locked = {file.sha256 for release in lock.values() for files in release.files.values() for file in files}
        if freed := self.supplier.cache.prune(days=self.settings.cache_days, keep=locked):
            self.show(f"Removed {format_size(freed)} from the cache.")
