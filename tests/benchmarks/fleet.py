"""site.yml against a conventional playbook and against the floor, on the same lab hosts.

    python tests/benchmarks/fleet.py [rerun] [node] [scale] [first] [archive] [build]

docs/performance.md has the method and the results.
"""

import contextlib
import hashlib
import os
import re
import shutil
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent), str(HERE.parents[1] / "collections")]

from measuring import measure, show

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._components.openmpi_cuda_aware import ucx
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._model.lock import read_lock
from lab import HostSpec, Lab, mirror
from lab.images import IMAGES, Variant
from lab.nvidia import archives, container_toolkit
from support import node_services
from support.bundles import EXPORT
from support.openmpi_stand_in import UCX_CONFIGURE, write_source, write_ucx_source
from support.playbook import NO_UPSTREAM, ROOT, leaving_out
from support.wheels import Index

SITE, BASELINE, FLOOR = ROOT / "site.yml", HERE / "baseline.yml", HERE / "floor.yml"
IMAGES["debian12-bench"] = Variant("debian12-build", apt="python3-apt xz-utils gpg")
IMAGES["debian12-bench-node"] = Variant(node_services.NODE["image"], apt="zlib1g-dev")
REAL_OPENMPI = "pool/main/o/openmpi/openmpi_5.0.7.orig.tar.xz"
# What a host gains by an install, less what is its own or of no use to a rerun.
_NOT_COPIED = re.compile(
    r"/(dev|proc|run|sys|tmp|root|home|usr/sbin/docker-init|etc/(ssh|sudoers\.d)|var/(log|cache|tmp))(/|$)"
)


class Bench:
    def __init__(self, lab):
        self.lab, self.hosts, self.folder = lab, list(lab.hosts), lab.directory
        self.source = write_source(lab.files)
        self.ours = {
            "gpufleet_cache": self.folder / "cache",
            "gpufleet_lock": self.folder / "lock",
            "gpufleet_mirrors": {**NO_UPSTREAM, **lab.nvidia.mirrors},
            "gpu_verify_enabled": False,  # Stand-ins cannot pass.
            "cuda_toolkit_version": "13.0",
            "nccl_version": "none",
            "openmpi_cuda_aware_version": "5.0",
            "openmpi_cuda_aware_file": f"{lab.shared_url}/{self.source.name}",
        }

    def us(self, hosts, playbook=SITE, watch=None, **variables):
        return measure(self.lab, playbook, hosts, {**self.ours, **variables}, watch=watch)

    def from_wheels(self):
        Index(self.lab.files).add_small_stack()
        wheels = {"gpufleet_source": "wheel", "gpufleet_wheel_index": f"{self.lab.shared_url}/simple/"}
        return {**wheels, "cuda_toolkit_components": ["nvcc"], "tensorrt_edition": "lean"}

    def baseline(self, hosts, source=None, cuda="/usr/local/cuda"):
        """With the packages that our lock names."""
        repository, source = self.lab.nvidia.repository("debian12"), source or self.source
        packages = {
            role.removeprefix("cuda_"): [f"{each.name}={each.version}" for each in files if each.kind == "package"]
            for (_request, role, _slot), release in read_lock(self.folder / "lock").items()
            for files in release.files.values()
            if files[0].is_package
        }
        variables = {
            "repository": repository.url,
            "keyring": "/usr/share/keyrings/gpufleet-cuda-debian12-x86_64.gpg",  # So that both accept one entry.
            "keyring_sha256": hashlib.sha256(repository.key.binary).hexdigest(),
            "openmpi_url": f"{self.lab.shared_url}/{source.name}",
            "openmpi_sha256": hashlib.sha256(source.read_bytes()).hexdigest(),
            "openmpi_version": re.search(r"\d+\.\d+\.\d+", source.name)[0],
        }
        return measure(self.lab, BASELINE, hosts, {**variables, **packages, "cuda": cuda})

    def floor(self, hosts):
        return measure(self.lab, FLOOR, hosts, {})

    def converge(self):
        """Both playbooks run on the first host, and the others get a copy."""
        for playbook in (self.us, self.baseline, self.us):
            playbook(self.hosts[:1])
        self.copy_first_host()

    def copy_first_host(self):
        """Give the other hosts what has changed on the first, which is much quicker than a run."""
        lab, first = self.lab, self.hosts[0]
        changes = (line.split(" ", 1) for line in lab.docker("diff", lab.container(first)).stdout.splitlines())
        paths = "".join(f"{path}\n" for kind, path in changes if kind != "D" and not _NOT_COPIED.match(path))
        pack = "grep -v /var/lib/apt/lists/lab-server | tar --no-recursion -T - -czf /run/lab/stack.tgz"
        lab.root(first, pack, input=paths)
        # The prefix has a note of which installs its host uses.
        unpack = f"tar -C / -xf /run/lab/stack.tgz && sed -i s/{first}/$HOSTNAME/ /usr/local/gpufleet/hosts/*"
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda host: lab.root(host, unpack), self.hosts[1:]))

    def reruns(self, hosts, names, count):
        """In turn. Each starts with its SSH connections open, as all but the first task of a run would."""
        rows = {name: [] for name in names}
        for _round in range(count):
            self.floor(hosts)
            for name in names:
                rows[name].append(getattr(self, name)(hosts))
                assert rows[name][-1].changed == 0, rows[name][-1].output
        return rows


