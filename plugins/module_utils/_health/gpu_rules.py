# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The faults that a GPU's own values show."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from .advice import ACCEPT, COOLING, FOR_THE_VENDOR, POWER, SEATING
from .faults import GPU, INSPECT, NOTHING, REBOOT, REPLACE, RESET, HardwarePart, HealthFault, fault_of
from .history import WINDOW, History
from .peers import majority
from .readings import Readings
from .smi import LOST, NEEDS_RESET, UNKNOWN_ERROR, GpuReading, NvLinks
from .xids import recovery_action

# DCGM's limits, and for corrected errors Azure's.
_MOST_ROWS, _MOST_PAGES = 511, 62
_MOST_CORRECTED = {"dram_corrected": 20_000_000, "single_bit": 20_000_000, "sram_corrected": 10_000}
_TRANSFERS = {1: 2.5, 2: 5, 3: 8, 4: 16, 5: 32, 6: 64}  # GT/s of each generation of PCIe.
_COUNTERS = ("replays", "thermal_us", "power_brake_us")
_ON_A_BOARD = re.compile(r"SXM|HBM3|\b(?:H200(?! NVL)|B[23]00|GB[23]00)\b")  # Such GPUs are joined by NVLink.
_ALL_LINKS = {r"\bA100\b": 12, r"\b(?:H[12]00|G?B[23]00)\b": 18}
_IN_A_MESH = re.compile(r"\b[PV]100\b")  # A virtual machine with half of such a board has more links on some GPUs.
_SLOWDOWN_MARGIN = -2  # Degrees, for a driver that does not give it.


def gpu_faults(found: Readings, history: History) -> Iterator[HealthFault]:
    yield from _missing(found, history)
    for gpu in found.gpus:
        yield from recovery_faults(gpu)
        yield from _slowdowns(gpu, found, history)
        yield from _pcie(gpu, found, history)
        yield from _fabric(gpu)
    for links in found.nvlinks:
        yield from _nvlinks(links, found, history)


def gpu_counters(found: Readings) -> dict[str, int]:
    values = {_key(gpu, name): gpu.number(name) for gpu in found.gpus for name in _COUNTERS}
    of_links = {f"{links.uuid} nvlink {name}": count for links in found.nvlinks for name, count in links.errors.items()}
    return {**{key: value for key, value in values.items() if value is not None}, **of_links}


def recovery_faults(gpu: GpuReading) -> Iterator[HealthFault]:
    """Those by which the driver itself says that the GPU needs a repair."""
    part = gpu.part
    if LOST in gpu.complaints:
        yield fault_of(part, "gpu-lost", "error", REBOOT, "nvidia-smi says that it is lost.")
    if (action := recovery_action(gpu.text("recovery"))) != NOTHING:
        yield asked_for(part, action, gpu.text("recovery"))
    elif NEEDS_RESET in gpu.complaints or "Yes" in (gpu.text("reset_required"), gpu.text("drain_and_reset")):
        yield asked_for(part, RESET, "Reset")
    if UNKNOWN_ERROR in gpu.complaints:
        evidence = f"nvidia-smi cannot read {gpu.complaints[UNKNOWN_ERROR]}."
        advice = f"If that stays after a reboot, the GPU may be broken. {FOR_THE_VENDOR}"
        yield fault_of(part, "gpu-query-error", "warning", INSPECT, evidence, advice)
    yield from _memory(gpu)


def asked_for(part: HardwarePart | None, action: str, words: str) -> HealthFault:
    """The driver's own recovery action, which both the log and nvidia-smi tell."""
    if action == INSPECT:
        advice = "Let the jobs that use peer GPUs end. Then confirm with: nvidia-smi -q | grep 'Recovery Action'"
        return fault_of(part, "gpu-needs-recovery", "warning", action, f"The driver asks for: {words}.", advice)
    return fault_of(part, "gpu-needs-recovery", "error", action, f"The driver asks for a {action}.")


def _key(gpu: GpuReading, name: str) -> str:
    return f"{gpu.text('uuid') or gpu.address} {name}"


def _missing(found: Readings, history: History) -> Iterator[HealthFault]:
    listed = {gpu.address for gpu in found.gpus}
    for address in sorted({*found.on_bus, *history.gpus} - listed) if found.listed_all else ():
        part = HardwarePart(GPU, address)
        if address in found.on_bus:
            yield fault_of(part, "gpu-lost", "error", REBOOT, "It is on the PCI bus, but nvidia-smi does not list it.")
        else:
            evidence = "It was here at an earlier check, and is gone."
            yield fault_of(part, "gpu-lost", "error", REBOOT, evidence, ACCEPT)


