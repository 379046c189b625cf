"""Faults that come and go on one made-up host, from check to check."""

import json
import re
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._base.errors import GpufleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._base.process import Result
from ansible_collections.gpufleet.cuda.plugins.module_utils._base.tree import Tree
from ansible_collections.gpufleet.cuda.plugins.module_utils._health import kernel_log, live
from ansible_collections.gpufleet.cuda.plugins.module_utils._health.check import accepting, check_saved, judge_health
from ansible_collections.gpufleet.cuda.plugins.module_utils._health.history import History, history_text, read_history
from support.host_trees import HostTree
from support.sick_gpus import (
    BOOT_LINE,
    GENERATION,
    REASON,
    WIDTH,
    add_port,
    address,
    nvlink_status,
    recovery,
    smi_xml,
    uuid,
    xid,
)

HEAT = "clocks_event_reasons_counters/clocks_event_reasons_counters_hw_therm_slowdown"
WELL = ("healthy",)
ENDS_IN_A_COMMAND = re.compile(r".*: (sudo|nvidia-smi|ibstat|ip|grep|lspci|systemctl|ansible-playbook)( .*[^.])?")
DOWN = {"state": "1: DOWN", "physical": "2: Polling"}


class Node:
    """A tree stands in for the host's files, and texts for what its programs print."""

    def __init__(self, folder, monkeypatch):
        self.tree, self.history_file, self.keeps = HostTree(folder / "root"), folder / "history.json", True
        self.now, self.log, self.journal, self.calls = 1000.0, BOOT_LINE, None, []
        self.answers = {"-q -x": Result(0, smi_xml({}, {}, {}))}
        self.tree.write("/usr/bin/nvidia-smi", mode=0o755)
        self.tree.write("/sys/module/nvidia/version")
        self.boot("first")
        for number in range(3):
            self.tree.pci(address(number), "0x2330", driver="nvidia")
        monkeypatch.setattr(live, "Tree", lambda: Tree(str(self.tree.root)))
        monkeypatch.setattr(live, "run", self._run)
        monkeypatch.setattr(kernel_log, "run", self._run)
        monkeypatch.setattr(live.time, "sleep", lambda seconds: None)

    def _run(self, argv, **options):
        if argv[0] in ("dmesg", "journalctl"):
            text = self.log if argv[0] == "dmesg" else self.journal
            return Result(1, "dmesg: Operation not permitted\n") if text is None else Result(0, text)
        self.calls.append(" ".join(argv[1:]))
        return self.answers.get(self.calls[-1], Result(0, ""))

    def boot(self, name):
        self.log = BOOT_LINE
        self.tree.write("/proc/sys/kernel/random/boot_id", name)

    def gpus(self, *gpus):
        self.answers["-q -x"] = Result(0, smi_xml(*gpus))

    def unplug(self, number):
        self.tree.at(f"/sys/bus/pci/devices/{address(number)}").unlink()

    def read(self):
        return replace(live.read_host(read_history(self.history_file)), now=self.now)

    def check(self, after=60, ignore=()):
        self.now += after
        self.health = judge_health(self.read(), read_history(self.history_file), ignore)
        assert [each.fix for each in self.health.faults if not ENDS_IN_A_COMMAND.fullmatch(each.fix)] == []
        if self.keeps:
            self.history_file.write_text(history_text(self.health.history))
        return (self.health.status, *(f"{each.id} {each.action}" for each in self.health.faults))

    def accept(self):
        self.history_file.write_text(history_text(accepting(self.read(), read_history(self.history_file))))

    @property
    def message(self):
        return self.health.faults[0].message


