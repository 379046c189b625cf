"""Real output of healthy and of sick machines, each with its verdict."""

import gzip
import json
import subprocess
from xml.etree import ElementTree

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._health.check import check_saved, judge_health
from ansible_collections.gpufleet.cuda.plugins.module_utils._health.saved import read_saved
from support.host_trees import HostTree
from support.sick_gpus import HEALTHY_GPU

# The status, and for each finding its id, its action and how many parts it names.
VERDICTS = {
    **{f"smi-xml/{name}.xml.gz": ("healthy",) for name in ("h100", "b200", "gb200", "gb300", "a100", "l40s", "t4")},
    "smi-xml/mock-gpu-lost.xml": ("failed", "gpu-lost reboot 1", "memory-worn-out replace 1"),
    "smi-xml/mock-ecc-uncorrectable.xml": ("failed", "memory-worn-out replace 1"),  # A remap has failed in it too.
    "smi-text/h100x8-power-brake.txt.gz": ("failed", "gpu-power inspect 8"),
    "smi-text/rtx4090x8-idle-gen1.txt.gz": ("healthy",),
    "smi-text/rtx4090x8-power-cap.txt.gz": ("healthy",),
    "smi-text/rtx4090x8-unknown-error.txt.gz": ("warning", "gpu-query-error inspect 8"),
    "smi-text/fan-err.txt": ("warning", "gpu-query-error inspect 1"),
    "smi-text/a100-remap-pending.txt": ("failed", "memory-repair-pending reset 1"),
    "smi-text/sram-uncorrectable.txt": ("failed", "ecc-uncorrectable reset 1"),
    "smi-text/retired-pages-ok.txt": ("healthy",),
    "smi-text/retired-pages-full.txt": ("failed", *["memory-worn-out replace 1"] * 4, "memory-repair-pending reset 1"),
    **{f"nvlink/{name}.txt": ("healthy",) for name in ("a100-one-gpu", "a100x8", "h100-mig-mode", "h200-one-gpu")},
    "nvlink/a100-all-inactive.txt": ("failed", "nvlink-down reset 1"),
    "kernel/xid-119.log": ("failed", "xid reset 1"),
    "kernel/xid-79-sxid-20034.log": ("failed", "gpu-lost reboot 1"),
    "kernel/xid-149-154.log": ("failed", "xid reset 4"),
    "kernel/nvlink-rx-detect.log": ("failed", "nvlink-down reboot 0"),
    "kernel/xid-63.log": ("healthy", "xid nothing 1"),
    "kernel/peermem.kmsg": ("healthy",),
    "kernel/sxid-12028.log": ("healthy", "sxid nothing 1"),
    "kernel/pcie-limited.log": ("warning", "pcie-narrow inspect 1"),
    "logs/fabricmanager.log": ("healthy", "sxid nothing 1"),
    "logs/ib-flap.syslog": ("failed", "port-flapping inspect 1"),
    **{f"ib/ibstat-{name}.txt": ("healthy",) for name in ("a100-ok", "h100-ok", "h100-roce-ok")},
    "ib/ibstat-h100-spare-ports-down.txt": ("healthy",),
    "ib/ibstat-h100-roce-two-down.txt": ("failed", "port-down inspect 2"),
    "ib/ibstat-device-vanished.txt": ("failed", "port-missing inspect 1"),
}


@pytest.fixture
def node(data_dir):
    return data_dir / "node"


def verdict(health):
    faults = (f"{each.id} {each.action} {len(each.parts)}" for each in health.faults if each.id != "no-gpu")
    return (health.status, *faults)


def sysfs(node, name, folder):
    tree = HostTree(folder / name)
    for path, text in json.loads((node / f"ib/sysfs-dgx-a100-{name}.json").read_text()).items():
        tree.write(path, text)
    return str(tree.root)


@pytest.mark.parametrize("name", VERDICTS)
def test_a_capture_gets_its_verdict(node, name):
    assert verdict(check_saved(None, [str(node / name)])) == VERDICTS[name]


def test_no_capture_of_these_forms_is_left_out(node):
    patterns = ("smi-*/*", "nvlink/*", "kernel/*", "logs/*", "ib/ibstat-*")
    assert {str(path.relative_to(node)) for each in patterns for path in node.glob(each)} == set(VERDICTS)


def test_a_finding_names_the_part_and_the_action(node):
    assert check_saved(None, [str(node / "kernel/xid-119.log")]).findings == [
        {
            "id": "xid",
            "severity": "error",
            "message": "GPU 0000:9b:00.0 (serial 1650000000001): Xid 119: its firmware, the GSP, did not answer.",
            "paths": ["/sys/bus/pci/devices/0000:9b:00.0"],
            "fix": "Reset the GPU once the jobs have ended, or reboot: sudo nvidia-smi --gpu-reset -i 0000:9b:00.0",
        }
    ]


def test_a_log_and_the_query_that_belongs_to_it_give_one_finding(node):
    files = [str(node / name) for name in ("kernel/xid-63.log", "smi-text/a100-remap-pending.txt")]
    assert verdict(check_saved(None, files)) == ("failed", "memory-repair-pending reset 1")


def test_old_counters_in_sysfs_are_no_fault(node, tmp_path):
    (ports := tmp_path / "sys/class/infiniband").mkdir(parents=True)
    subprocess.run(["tar", "-C", ports, "-xf", node / "ib/sys-class-infiniband-h100.tar.gz"], check=True)
    health = check_saved(str(tmp_path), [])
    assert verdict(health) == ("healthy",)
    assert (len(health.readings.ports), health.readings.ports[1].counters["link_downed"]) == (9, 255)
    assert verdict(judge_health(health.readings, health.history)) == ("healthy",)


def test_ports_in_sysfs_are_judged_against_their_like_and_their_past(node, tmp_path):
    well = check_saved(sysfs(node, "ok", tmp_path), [])
    assert (verdict(well), len(well.readings.ports)) == (("healthy",), 8)
    assert verdict(check_saved(sysfs(node, "ipoib-down", tmp_path), [])) == ("warning", "port-interface-down inspect 1")
    # That all of them are slow shows only against the host's history, or against other hosts in the report.
    slow = read_saved(sysfs(node, "edr", tmp_path), [])
    assert verdict(judge_health(slow, well.history)) == ("warning", "port-slow inspect 8")


def test_the_stand_in_has_only_elements_that_a_real_gpu_has(node):
    real = ElementTree.fromstring(gzip.decompress((node / "smi-xml/h100.xml.gz").read_bytes())).find("gpu")
    assert [path for path in HEALTHY_GPU if real.find(path) is None] == []


@pytest.mark.parametrize("name", ["smi-xml/h100.xml.gz", "smi-text/h100x8-power-brake.txt.gz"])
def test_both_forms_of_the_query_give_the_values_that_the_rules_need(node, name):
    gpu = read_saved(None, [str(node / name)]).gpus[0]
    assert [gpu.number(each) for each in ("width", "generation", "power_limit", "dram_uncorrected")] == [16, 5, 700, 0]
    assert [gpu.text(each) for each in ("fabric_status", "remap_failed", "ecc")] == ["Success", "No", "Enabled"]
    assert gpu.total("temperature_margin") > 50 < gpu.total("replays")