def _memory(gpu: GpuReading) -> Iterator[HealthFault]:
    """Errors over its whole life, and rows that have been remapped, stay after a repair and are no fault."""
    pages, rows = gpu.total("pages_single", "pages_double"), gpu.total("rows_uncorrected")
    worn = {
        "A row of its memory could not be remapped.": gpu.text("remap_failed") == "Yes",
        "Its SRAM has had more errors than NVIDIA allows.": gpu.text("sram_worn") == "Yes",
        "Its memory cannot be repaired.": gpu.text("unrepairable") == "Yes",
        f"It has remapped {rows} rows after uncorrectable errors.": rows > _MOST_ROWS,
        f"It has retired {pages} pages of memory.": pages > _MOST_PAGES,
    }
    for evidence in filter(worn.get, worn):
        yield fault_of(gpu.part, "memory-worn-out", "error", REPLACE, evidence)
    if count := gpu.uncorrected_errors:
        evidence = f"It has had {count} uncorrectable ECC error{'' if count == 1 else 's'} since its last reset."
        yield fault_of(gpu.part, "ecc-uncorrectable", "error", RESET, evidence)
    if "Yes" in map(gpu.text, ("remap_pending", "pages_pending", "channel_repair", "tpc_repair")):
        yield fault_of(gpu.part, "memory-repair-pending", "error", RESET, "A repair of its memory waits for a reset.")
    if any(gpu.total(name) > most for name, most in _MOST_CORRECTED.items()):
        evidence = f"It has corrected {gpu.corrected_errors:,} ECC errors since its last reset."
        yield fault_of(gpu.part, "ecc-many-corrected", "warning", RESET, evidence)
    if gpu.text("ecc") and gpu.text("pending_ecc") not in ("", gpu.text("ecc")):
        evidence = f"ECC is {gpu.text('ecc').lower()}, and is set to be {gpu.text('pending_ecc').lower()}."
        yield fault_of(gpu.part, "ecc-mode-pending", "warning", REBOOT, evidence)


def _slowdowns(gpu: GpuReading, found: Readings, history: History) -> Iterator[HealthFault]:
    part, active = gpu.part, gpu.slowdowns
    if "hw_power_brake_slowdown" in active:
        yield fault_of(part, "gpu-power", "error", INSPECT, "The power brake is slowing it down.", POWER)
    if "hw_thermal_slowdown" in active:
        yield fault_of(part, "gpu-hot", "error", INSPECT, "The hardware is slowing it down for heat.", COOLING)
    if [name for name in active if name.startswith("hw_")] == ["hw_slowdown"]:  # A change of clocks can set it too.
        evidence = "The hardware is slowing it down, for heat or for lack of power."
        yield fault_of(part, "gpu-slowdown", "warning", INSPECT, evidence, f"Check the power supplies. {COOLING}")
    if "sw_thermal_slowdown" in active:
        yield fault_of(part, "gpu-hot", "warning", INSPECT, "The driver is slowing it down for heat.", COOLING)
    for what, value, limit in (
        ("It", "temperature", "slowdown_temperature"),
        ("Its memory", "memory_temperature", "max_memory_temperature"),
    ):
        if 0 < gpu.total(limit) <= gpu.total(value):
            evidence = f"{what} is at {gpu.number(value)} C, and the limit is {gpu.number(limit)} C."
            yield fault_of(part, "gpu-hot", "error", INSPECT, evidence, COOLING)
    # From Hopper on, the limit is given as a margin. At zero the driver lowers the clocks, and lower the hardware.
    if (margin := gpu.number("temperature_margin")) is not None and margin <= 0:
        evidence = "It has reached its highest operating temperature."
        is_too_hot = margin <= (gpu.number("slowdown_margin") or _SLOWDOWN_MARGIN)
        yield fault_of(part, "gpu-hot", "error" if is_too_hot else "warning", INSPECT, evidence, COOLING)
    for counter, name, cause, advice in (
        ("thermal_us", "gpu-hot", "Heat", COOLING),
        ("power_brake_us", "gpu-power", "The power brake", POWER),
    ):
        grown = history.growth(_key(gpu, counter), gpu.number(counter), found.now)
        if grown.amount:
            evidence = f"{cause} slowed it down for {math.ceil(grown.amount / 1e6)} s in the last hour."
            yield fault_of(part, name, "error" if grown.exceeds(60e6, WINDOW) else "warning", INSPECT, evidence, advice)