@pytest.fixture
def node(tmp_path, monkeypatch):
    return Node(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"ecc_errors/volatile/dram_uncorrectable": "2"}, ("failed", "ecc-uncorrectable reset")),
        ({"ecc_errors/volatile/double_bit/total": "1"}, ("failed", "ecc-uncorrectable reset")),
        ({"ecc_errors/aggregate/dram_uncorrectable": "8", "remapped_rows/remapped_row_unc": "3"}, WELL),
        ({"ecc_errors/aggregate/sram_threshold_exceeded": "Yes"}, ("failed", "memory-worn-out replace")),
        ({"remapped_rows/remapped_row_unc": "512"}, ("failed", "memory-worn-out replace")),
        ({"ecc_errors/tpc_repair_pending": "Yes"}, ("failed", "memory-repair-pending reset")),
        ({"ecc_errors/volatile/sram_correctable": "10001"}, ("warning", "ecc-many-corrected reset")),
        ({"ecc_errors/volatile/single_bit/total": "20000001"}, ("warning", "ecc-many-corrected reset")),
        ({"ecc_mode/pending_ecc": "Disabled"}, ("warning", "ecc-mode-pending reboot")),
        ({"gpu_recovery_action": "Reboot"}, ("failed", "gpu-needs-recovery reboot")),
        ({"gpu_recovery_action": "Drain P2P"}, ("warning", "gpu-needs-recovery inspect")),
        ({"temperature/gpu_temp": "[GPU requires reset]"}, ("failed", "gpu-needs-recovery reset")),
        ({"processes/process_info/process_name": "GPU is lost"}, WELL),
        ({f"{REASON}hw_slowdown": "Active"}, ("warning", "gpu-slowdown inspect")),
        (
            {f"{REASON}hw_slowdown": "Active", f"{REASON}hw_thermal_slowdown": "Active"}
            | {"temperature/gpu_temp_tlimit": "-3 C"},
            ("failed", "gpu-hot inspect"),
        ),
        (
            {"clocks_throttle_reasons/clocks_throttle_reason_sw_thermal_slowdown": "Active"},
            ("warning", "gpu-hot inspect"),
        ),
        (
            {"temperature/gpu_temp": "89 C", "temperature/gpu_temp_slow_threshold": "89 C"},
            ("failed", "gpu-hot inspect"),
        ),
        ({"temperature/gpu_temp_tlimit": "-1 C"}, ("warning", "gpu-hot inspect")),
        ({"temperature/gpu_temp_tlimit": "-2 C"}, ("failed", "gpu-hot inspect")),
        (
            {"temperature/gpu_temp_tlimit": "-2 C", "temperature/gpu_temp_slow_tlimit_threshold": "-3 C"},
            ("warning", "gpu-hot inspect"),
        ),
        ({WIDTH: "8x"}, ("warning", "pcie-narrow inspect")),
        ({GENERATION: "1"}, WELL),
        ({GENERATION: "3", "utilization/gpu_util": "99 %"}, ("warning", "pcie-slow inspect")),
        ({"fabric/state": "In Progress"}, ("warning", "fabric-not-ready inspect")),
        ({"fabric/status": "Insufficient Resources"}, ("failed", "fabric-not-ready inspect")),
        ({"fabric/health/summary": "Unhealthy"}, ("failed", "fabric-unhealthy inspect")),
    ],
)
def test_a_value_of_one_gpu_is_one_finding_that_names_it_and_clears(node, changes, expected):
    node.gpus({}, changes, {})
    assert node.check() == expected
    assert expected == WELL or node.message.startswith("GPU 0000:1b:00.0 (serial 1650001): ")
    node.gpus({}, {}, {})
    assert node.check() == WELL


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        (13, "Graphics Exception", ("healthy", "xid restart-job")),
        (92, "High single-bit ECC error rate", ("healthy", "xid nothing")),
        (109, "pid='<unknown>', name=<unknown>, errorString CTX SWITCH TIMEOUT", ("failed", "xid reset")),
        (54, "Auxiliary power is not connected", ("failed", "xid inspect")),
        (175, "New in this driver", ("warning", "xid inspect")),
        (74, "NVLink: fatal error detected on link 1(0x800001, 0x0, 0x0)", ("healthy", "xid nothing")),
        (74, "NVLink: fatal error detected on link 1(0x0, 0x0, 0x10000)", ("failed", "xid reset")),
        (145, "RLW_RXPIPE Nonfatal XC0 i0 Link -1 (0x04080006)", ("healthy", "xid nothing")),
        (45, "pid=1, name=a, Ch 00000008 caused by previous Xid 149", ("healthy", "xid nothing")),
    ],
)
def test_an_xid_gets_nvidias_action_and_only_an_error_outlasts_a_day(node, code, text, expected):
    node.log += xid(990, 1, code, text)
    assert node.check() == expected
    assert node.check(after=86400) == (expected if expected[0] == "failed" else WELL)
    node.boot("second")
    assert node.check() == WELL


