"""The example inventories/slurm-node in a lab, with stand-ins for DCGM, GDRCopy and the GPUs."""

import yaml

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._components.gdrcopy.source import UPSTREAM
from lab.images import IMAGES, Variant
from lab.nvidia import dcgm, gdrcopy

from . import driver_hosts
from .playbook import NO_UPSTREAM, ROOT
from .stand_in_gpus import HostGpus

EXAMPLE = yaml.safe_load((ROOT / "inventories/slurm-node/hosts.yml").read_text())["gpu_nodes"]["vars"]
# rdma-core needs udev, which every real node has. A purge keeps it, as it does all of the base system.
# A real kernel also has depmod's indexes already.
IMAGES["debian12-dkms-node"] = Variant("debian12-dkms", apt="mount udev", script=f"depmod {driver_hosts.KERNEL}")
NODE = {"image": "debian12-dkms-node", "docker_args": HostGpus.MAY_MOUNT}


def eight_gpus(lab):
    """Give them to each host, and return them by host."""
    gpus = {host: HostGpus(lab, host, *["H100"] * 8) for host in lab.hosts}
    for each in gpus.values():
        each.mount_minors()
    return gpus


def publish(lab, *distros):
    """Return the variables that ask for both, beside a driver that is installed as in an image."""
    for distro in distros:
        lab.nvidia.repository(distro).add([*dcgm.packages(dcgm.FIRST), dcgm.third_release()])
    return {
        "gpufleet_mirrors": {**NO_UPSTREAM, **lab.nvidia.mirrors, UPSTREAM: f"{lab.shared_url}/gdrcopy"},
        "cuda_toolkit_version": "none",
        "nvidia_driver_version": "580.95.05",
        "nvidia_driver_force": True,
        "dcgm_version": "4",
        "dcgm_exporter_listen": "127.0.0.1:9401",
        **gdrcopy_release(lab, "2.99"),
    }


def gdrcopy_release(lab, version):
    return {"gdrcopy_version": version, "gdrcopy_checksum": gdrcopy.publish(lab.files / "gdrcopy", version)}
