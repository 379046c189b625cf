"""A run moves one component to its other release, and meets a fault on the way. GPUFLEET_TEST_SEED picks the places."""

import json
import os
import random
import shutil
from dataclasses import dataclass

import pytest

from lab import HostSpec, Lab
from support.faults import CUT, FAULTS, FILL, KILL, Tripwire, kill
from support.fleet import needs_lab
from support.openmpi_stand_in import write_source
from support.playbook import NO_UPSTREAM, leaving_out, run_playbook, start_playbook
from support.server import Server
from support.wheels import Index

pytestmark = [needs_lab, pytest.mark.slow]
SEED = os.environ.get("GPUFLEET_TEST_SEED", "1")
FILLER = 2 * 10**7  # Bytes of the wheel that is downloaded.
WHEELS = {"cudnn_source": "wheel", "cudnn_version": ("9.14", "9.15")}
BUILDS = {"openmpi_cuda_aware_version": ("5.0.98", "5.0.99")}
PACKAGES = {"nccl_version": ("2.27.7", "2.28.3")}
LAST = "rename /var/lib/dpkg/updates/"  # At the last of these all is installed, and dpkg has yet to tidy up.
# For each phase: what changes, who meets the fault, and parts of the paths at which to stop.
PHASES = {
    "download": (WHEELS, "controller", ["{cache}/v1/files/", "rename {cache}/v1/files/"]),
    "lock": (WHEELS, "controller", ["/inventory/"]),
    "unpack": (WHEELS, "host", ["/gpufleet/.staging", "/usr/local/", "/gpufleet-", "/var/lib/gpufleet"]),
    "build": (BUILDS, "host", ["/.gpufleet-build", "/gpufleet/.staging", "/usr/local/"]),
    "packages": (PACKAGES, "host", ["/var/lib/dpkg/", "libnccl", "/etc/apt/", "/var/lib/gpufleet", LAST]),
}
POINTS = {"download": 6, "lock": 6, "unpack": 14, "build": 12, "packages": 14}
# Ansible's own folders are left out, but not the files that we send there. apt's indexes and logs are apt's.
_FILES = """find /usr/local /usr/lib/x86_64-linux-gnu /usr/include/nccl* /var/lib/gpufleet /etc/apt /etc/profile.d \
    /etc/ld.so.conf.d /etc/.env* /var/lib/dpkg/updates /var/tmp -printf '%p %l\\n' 2>/dev/null
find /tmp -mindepth 1 -maxdepth 1 ! -name 'ansible_*' -name '*gpufleet*'; find ~fleet/.ansible -type f
dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\\n' '*nccl*' '*cuda*' libc-bin; dpkg --audit
cat /etc/apt/preferences.d/* /etc/environment /usr/local/gpufleet-env.sh /usr/local/gpufleet/hosts/*; ldconfig -p"""
_WORKS = """python3 -c 'import ctypes; print(ctypes.CDLL("libcudnn.so.9").cudnnGetVersion())' && ompi_info"""
_END_ALL = "pkill -KILL -v -f '^(/sbin/docker-init|sleep infinity|sshd: /usr/sbin/sshd|pkill)'"