@pytest.mark.parametrize(
    "answer",
    [
        Result(0, smi_xml({}, None, {})),
        Result(0, smi_xml(*({"gpu_recovery_action": each} for each in ("Reboot", "GPU is lost", "Reboot")))),
        Result(255, "Unable to determine the device handle for GPU0000:1B:00.0: Unknown Error\n"),
        Result(255, "Unable to determine the device handle for GPU1: 0000:1B:00.0: Unknown Error\n"),
        Result(15, "Failed to initialize NVML: GPU is lost\n"),
        Result(None, ""),
    ],
)
def test_a_gpu_that_falls_off_the_bus_is_one_finding(node, answer):
    assert node.check() == WELL
    node.log += xid(1070, 1, 79) + recovery(1071, 0, "Node Reboot Required") + xid(1072, 2, 74)
    node.log += "[1080.5] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 63 LTSSM Fault Up\n"
    node.answers.update({"-q -x": answer, "nvlink -s": Result(0, nvlink_status(18, 0, 12))})
    node.unplug(1)
    assert node.check() == ("failed", "gpu-lost reboot")
    assert node.message.startswith("GPU 0000:1b:00.0 (serial 1650001): Xid 79: it has fallen off the bus.")


def test_a_card_that_the_driver_does_not_take_is_lost_only_if_it_takes_its_like(node):
    node.tree.pci(address(7), "0x128b")
    assert node.check() == WELL
    node.tree.pci(address(7), "0x2330")
    assert node.check() == ("failed", "gpu-lost reboot")


def test_two_faults_are_two_findings(node):
    node.log += xid(900, 0, 119) + xid(950, 2, 119)
    node.gpus({}, {f"{REASON}hw_thermal_slowdown": "Active"}, {})
    assert sorted(node.check()) == ["failed", "gpu-hot inspect", "xid reset", "xid reset"]


def test_a_gpu_that_the_driver_could_not_start_is_named_by_a_message_of_three_lines(node):
    node.log += "[  9.1] NVRM: The NVIDIA GPU 0000:1b:00.0\n  NVRM: (PCI ID: 10de:2330) installed in this system has\n"
    node.log += "  NVRM: fallen off the bus and is not responding to commands.\n"
    assert (node.check(), node.health.faults[0].parts[0].name) == (("failed", "gpu-lost reboot"), address(1))


@pytest.mark.parametrize("keeps", [True, False])
def test_a_reset_clears_what_the_driver_asked_for_and_a_later_fault_counts(node, keeps):
    node.keeps = keeps
    node.log += xid(900, 1, 119) + recovery(901, 1, "GPU Reset Required") + xid(930, 1, 119)
    node.gpus({}, {"gpu_recovery_action": "Reset"}, {})
    assert node.check() == ("failed", "xid reset")
    node.gpus({}, {}, {})
    assert node.check() == node.check() == WELL
    node.log += f"[ 1200.000000] NVRM: GPU at PCI:0000:1b:00: {uuid(1)}\n" + xid(1200.0001, 1, 109)
    assert (node.check(), "119" in node.message) == (("failed", "xid reset"), False)


def test_with_an_older_driver_a_reset_shows_when_the_gpu_no_longer_ails(node):
    old = {"gpu_recovery_action": ""}
    node.log += xid(900, 1, 48)
    node.gpus(old, {**old, "ecc_errors/volatile/dram_uncorrectable": "1"}, old)
    assert node.check() == ("failed", "ecc-uncorrectable reset")
    node.gpus(old, old, old)
    assert node.check() == WELL


def test_a_reset_shows_in_the_age_of_the_gpus_interrupt_thread(node):
    def start(seconds):
        node.tree.write("/proc/700/stat", f"700 (irq/41-nvidia) S 2 {'0 ' * 17}{seconds * 100} 0 0\n")

    node.keeps = False
    node.tree.write("/proc/2/comm", "kthreadd\n")
    node.tree.write("/proc/700/comm", "irq/41-nvidia\n")
    node.tree.write(f"/sys/devices/pci0000:00/{address(1)}/msi_irqs/41", "msix\n")
    node.log += xid(900, 1, 109)
    start(20)
    assert node.check() == ("failed", "xid reset")
    start(1050)
    assert node.check() == WELL


@pytest.mark.parametrize(
    "line", ["[ 1100.0] NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64\n", recovery(1100, 1, "None")]
)
def test_the_log_itself_can_end_a_fault(node, line):
    node.log += xid(900, 1, 109)
    assert node.check() == ("failed", "xid reset")
    node.log += line
    assert node.check() == WELL


