# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which checks a host owes for its plan, by the record of its last verification."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from ....module_utils._base.mappings import JsonObject
from ....module_utils._model.codec import encode
from ....module_utils._model.plan import ComponentPlan, HostPlan, qualified, unqualified
from ....module_utils._model.preflight import PreflightResult
from ....module_utils._selftest.results import (
    CLUSTER,
    FAILED,
    NO_GPU_FOR_NOW,
    PASSED,
    SKIPPED,
    CheckRecord,
    check_names,
    overall,
    spec_of_check,
)
from ..._planning.checked_plan import Verification


def role_of_check(check: str) -> str:
    spec = spec_of_check(check)
    return spec.name if spec else check


def pending_verifications(
    plan: HostPlan, found: PreflightResult, *, wanted: Sequence[str], left_to: Collection[str]
) -> Verification:
    """Return what the default stack owes, with what the named ones do. Those are not checked across hosts."""
    default = pending_verification(plan, found.pending, found.last_verification, wanted=wanted, left_to=left_to)
    named = {
        stack.name: pending_verification(
            replace(stack, policy=plan.policy),
            [role for name, role in map(unqualified, found.pending) if name == stack.name],
            found.stack_verifications[stack.name],
            wanted=[check for check in wanted if check != CLUSTER],
            left_to=left_to,
        )
        for stack in plan.stacks
    }
    doubts = (f"{own.doubt} (the stack {name})" for name, own in named.items() if own.doubt)
    return replace(
        default,
        failing=(*default.failing, *(qualified(name, check) for name, own in named.items() for check in own.failing)),
        due=default.due or any(own.due for own in named.values()),
        doubt=default.doubt or next(doubts, ""),
        stacks=named,
    )


def pending_verification(
    plan: HostPlan,
    pending: Collection[str],
    record: JsonObject | None,
    *,
    wanted: Sequence[str],
    left_to: Collection[str] = (),
) -> Verification:
    """`wanted` are the checks that the variables allow, and none if verification is off.

    A check of a role in `left_to` is that role's to run again, since it may repair what failed.
    """
    planned = plan.by_name
    of = {name: _digest(planned[role]) for name in check_names() if (role := role_of_check(name)) in planned}
    if not of:
        return Verification()
    last = {check["name"]: check for check in record["checks"]} if record else {}
    unfinished = record.get("unfinished", ()) if record else ()
    # Of the roles that take no part, only what we have installed counts: someone else's MPI must not fail the run.
    ours = {name for name, check in last.items() if "of" in check and role_of_check(name) in plan.requested}
    known = [name for name in check_names() if name in ("driver", *of, *ours)]
    failing = [name for name in known if name in unfinished or last.get(name, {}).get("status") == FAILED]
    others = {name for name in failing if name not in of and role_of_check(name) in left_to}
    across_hosts = not (plan.alone or plan.policy.upgrading)
    allowed = {"driver", *wanted} - ({"cluster"} if not across_hosts else set()) if wanted else set()
    again = [] if "driver" in others else [name for name in failing if name in allowed and name not in others]

    own = [name for name in of if name != "cluster" and (name in allowed or not wanted)]
    stale = [name for name in own if last.get(name, {}).get("of") != of[name]]
    stale += ["driver"] if "driver" in wanted and "driver" not in last else []
    postponed = [name for name in ("driver", *own) if last.get(name, {}).get("lacked") == NO_GPU_FOR_NOW]
    checks = [name for name in check_names() if name in allowed and name in (*of, *again, *({"driver"} & set(wanted)))]
    # A role that is used alone may come before the driver's, and upgrade.yml would drain the host for it.
    due = bool(again or (across_hosts and checks and (stale or postponed)))
    if failing:
        doubt = f"its last verification failed or was interrupted ({', '.join(failing)})"
    elif stale or planned.keys() & set(pending):
        doubt = "it has not been verified" if wanted else "verification is off"
    else:
        doubt = doubt_after([last[name] for name in ("driver", *own) if name in last])
    return Verification(tuple(checks), of, tuple(again), due, doubt)


def doubt_after(checks: Sequence[CheckRecord]) -> str:
    """Say why these outcomes prove less than the whole stack, if they do."""
    if overall(checks) != PASSED:
        return "no check ran on a GPU"
    skipped = dict.fromkeys(each["name"] for each in checks if each["status"] == SKIPPED and each["name"] != "cluster")
    return f"some checks were skipped ({', '.join(skipped)})" if skipped else ""


def _digest(component: ComponentPlan) -> str:
    return hashlib.sha256(
        json.dumps([encode(component.rows), component.settings], sort_keys=True).encode()
    ).hexdigest()[:12]