@contextlib.contextmanager
def bench_of(count, image="debian12-bench", **options):
    hosts = [HostSpec(f"node{number:03}", image, **options) for number in range(count)]
    with tempfile.TemporaryDirectory() as folder, Lab(folder, hosts, nvidia=True) as lab:
        yield Bench(lab)


def rerun():
    with bench_of(16) as bench:
        bench.converge()
        times = show("Rerun, 16 hosts", bench.reruns(bench.hosts, ("floor", "us", "baseline"), 3))
        print(f"{times['us'] / times['floor']:.2f} times one ping")
        print(f"{times['baseline'] / times['us']:.2f} times as fast as the baseline")


def node():
    """The rerun with every component on: inventories/slurm-node with NCCL and the Container Toolkit."""
    with bench_of(16, **{**node_services.NODE, "image": "debian12-bench-node"}) as bench:
        lab = bench.lab
        gpus = list(node_services.eight_gpus(lab).values())
        lab.nvidia.repository("debian12").add(container_toolkit.family("1.20.1-1"))
        write_ucx_source(lab.files, "1.99.0", UCX_CONFIGURE.replace("exit 1;", ""))  # The lab's toolkit lacks NVML.
        bench.ours.update({**node_services.publish(lab, "debian12"), **node_services.EXAMPLE}, gdrcopy_version="2.99")
        bench.ours["gpufleet_mirrors"][ucx.UPSTREAM] = lab.shared_url
        bench.ours.update(nccl_version="auto", container_toolkit_version="1.20", container_toolkit_cdi=False)
        bench.ours.update(openmpi_cuda_aware_ucx_version="1.99.0")
        bench.ours.update(openmpi_cuda_aware_ucx_configure_args="--without-verbs --without-rdmacm")
        bench.us(bench.hosts[:1])
        bench.copy_first_host()
        for each in gpus[1:]:
            each.put(gpus[0].state())
        bench.us(bench.hosts)  # For the files that have the host's name in them, and the device files.
        bench.us(bench.hosts)  # For the links to those in /dev/char.
        times = show("Rerun with every component on, 16 hosts", bench.reruns(bench.hosts, ("floor", "us"), 3))
        print(f"{times['us'] / times['floor']:.2f} times one ping")


def scale():
    with bench_of(100) as bench:
        bench.converge()
        few, many = (
            show(f"Rerun, {count} hosts", bench.reruns(bench.hosts[:count], ("floor", "us"), 3)) for count in (10, 100)
        )
        print(f"{many['us'] / few['us']:.2f} times the time")