def test_a_fault_outlasts_its_line_in_the_kernels_buffer_and_is_counted_once(node):
    node.log += xid(900, 1, 109)
    assert node.check() == node.check() == ("failed", "xid reset")
    node.log = "[ 1100.0] eth0: renamed\n"
    assert node.check() == ("failed", "xid reset")
    assert [each.count for each in node.health.history.events if each.code == 109] == [1]
    assert "train" not in node.history_file.read_text()
    node.accept()
    assert node.check() == WELL


def test_the_journal_serves_where_dmesg_is_refused_or_has_lost_its_start(node):
    node.keeps, node.log = False, None
    assert node.check() == ("unknown", "log-unreadable nothing")
    node.journal = ""
    assert node.check() == ("unknown", "log-unreadable nothing")
    node.journal = xid(900, 1, 109).replace("] ", "] gpu01 kernel: ")
    assert node.check() == ("failed", "xid reset")
    node.log = "[ 1100.0] eth0: renamed\n"
    assert node.check() == ("failed", "xid reset")


def test_a_gpu_that_is_gone_after_a_reboot_is_missed_until_that_is_accepted(node):
    node.check()
    node.boot("second")
    node.unplug(2)
    node.gpus({}, {})
    assert node.check() == node.check() == ("failed", "gpu-lost reboot")
    assert "serial 1650002" in node.message
    node.accept()
    assert node.check() == WELL


@pytest.mark.parametrize("change", ["swapped", "moved", "another machine", "given to a guest"])
def test_hardware_that_was_changed_on_purpose_is_no_fault(node, change):
    node.check()
    new = {"uuid": uuid(9), "serial": "9", "pci/replay_counter": "90000"}
    gpus = {"swapped": ({}, {}, new), "moved": ({}, {}, None, {"uuid": uuid(2)}), "another machine": (new,)}
    node.gpus(*gpus.get(change, ({}, {})))
    if change == "given to a guest":
        node.tree.pci(address(2), "0x2330", driver="vfio-pci")
    for number in {"moved": [2], "another machine": [1, 2]}.get(change, ()):
        node.unplug(number)
    assert node.check() == node.check() == WELL


def test_counters_count_by_their_growth_in_the_last_hour(node):
    assert node.check() == WELL
    node.gpus({"pci/replay_counter": "170"}, {}, {})
    assert node.check() == WELL
    node.gpus({"pci/replay_counter": "9000"}, {HEAT: "2000000 us"}, {})
    assert sorted(node.check()) == ["gpu-hot inspect", "pcie-replays inspect", "warning"]
    node.gpus({"pci/replay_counter": "0"}, {HEAT: "90000000 us"}, {})
    assert node.check() == ("failed", "gpu-hot inspect")
    assert [node.check(after=600)[0] for _step in range(8)] == ["failed"] * 5 + ["healthy"] * 3
    assert len(node.health.history.samples) <= 7


def test_nvlinks_are_expected_only_where_there_is_reason(node):
    node.answers["nvlink -s"] = Result(0, nvlink_status(0, 0, 0))
    assert node.check() == WELL
    node.answers["nvlink -s"] = Result(0, nvlink_status(12, 12, 0, name="NVIDIA A100 80GB PCIe", links=12))
    assert node.check() == WELL
    node.answers["nvlink -s"] = Result(0, nvlink_status(18, 17, 18))
    assert (node.check(), node.message[-18:]) == (("failed", "nvlink-down reset"), "inks are down: 17.")
    node.answers["nvlink -s"] = Result(0, nvlink_status(0, 0, 0))
    assert node.check() == ("failed", "nvlink-down reset")
    node.gpus(*[{"mig_mode/current_mig": "Enabled"}] * 3)
    assert node.check() == WELL


