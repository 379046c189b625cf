"""A real reboot. A lab host becomes the disk of a QEMU guest, which then answers in its place."""

import pytest

from lab import HostSpec, Lab
from lab.system import wait_for
from support.driver_hosts import BECOME_A_GUEST
from support.fleet import Fleet, needs_lab

pytestmark = [needs_lab, pytest.mark.slow]

REQUEST = {"cuda_toolkit_version": "none", "nvidia_driver_version": "580.95.05"}


def test_the_play_comes_back_from_the_reboot_and_goes_on(tmp_path):
    with Lab(tmp_path / "lab", [HostSpec("node", "debian12-guest")], nvidia=True) as lab:
        fleet = Fleet(lab, tmp_path)

        def read(path):
            return lab.ssh("node", f"cat {path}", check=False).stdout.strip()

        # Built as an image would be, since the emulated processor compiles slowly.
        fleet.run("node", nvidia_driver_force=True, **REQUEST)
        lab.root("node", BECOME_A_GUEST)
        assert wait_for(lambda: "580.95.05" in read("/proc/driver/nvidia/version"), 600), fleet.sh(
            "node", "cat /console"
        )
        boot, option = read("/proc/sys/kernel/random/boot_id"), "/sys/module/nvidia/parameters/NVreg_EnableGpuFirmware"
        assert read(option) == "1"

        playbook = tmp_path / "own.yml"
        playbook.write_text(
            "- hosts: node\n  gather_facts: false\n  roles: [gpufleet.cuda.nvidia_driver]\n"
            "  tasks: [raw: touch /dev/shm/on]\n"
        )
        options = {"nvidia_driver_module_options": {"NVreg_EnableGpuFirmware": 0}, "ansible_ssh_timeout": 180}
        fleet.run("node", playbook=playbook, gpufleet_reboot=True, **options, **REQUEST)

        assert read("/proc/sys/kernel/random/boot_id") not in ("", boot)
        assert read(option) == "0"
        lab.ssh("node", "test -e /dev/shm/on && sudo systemctl is-active nvidia-persistenced")