def _pcie(gpu: GpuReading, found: Readings, history: History) -> Iterator[HealthFault]:
    """A link below its own maximum is no fault: idle ones drop to Gen 1, and clouds run cards at x8."""
    width, generation = gpu.total("width"), gpu.total("generation")
    like = [each for each in found.gpus if each.text("name") == gpu.text("name")]
    usual = majority(each.total("width") for each in like) or 0
    known = history.gpus.get(gpu.address)
    if 0 < width < usual:
        evidence = f"Its PCIe link is x{width}, and that of like GPUs x{usual}."
        yield fault_of(gpu.part, "pcie-narrow", "warning", INSPECT, evidence, SEATING)
    elif known and 0 < width < known.width:
        evidence = f"Its PCIe link is x{width}, and was x{known.width}."
        yield fault_of(gpu.part, "pcie-narrow", "warning", INSPECT, evidence, f"{ACCEPT} {SEATING}")
    # A virtual machine cannot see its slot's maximum, so a link of Gen 3 or more is slow only beside faster ones.
    attainable = min(gpu.total("max_generation"), max(3, *(each.total("generation") for each in like)))
    if gpu.total("utilization") >= 50 and gpu.text("performance_state") in ("P0", "P2") and 0 < generation < attainable:
        evidence = f"Under load its PCIe link is Gen {generation} of {gpu.text('max_generation')}."
        yield fault_of(gpu.part, "pcie-slow", "warning", INSPECT, evidence, SEATING)
    replays = history.growth(_key(gpu, "replays"), gpu.number("replays"), found.now)
    if replays.exceeds(math.ceil(0.06 * _TRANSFERS.get(gpu.total("max_generation"), 64) * (width or 16)), 60):
        evidence = f"Its PCIe link has sent {replays.amount} packets again in the last hour."
        yield fault_of(gpu.part, "pcie-replays", "warning", INSPECT, evidence, SEATING)


def _fabric(gpu: GpuReading) -> Iterator[HealthFault]:
    state, status = gpu.text("fabric_state"), gpu.text("fabric_status")
    advice = "Look at /var/log/fabricmanager.log, and at its service: systemctl status nvidia-fabricmanager"
    if state not in ("", "Completed"):
        severity = "warning" if state == "In Progress" else "error"
        evidence = f"It has not joined the NVLink fabric, whose state is: {state}."
        yield fault_of(gpu.part, "fabric-not-ready", severity, INSPECT, evidence, advice)
    elif state and status not in ("", "Success"):
        evidence = f"It could not join the NVLink fabric: {status}."
        yield fault_of(gpu.part, "fabric-not-ready", "error", INSPECT, evidence, advice)
    if gpu.text("fabric_summary") == "Unhealthy" or gpu.text("fabric_route_unhealthy") == "True":
        yield fault_of(gpu.part, "fabric-unhealthy", "error", INSPECT, "Its NVLink fabric is unhealthy.", advice)
    elif gpu.text("fabric_bandwidth") not in ("", "Full"):
        evidence = f"The bandwidth of its NVLink fabric is: {gpu.text('fabric_bandwidth')}."
        yield fault_of(gpu.part, "fabric-unhealthy", "error", INSPECT, evidence, advice)


def _nvlinks(links: NvLinks, found: Readings, history: History) -> Iterator[HealthFault]:
    gpu = next((each for each in found.gpus if each.text("uuid") == links.uuid), GpuReading(""))
    part = gpu.part if gpu.address else HardwarePart(GPU, "", address=links.uuid)
    if (links.inactive or links.all_inactive) and _lacks_links(links, gpu, found, history):
        numbers = ", ".join(map(str, links.inactive))
        evidence = f"These of its NVLinks are down: {numbers}." if links.active else "All its NVLinks are down."
        has_bridges = gpu.address in history.gpus and not _ON_A_BOARD.search(links.name)
        yield fault_of(part, "nvlink-down", "error", RESET, evidence, ACCEPT if has_bridges else "")
    for name, limit in (("replay", 0), ("recovery", 0), ("crc", 100)):
        grown = history.growth(f"{links.uuid} nvlink {name}", links.errors.get(name), found.now)
        if grown.exceeds(limit, 1):
            evidence = f"Its NVLinks have had {grown.amount} {name} errors in the last hour."
            yield fault_of(part, "nvlink-errors", "error", RESET, evidence)


def _lacks_links(links: NvLinks, gpu: GpuReading, found: Readings, history: History) -> bool:
    """Cards without a bridge have inactive links, and so has a single GPU of a board in a virtual machine."""
    under_mig = [each for each in found.gpus if each.text("mig") == "Enabled"]
    of_guests = set(found.set_aside) - {each.address for each in found.gpus}
    # MIG turns a GPU's links off. Without a switch, their other ends are on its neighbours, as are those of a guest.
    if gpu in under_mig or (not found.has_switch and (under_mig or of_guests)):
        return False
    if (known := history.gpus.get(gpu.address)) and links.active < known.nvlinks:
        return True
    if not _ON_A_BOARD.search(links.name):
        return False
    like = [each for each in found.nvlinks if each.name == links.name]
    is_half_a_mesh = _IN_A_MESH.search(links.name) and len(like) < 8 and not found.has_switch
    if any(each.active > links.active for each in like) and not is_half_a_mesh:
        return True
    if not links.active:
        return found.has_switch or (not found.live and links.index > 0)
    full = next((count for model, count in _ALL_LINKS.items() if re.search(model, links.name)), 0)
    return links.active < full and (found.has_switch or not found.live)