def test_new_nvlink_errors_fail(node):
    node.answers["nvlink -s"] = Result(0, nvlink_status(18, 18, 18))
    for count, expected in ((5, WELL), (5, WELL), (5, WELL), (6, ("failed", "nvlink-errors reset"))):
        node.answers["nvlink -e"] = Result(0, f"GPU 0: H100 (UUID: {uuid(0)})\n\t Link 0: Replay Errors: {count}\n")
        assert node.check() == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"state": "1: DOWN", "physical": "2: Polling", "rate": 40, "link_downed": 8}, ("failed", "port-down inspect")),
        ({"state": "2: INIT"}, ("failed", "port-down inspect")),
        ({"rate": 200}, ("warning", "port-slow inspect")),
        ({"width": 8}, ("warning", "pcie-narrow inspect")),
        ({"link_downed": 8}, ("warning", "port-flapping inspect")),
        ({"link_downed": 9}, ("failed", "port-flapping inspect")),
        ({"symbol_error": 1000}, WELL),
        ({"symbol_error": 1100}, ("failed", "port-errors inspect")),
        ({"symbol_error": 0}, WELL),
    ],
)
def test_a_port_is_judged_and_named(node, changes, expected):
    for number in range(3):
        add_port(node.tree, number)
    assert node.check() == WELL
    add_port(node.tree, 1, **changes)
    assert node.check() == expected
    assert expected == WELL or "0000:81:00.0" in node.message
    assert node.check(ignore=["0000:81:00.0"]) == WELL


def test_a_port_without_a_cable_is_quiet_unless_it_had_one(node):
    add_port(node.tree, 0)
    add_port(node.tree, 1, **DOWN)
    assert node.check() == WELL
    add_port(node.tree, 0, **DOWN)
    assert (node.check(), node.message[:28]) == (("failed", "port-down inspect"), "port mlx5_0/1 (0000:80:00.0)")
    node.tree.at("/sys/class/infiniband/mlx5_0").unlink()
    assert node.check() == ("failed", "port-missing inspect")
    node.accept()
    assert node.check() == WELL


@pytest.mark.parametrize("word", ["xid", "XID-109", "00000000:1B:00.0", "1650001"])
def test_a_finding_can_be_ignored_by_its_id_or_its_part(node, word):
    node.log += xid(900, 1, 109)
    assert (node.check(ignore=["xid-10", "1650002"])[0], node.check(ignore=[word])) == ("failed", WELL)


def test_while_an_nvidia_smi_is_stuck_no_other_is_started(node):
    node.answers["-q -x"] = Result(None, "")
    assert (node.check(), node.calls) == (("failed", "nvidia-smi-hangs reboot"), ["-q -x"])
    node.tree.write("/proc/900/comm", "nvidia-smi\n")
    node.tree.write("/proc/900/status", "State:\tD (disk sleep)\nThreads:\t1\nShdPnd:\t0000000000000100\n")
    assert (node.check(), node.calls) == (("failed", "nvidia-smi-hangs reboot"), ["-q -x"])
    node.tree.write("/proc/900/status", "State:\tZ (zombie)\nThreads:\t1\nShdPnd:\t0000000000000100\n")
    node.gpus({}, {}, {})
    assert node.check() == WELL


def test_without_a_driver_health_is_unknown_unless_the_gpus_worked_before(node):
    node.check()
    node.tree.at("/sys/module/nvidia/version").unlink()
    node.tree.at("/sys/module/nvidia").rmdir()
    node.calls.clear()
    assert (node.check(), node.calls) == (("failed", "driver-down inspect"), [])
    node.history_file.unlink()
    assert node.check() == ("unknown", "gpus-unread nothing")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Result(4, "Failed to initialize NVML: Insufficient Permissions"), ("unknown", "gpus-unread nothing")),
        (Result(0, "<nvidia_smi_log><gpu"), ("unknown", "gpus-unread nothing")),
        (
            Result(18, "Failed to initialize NVML: Driver/library version mismatch"),
            ("failed", "nvidia-smi-failed inspect"),
        ),
        (Result(6, "No devices were found"), ("failed", "gpu-lost reboot")),
        (Result(14, smi_xml({}, {}, {}) + "WARNING: infoROM is corrupted"), ("warning", "inforom-corrupt inspect")),
    ],
)
def test_nvidia_smis_own_failures(node, answer, expected):
    node.answers["-q -x"] = answer
    assert node.check() == expected


def test_a_host_without_a_gpu_is_healthy_and_says_so(node):
    for number in range(3):
        node.unplug(number)
    node.answers["-q -x"], node.log = Result(9, "NVIDIA-SMI has failed because it couldn't communicate"), None
    assert node.check() == ("healthy", "no-gpu nothing")
    node.tree.at("/usr/bin/nvidia-smi").unlink()
    assert node.check() == ("healthy", "no-gpu nothing")