def first():
    """Each row has bare hosts and an empty cache."""
    with bench_of(19) as bench:
        wheels, rows, unused = bench.from_wheels(), {}, iter(bench.hosts)
        bundle = {"gpufleet_bundle": f"{bench.lab.shared_url}/bundle"}

        def install(name, count, **variables):
            shutil.rmtree(bench.folder / "cache", ignore_errors=True)
            (bench.folder / "lock").unlink(missing_ok=True)
            rows[name] = [bench.us([next(unused) for _ in range(count)], **variables)]
            return len(re.findall(r": building Open MPI \d", rows[name][0].output))

        builds = {
            "wheels, 1 host": install("wheels, 1 host", 1, **wheels),
            "wheels, 8 hosts": install("wheels, 8 hosts", 8, **wheels),
            "wheels, 8 hosts, direct": install("wheels, 8 hosts, direct", 8, **wheels, gpufleet_delivery="direct"),
            "packages, 1 host": install("packages, 1 host", 1),
        }
        shutil.rmtree(bench.folder / "cache")
        (bench.folder / "lock").unlink()
        rows["export"] = [bench.us([next(unused)], EXPORT, gpufleet_bundle=bench.lab.files / "bundle")]
        for host in bench.hosts[1:17]:
            bench.lab.root(host, _UNDO_WHEELS)
        unused = iter(bench.hosts[1:9])
        builds["bundle, 8 hosts"] = install("bundle, 8 hosts", 8, **bundle)
        rows["baseline, 8 hosts"] = [bench.baseline(bench.hosts[9:17])]
        rows["floor, 8 hosts"] = [bench.floor(bench.hosts[9:17])]
        show("First install", rows)
        print("Builds of Open MPI:", builds)


_UNDO_WHEELS = """cd /usr/local && rm -rf cuda* cudnn tensorrt openmpi gpufleet* /etc/*.d/*gpufleet* /var/lib/gpufleet
: >/etc/environment && ldconfig"""


def archive():
    with bench_of(2) as bench:
        small = archives.cudnn(bench.folder, "9.14.0.64", "13")
        big = bench.lab.files / small.name.replace(".tar.xz", ".tar.gz")
        with tarfile.open(small) as source, tarfile.open(big, "w:gz", compresslevel=0) as tar:
            for member in source:
                tar.addfile(member, source.extractfile(member) if member.isreg() else None)
            filler = tarfile.TarInfo(f"{source.getnames()[0].partition('/')[0]}/lib/libcudnn_static.a")
            filler.size = 2 * 10**9
            with open("/dev/zero", "rb") as zeros:
                tar.addfile(filler, zeros)
        request = {**leaving_out("tensorrt", "openmpi_cuda_aware"), "cuda_toolkit_components": ["cudart"]}
        request.update(cudnn_source="archive", cudnn_file=f"{bench.lab.shared_url}/{big.name}")
        rows = {
            way: [bench.us([host], watch=host, gpufleet_delivery=way, **request)]
            for way, host in zip(("controller", "direct"), bench.hosts)
        }
        show(f"An archive of {os.path.getsize(big) / 1e9:.1f} GB", rows)
        print("Peak MB on the host:", {way: round(runs[0].host_memory) for way, runs in rows.items()})


def build():
    """The real Open MPI, against NVIDIA's real headers."""
    with bench_of(4) as bench:
        lab, (packaged, founder, newcomer, conventional) = bench.lab, bench.hosts
        source = lab.files / Path(REAL_OPENMPI).name
        with source.open("wb") as stream:
            stream.writelines(mirror.fetch(REAL_OPENMPI, scratch=bench.folder))
        bench.us([packaged], openmpi_cuda_aware_version="none")  # For the lock that the baseline's packages come from.
        real = {**bench.from_wheels(), "openmpi_cuda_aware_file": f"{lab.shared_url}/{source.name}"}
        real["gpufleet_lock"] = bench.folder / "real.lock"
        built, added = (bench.us([host], **real) for host in (founder, newcomer))
        lab.root(founder, "tar -C /usr/local/cuda/ -cf /run/lab/cuda.tar include lib lib64")
        lab.root(conventional, "mkdir /opt/cuda && tar -C /opt/cuda -xf /run/lab/cuda.tar")
        plain = bench.baseline([conventional], source, "/opt/cuda")
        rows = {"us, first host": [built], "us, added host": [added], "baseline, added host": [plain]}
        show("The real Open MPI", {**rows, "floor": [bench.floor([newcomer])]})
        ours = built.tasks["Install what the plan lists"] - added.tasks["Install what the plan lists"]
        theirs = plain.tasks["Configure Open MPI"] + plain.tasks["Build and install Open MPI"]
        print(f"Adding a host: {plain.seconds / added.seconds:.1f} times as fast as the baseline")
        print(f"The build: {ours:.0f} s against {theirs:.0f} s, or {ours / theirs:.2f}")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (rerun, node, scale, first, archive, build)}
    if set(sys.argv[1:]) - set(cases):
        sys.exit(__doc__)
    for name in sys.argv[1:] or cases:
        cases[name]()
