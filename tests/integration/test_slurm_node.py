"""inventories/slurm-node on a lab host with eight STAND-IN GPUs: its plan, its node roles, a bundle, and a purge."""

import re

import pytest

from lab import HostSpec, Lab
from lab.nvidia import dcgm
from support import node_services
from support.bundles import EXPORT, cut_off
from support.fleet import Fleet, needs_lab
from support.node_services import EXAMPLE, NODE, eight_gpus
from support.openmpi_stand_in import write_source
from support.plans import actions
from support.playbook import leaving_out
from support.purging import PURGE, differences, host_state

pytestmark = [needs_lab, pytest.mark.slow]
# The packages of DCGM and rdma-core each make an account or a group, and remove none.
ACCOUNTS = re.compile(r"/etc/(passwd|shadow|group|gshadow)-?(#content)?")
SETTINGS = "/etc/nccl.conf /etc/slurm/gres.conf /usr/local/sbin/gpufleet-health"
NAMES = "cut -d: -f1 /etc/passwd /etc/group"


def test_the_example_is_planned_and_a_purge_leaves_the_host_as_it_was(tmp_path):
    host = HostSpec("gpu01", **NODE)
    with Lab(tmp_path / "lab", [host], nvidia=True) as lab:
        fleet, gpus = Fleet(lab, tmp_path), eight_gpus(lab)["gpu01"]
        stand_ins = node_services.publish(lab, "debian12")
        asked = {**stand_ins, **EXAMPLE, "nccl_version": "auto", "openmpi_cuda_aware_file": write_source(tmp_path)}
        before, names, settings = host_state(fleet, "gpu01"), fleet.sh("gpu01", NAMES), gpus.values("power", "mig")

        checked = fleet.run("gpu01", "--check", **{**asked, "gdrcopy_checksum": ""})
        for title in ("Driver", "NCCL", "UCX", "Open MPI", "GDRCopy", "DCGM", "DCGM exporter"):
            assert actions(checked, title) == {"install"}, checked
        assert "RDMA distro DMA-BUF" in checked

        asked.update(leaving_out("cuda_toolkit", "nccl", "openmpi_cuda_aware"), gdrcopy_version="2.99")
        fleet.run("gpu01", **asked)
        assert (len(gpus.layouts()[7]), gpus.values("power")) == (5, [(600,)] * 8)
        assert "Gres=gpu:h100:7," in (tmp_path / "slurm-nodes.conf").read_text()
        assert "--address=gpu01:9400" in fleet.sh("gpu01", "cat /etc/systemd/system/nvidia-dcgm-exporter.service.d/*")
        fleet.sh("gpu01", "dpkg -s rdma-core && grep mlx5 /etc/nccl.conf && dkms status gdrdrv | grep installed")

        fleet.run("gpu01", playbook=PURGE, cuda_purge_confirm=True, **asked)
        left = differences(before, host_state(fleet, "gpu01"))
        assert {name: states for name, states in left.items() if not ACCOUNTS.fullmatch(name)} == {}
        assert set(fleet.sh("gpu01", NAMES).split()) - set(names.split()) <= {"nvidia-dcgm", "rdma"}
        assert gpus.values("power", "mig") == settings


def test_the_node_roles_come_from_a_bundle_and_can_be_turned_off_again(tmp_path):
    hosts = [HostSpec(name, **NODE) for name in ("stage", "gpu01")]
    with Lab(tmp_path / "lab", hosts, nvidia=True) as lab:
        gpus = eight_gpus(lab)
        online, settings = Fleet(lab, tmp_path), gpus["gpu01"].values("power", "mig")
        asked = {**node_services.publish(lab, "debian12"), **EXAMPLE, "gpufleet_bundle": tmp_path / "bundle"}
        asked.update(leaving_out("cuda_toolkit", "openmpi_cuda_aware"), gdrcopy_version="2.99")
        online.run("stage", playbook=EXPORT, **asked)
        assert gpus["stage"].changes() == []

        site, fetched = cut_off(online, tmp_path)
        site.run("gpu01", **asked)
        assert fetched() == set()
        assert len(gpus["gpu01"].layouts()[7]) == 5
        site.sh("gpu01", f"dpkg -s rdma-core {dcgm.STEM}-exporter && dkms status gdrdrv | grep installed")
        assert site.sh("gpu01", f"ls -d {SETTINGS}").split() == SETTINGS.split()

        for name in ("nvidia_mig_layout", "gpu_settings_power_limit", "gpu_rdma_nccl_conf"):
            del asked[name]
        asked.update(slurm_gres_enabled=False, gpu_rdma_enabled=False, gpu_health_enabled=False)
        site.run("gpu01", **asked)
        left = site.sh("gpu01", f"ls -d {SETTINGS} 2>/dev/null; find /etc/systemd -name '*gpufleet*'").split()
        assert [path for path in left if "gdrdrv" not in path and "dcgm" not in path] == []  # Those are still on.
        assert gpus["gpu01"].values("power", "mig") == settings
        assert site.run("gpu01", **asked).count("changed", "gpu01") == 0