def test_under_wsl_the_gpu_is_judged_and_the_log_is_unknown(node):
    node.tree.write("/proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2\n")
    node.gpus({})
    assert (node.check(), "Windows" in node.message) == (("unknown", "log-unreadable nothing"), True)
    node.gpus({f"{REASON}hw_thermal_slowdown": "Active"})
    assert node.check()[0] == "failed"


def test_a_container_answers_only_for_its_own_gpus(node):
    node.tree.write("/.dockerenv")
    node.gpus({})
    node.log += xid(900, 1, 79)
    assert node.check() == WELL
    node.log += xid(1100, 0, 109)
    assert node.check() == ("failed", "xid reset")


@pytest.mark.parametrize(
    "text",
    [
        *("", "{", '{"format": 1, "gpus": 3}', '{"format": 1, "events": [{"kind": 1}]}'),
        *(
            '{"format": 1, "log_end": "soon"}',
            '{"format": 1, "repaired": {"*": null}}',
            '{"format": 1, "checked": NaN}',
        ),
    ],
)
def test_a_damaged_history_is_begun_anew_and_a_later_one_is_refused(tmp_path, text):
    (tmp_path / "history.json").write_text(text)
    assert read_history(tmp_path / "history.json") == History()
    (tmp_path / "history.json").write_text(json.dumps({"format": 1000}))
    with pytest.raises(GpufleetError, match="Upgrade the collection"):
        read_history(tmp_path / "history.json")


@pytest.mark.parametrize(
    ("name", "data", "status"),
    [
        ("a.xml", b"\xef\xbb\xbf" + smi_xml({"gpu_recovery_action": "Reset"}).replace("\n", "\r\n").encode(), "failed"),
        ("a.xml", smi_xml({}).encode()[:300], "unknown"),
        ("a.log", b"", "unknown"),
        ("a.log", b"dmesg: read kernel buffer failed: Operation not permitted\n", "unknown"),
        ("a.log.gz", b"not packed", "unknown"),
        ("a.log", (xid(900, 1, 79) + BOOT_LINE).encode(), "healthy"),
        ("a.log", (BOOT_LINE + xid(900, 1, 79)).encode() + b"\xff\r\n", "failed"),
    ],
)
def test_saved_files_as_people_send_them(tmp_path, name, data, status):
    (tmp_path / name).write_bytes(data)
    assert check_saved(None, [str(tmp_path / name)]).status == status


def test_a_tree_is_unknown_for_what_it_lacks(node, tmp_path):
    root, query = str(node.tree.root), tmp_path / "smi.xml"
    query.write_text(smi_xml({}, {}, {}))
    assert {each.id for each in check_saved(root, []).faults} == {"gpus-unread", "log-unreadable"}
    node.tree.write("/var/log/kern.log", BOOT_LINE)
    assert check_saved(root, [str(query)]).status == "healthy"
    node.tree.write("/var/log/kern.log", xid(900, 1, 79))
    assert check_saved(root, []).status == "failed"
    assert check_saved(str(tmp_path / "root/usr"), []).status == "unknown"
    with pytest.raises(GpufleetError, match=r"typo\.xml is not one"):
        check_saved(None, ["typo.xml"])


def test_a_port_that_never_had_a_cable_fails_no_running_host(node):
    for number in range(4):
        add_port(node.tree, number, **(DOWN if number == 3 else {}))
    assert node.check() == node.check() == ("warning", "port-down inspect")


@pytest.mark.parametrize("how", ["closed by a cgroup", "excluded"])
def test_a_gpu_that_is_withheld_on_purpose_is_not_lost(node, monkeypatch, how):
    node.check()
    node.gpus({}, None, {})
    node.tree.write("/dev/nvidia5")
    information = f"/proc/driver/nvidia/gpus/{address(1)}/information"
    node.tree.write(information, "Device Minor: \t 5\nGPU Excluded:\t No\n")
    assert node.check() == ("failed", "gpu-lost reboot")
    if how == "excluded":
        node.tree.write(information, "Device Minor: \t 5\nGPU Excluded:\t Yes\n")
    else:
        monkeypatch.setattr(live.os, "access", lambda path, mode: not str(path).endswith("/dev/nvidia5"))
    assert node.check() == WELL


def test_half_a_board_of_v100s_has_more_links_on_some_gpus(node):
    node.answers["nvlink -s"] = Result(0, nvlink_status(4, 4, 5, name="Tesla V100-SXM2-16GB", links=6))
    assert node.check() == WELL
    node.answers["nvlink -s"] = Result(0, nvlink_status(4, 3, 5, name="Tesla V100-SXM2-16GB", links=6))
    assert node.check() == ("failed", "nvlink-down reset")