@dataclass
class Site:
    lab: Lab
    server: Server
    wires: dict
    variables: dict

    def request(self, changing, side):
        chosen = {name: value[side] if isinstance(value, tuple) else value for name, value in changing.items()}
        self.variables.update(chosen)
        source = f"openmpi-{self.variables['openmpi_cuda_aware_version']}-stand-in.tar"
        self.variables["openmpi_cuda_aware_file"] = self.lab.files / source
        # So that each run has to download, to build and to write the lock.
        shutil.rmtree(self.variables["gpufleet_cache"], ignore_errors=True)
        self.variables["gpufleet_lock"].write_text("")
        self.lab.root("node", "rm -f /var/cache/apt/archives/*.deb")

    def start(self):
        env = {"LD_PRELOAD": str(self.wires["controller"].library), "ANSIBLE_LOCAL_TEMP": str(self.lab.directory)}
        with (self.lab.directory / "run.log").open("w") as log:
            return start_playbook(self.lab.inventory, variables=self.variables, env=env, output=log)

    def run(self):
        return run_playbook(self.lab.inventory, variables=self.variables)

    def state(self):
        lock, cache = self.variables["gpufleet_lock"], self.variables["gpufleet_cache"]
        lines = self.lab.root("node", _FILES).stdout.splitlines()
        parts = [str(path) for path in cache.rglob(".*")] + os.listdir(lock.parent)
        return sorted([*lines, *parts, self.works(), json.dumps(lock.read_text())])

    def works(self):
        return self.lab.ssh("node", _WORKS).stdout

    def strike(self, fault, who, run):
        if fault == FILL:
            self.wires[who].fill()
        if fault == KILL:
            kill(run)
        if fault == KILL and who == "host":
            self.lab.docker("exec", self.lab.container("node"), "sh", "-c", f"exec {_END_ALL}", check=False)
        if fault == CUT:
            self.lab.root("node", "pkill -KILL -f '^sshd: fleet'", check=False)
            self.server.cut()
        self.wires[who].let_go()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    shared = "/run/tripwire"
    wires = {"controller": Tripwire(folder / "controller"), "host": Tripwire(folder / "host", seen_at=shared)}
    host = HostSpec("node", "debian12-build", docker_args=[f"--volume={wires['host'].folder}:{shared}"])
    with Lab(folder / "lab", [host], nvidia=True) as lab, Server(lab.files) as server:
        for version in ("9.14.0.64", "9.15.1.9"):
            Index(lab.files).add_cudnn(version, extra={"nvidia/cudnn/lib/filler": random.Random(0).randbytes(FILLER)})
        for version in BUILDS["openmpi_cuda_aware_version"]:
            write_source(lab.files, version)
        (folder / "inventory").mkdir()
        variables = {
            "gpufleet_cache": folder / "cache",
            "gpufleet_lock": folder / "inventory/lock",
            "gpufleet_mirrors": {**NO_UPSTREAM, **lab.nvidia.mirrors},
            "gpufleet_wheel_index": f"{server.url}/simple",
            "gpufleet_keep_installs": 0,
            "cuda_toolkit_version": "13.0",
            "cuda_toolkit_components": ["cudart"],
            **leaving_out("tensorrt", "nvidia_driver"),
        }
        ready = Site(lab, server, wires, variables)
        ready.request({**WHEELS, **BUILDS, **PACKAGES}, 0)
        ready.run()
        lab.root("node", f"echo {shared}/tripwire.so >/etc/ld.so.preload")
        yield ready


@pytest.mark.parametrize("phase", PHASES)
def test_the_old_stack_still_works_and_the_next_run_ends_as_an_undisturbed_one(site, phase):
    changing, who, places = PHASES[phase]
    places = [place.format(cache=site.variables["gpufleet_cache"]) for place in places]
    wire, calls, undisturbed, working = site.wires[who], {}, {}, set()
    for side in (1, 0):
        site.request(changing, side)
        with wire.armed():
            assert site.start().wait() == 0, (site.lab.directory / "run.log").read_text()
        calls[side], undisturbed[side] = wire.calls, site.state()
        working.add(site.works())
    assert undisturbed[0] != undisturbed[1]

    chance = random.Random(f"{SEED} {phase}")
    # Nothing is connected while the lock is written.
    faults = [KILL, FILL] if phase == "lock" else FAULTS
    for point in range(POINTS[phase]):
        side, fault, place = 1 - point % 2, faults[point % len(faults)], places[point // len(faults) % len(places)]
        count = sum(place in call for call in calls[side])
        number = count if place == LAST else chance.randint(1, count)
        site.request(changing, side)
        with wire.armed(place, number):
            run = site.start()
            call = wire.wait(run)
            where = f"{fault} at call {number} in {place}: {call}"
            assert call, where
            site.strike(fault, who, run)
            run.wait(600)
        print(where, "->", run.returncode)
        assert site.works() in working, where
        site.run()
        assert site.state() == undisturbed[side], where