def test_mig_on_one_gpu_takes_down_the_links_of_its_neighbours(node):
    node.answers["nvlink -s"] = Result(0, nvlink_status(12, 12, name="NVIDIA A100 80GB PCIe", links=12))
    assert node.check() == WELL
    node.answers["nvlink -s"] = Result(0, nvlink_status(0, 0, name="NVIDIA A100 80GB PCIe", links=12))
    node.gpus({"mig_mode/current_mig": "Enabled"}, {}, {})
    assert node.check() == WELL


@pytest.mark.parametrize(
    ("first", "expected"), [(1, ("failed", "nvidia-smi-hangs reboot")), (16, ("unknown", "gpus-unread nothing"))]
)
def test_an_nvidia_smi_that_is_only_slow_has_not_hung(node, monkeypatch, first, expected):
    monkeypatch.setattr(live.time, "monotonic", lambda: first * len(node.calls))
    node.answers["nvlink -s"] = Result(None, "")
    assert node.check() == expected


def test_an_nvidia_smi_that_takes_some_seconds_to_die_has_not_hung(node, monkeypatch):
    waits = []

    def wait(seconds):
        waits.append(seconds)
        if sum(waits) >= 4:
            node.tree.write("/proc/900/status", "")

    monkeypatch.setattr(live.time, "sleep", wait)
    node.tree.write("/proc/900/comm", "nvidia-smi\n")
    node.tree.write("/proc/900/status", "State:\tR (running)\nThreads:\t1\nShdPnd:\t0000000000000100\n")
    assert node.check() == WELL


@pytest.mark.parametrize("well", [{}, {"gpu_recovery_action": ""}])
def test_resetting_the_one_sick_gpu_ends_a_request_that_names_none(node, well):
    node.log += xid(900, 1, 119) + "[ 901.0] NVRM: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)\n"
    node.gpus(well, {**well, "temperature/gpu_temp": "[GPU requires reset]"}, well)
    assert node.check() == ("failed", "xid reset")
    node.gpus(well, well, well)
    assert node.check() == WELL


def test_the_name_of_a_program_that_crashed_is_no_event(node):
    crash = "[ {}.0] a[77]: segfault at 0 ip 00005581 sp 00007ffc error 6 in {}[5581+1000]\n"
    node.log += crash.format(800, xid(0, 1, 79).partition("] ")[2].strip())
    assert node.check() == WELL
    node.log += xid(900, 1, 109) + crash.format(910, "NVRM: loading NVIDIA UNIX")
    assert node.check() == ("failed", "xid reset")


@pytest.mark.parametrize("text", ["", "NVRM: Xid (PCI:0000:1b:00): 79, GPU has fallen off the bus.\n"])
def test_a_log_that_is_empty_or_has_no_times_is_unknown(node, text):
    node.log = text
    assert node.check() == ("unknown", "log-unreadable nothing")


def test_an_ignored_gpu_that_silences_nvidia_smi_leaves_the_others_unknown(node):
    node.answers["-q -x"] = Result(255, "Unable to determine the device handle for GPU0000:1B:00.0: Unknown Error\n")
    assert node.check(ignore=[address(1)]) == ("unknown", "gpus-unread nothing")


@pytest.mark.parametrize("end", ["[ 9.0] NVRM: loading NVIDIA UNIX Kernel Module\n", recovery(9, 1, "None")])
def test_a_line_of_one_saved_log_ends_no_fault_of_another(tmp_path, end):
    (tmp_path / "fault").write_text(xid(900, 1, 109))
    (tmp_path / "other").write_text(BOOT_LINE * 5 + end)
    (tmp_path / "both").write_text(xid(900, 1, 109) + end)
    assert check_saved(None, [str(tmp_path / "fault"), str(tmp_path / "other")]).status == "failed"
    assert check_saved(None, [str(tmp_path / "both")]).status == "healthy"


def test_an_nvswitch_is_reset_with_all_gpus(node):
    node.log += "[900.5] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 63 LTSSM Fault Up\n"
    node.log += xid(901, 2, 74)
    assert node.check() == ("failed", "sxid reset")
    assert node.health.faults[0].fix.endswith("sudo nvidia-smi --gpu-reset")
