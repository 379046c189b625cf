import ast
import os
import re
import shlex
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._base import process
from ansible_collections.gpufleet.cuda.plugins.module_utils._diagnostics import apt_keys, package_state
from support import sick_builds, sick_containers, sick_frameworks, sick_traffic
from support import sick_hosts as sick
from support.fixes import fault_of_fix
from support.host_trees import pick

SUBJECTS = (sick_builds, sick_containers, sick_frameworks, sick_traffic)  # Each adds to the cases and the neighbours.


def ids(facts):
    return [finding["id"] for finding in facts["findings"]]


@pytest.mark.parametrize("case", sick.CASES, ids=lambda case: case.change.__name__)
def test_a_fault_is_named_with_its_files_and_nothing_else_is(well, case):
    paths = case.change(well)
    findings = well.facts()["findings"]
    named = [finding for finding in findings if finding["id"] not in case.also]
    assert pick(named, "id", "severity") == [(case.id, case.severity)]
    assert sorted(named[0]["paths"]) == sorted(paths)
    assert len(findings) == 1 + len(case.also)
    assert "secret" not in str(findings)


@pytest.mark.parametrize(
    ("system", "install"),
    [(("ubuntu", "24.04"), "apt-get install docker.io"), (("rhel", "9.4"), "dnf install podman")],
)
def test_the_snap_gives_way_to_an_engine_that_the_distribution_has(well, system, install):
    sick.release(well, *system)
    sick_containers.snap_beside_the_toolkit(well)
    sick.remove(well, "/usr/bin/dockerd")
    (fix,) = [each["fix"] for each in well.facts()["findings"] if each["id"] == "docker-from-snap"]
    assert fix == f"sudo snap disable docker && sudo {install}"


def two_toolkits_and_two_majors(host):
    host.toolkit("/usr/local/cuda-11.8", "11.8")
    host.write("/etc/ld.so.conf.d/z.conf", "/usr/local/cuda-11.8/lib64\n")
    host.library("/usr/lib/libcudnn.so.8.9.7")
    host.deb("libnvinfer8", "8.6.1.6-1+cuda11.8")
    host.deb("libnvinfer10", "10.8.0.43-1+cuda12.8")


def wheels_of_other_versions(host):
    host.cudnn(f"{sick.SITE}/nvidia/cudnn", "9.1.0")
    host.library(f"{sick.SITE}/nvidia/cuda_runtime/lib/libcudart.so.12")
    sick.tensorflow(host, "12.5.1")


def older_gcc_for_nvcc(how):
    def change(host):
        root = sick.default_toolkit(host, "12.1")
        host.write("/usr/bin/g++-12", sick.ELF, 0o755)
        host.write(sick.PROFILE, f"export {how}\n") if how else host.link(f"{root}/nvvm/bin/gcc", "/usr/bin/g++-12")

    return change


def forward_compatibility(host):
    sick.cuda_13_on_570(host)
    host.library("/usr/local/cuda-13.0/compat/libcuda.so.580.95.05", soname="libcuda.so.1")
    host.write(sick.PROFILE, "export LD_LIBRARY_PATH=/usr/local/cuda/compat\n")


def patched_headers(host):
    host.write(sick.debian_13_with_12_8(host)[0], "extern double cospi(double x) noexcept (true);")


def gpu_passed_to_a_virtual_machine(host):
    host.pci("0000:02:00.0", "0x1b38", driver="vfio-pci")


def bridge_excluded(host):
    host.write(sick.docker_bridge(host)[0], "btl_tcp_if_exclude = lo,docker0\n")


def path_above_the_guard(host):
    sick.path_at_the_end_of_bashrc(host)
    host.write("/root/.bashrc", f'PATH={sick.MPI}/bin:$PATH\n[ -z "$PS1" ] && return\n')


def fabric_manager_runs(host):
    sick.service_not_started(host)
    host.link("/run/systemd/units/invocation:nvidia-fabricmanager.service", "4567")


def head_node_with_the_drivers_libraries(host):
    sick.remove(host, "/sys", "/proc/driver", "/var/lib/dpkg", sick.MODULES)
    sick.kernel(host, sick.KERNEL, headers=False, module=False)


def our_tensorflow(host):
    sick.tensorflow(host, "11.8")
    host.write(f"{sick.SITE}/_gpufleet_cuda.pth")


def device_links(host):
    sick.docker_without_device_links(host)
    host.link("/dev/char/195:255", "../nvidiactl")


@pytest.mark.parametrize(
    "change",
    [
        lambda host: None,
        lambda host: host.ldconfig("/usr/local/cuda/lib64"),
        lambda host: sick.source(sick.wsl(host), "wsl-ubuntu/x86_64"),
        sick.source,
        two_toolkits_and_two_majors,
        wheels_of_other_versions,
        *map(older_gcc_for_nvcc, ("", "NVCC_CCBIN=g++-12", "NVCC_PREPEND_FLAGS='-ccbin /usr/bin/g++-12'")),
        forward_compatibility,
        patched_headers,
        gpu_passed_to_a_virtual_machine,
        bridge_excluded,
        path_above_the_guard,
        device_links,
        head_node_with_the_drivers_libraries,
        our_tensorflow,
        fabric_manager_runs,
        *sick.NEIGHBOURS,
    ],
)
def test_what_works_has_no_finding(well, change):
    change(well)
    assert well.facts()["findings"] == []


def test_nvidias_real_key_and_pin(well, data_dir, monkeypatch):
    well.write(sick.LIST, (data_dir / "apt/cuda-ubuntu2204-x86_64.list").read_text().replace("2204", "2404"))
    well.write("/etc/apt/preferences.d/cuda-repository-pin-600", (data_dir / "apt/cuda-repository-pin-600").read_text())
    well.write(sick.KEYRING, (data_dir / "apt/cuda-archive-keyring.gpg").read_bytes())
    assert well.facts()["findings"] == []
    # The retired key is not to be had, so the real one plays its part.
    monkeypatch.setattr(apt_keys, "RETIRED", apt_keys.CURRENT[0])
    monkeypatch.setattr(apt_keys, "CURRENT", apt_keys.CURRENT[::-1])
    assert ids(well.facts()) == ["repo-key-retired"]


def test_a_name_from_the_host_stays_one_word_of_the_fix(well):
    file = "/etc/ld.so.conf.d/a b;$(c).conf"
    well.write(file, "/usr/local/cuda-9.0/lib64\n")
    (finding,) = well.facts()["findings"]
    assert shlex.split(finding["fix"]) == ["sudo", "sed", "-i", "1s/^/# /", file, "&&", "sudo", "ldconfig"]


@pytest.mark.parametrize(
    "fix",
    [
        "",
        "Reboot.",
        "Take that line out: sudo sed -i 1d /etc/profile",
        "sudoedit /etc/profile",
        "sudo ldconfig  # and log in again",
        "sudo ldconfig && then reboot",
        "sudo ldconfig && ansible-playbook gpufleet.cuda.site",
        "ansible-playbook gpufleet.cuda.site -e no_such_variable=1",
        "sudo sed -i 1d /etc/ld.so.conf.d/00-gpufleet.conf",
        "echo 'unclosed",
    ],
)
def test_the_guard_refuses_what_is_no_command_or_edits_our_files(fix):
    assert fault_of_fix({"id": "any", "fix": fix})


def test_gpu_lost(answering):
    answering.pci("0000:02:00.0", "0x2330", driver="nvidia")
    assert pick(answering.facts()["findings"], "id", "paths") == [("gpu-lost", ["/sys/bus/pci/devices/0000:02:00.0"])]


def test_toolkit_newer_than_driver(answering):
    sick.default_toolkit(answering, "13.2")
    answering.ldconfig("/usr/local/cuda/lib64")
    assert pick(answering.facts()["findings"], "id", "severity") == [("toolkit-newer-than-driver", "info")]


def test_device_not_accessible(answering, monkeypatch):
    answering.write("/dev/nvidiactl", mode=0o666)
    answering.write("/dev/nvidia-uvm", mode=0o666)
    monkeypatch.setattr(os, "access", lambda *_rest: False)
    assert ids(answering.facts()) == []  # As in a job that has not been given the GPUs.
    answering.write("/dev/nvidiactl", mode=0o600)
    assert pick(answering.facts()["findings"], "id", "fix") == [
        ("device-not-accessible", "sudo chmod a+rw /dev/nvidiactl")
    ]


def test_disk_nearly_full(answering, monkeypatch):
    monkeypatch.setattr(package_state, "LITTLE_SPACE", 2 << 30)
    monkeypatch.setattr(
        os, "statvfs", lambda _path: SimpleNamespace(f_bavail=10**6, f_frsize=1000, f_blocks=9, f_flag=0)
    )
    finding = answering.facts()["findings"][0]
    assert (finding["id"], "/usr/local has 1.0 GB free" in finding["message"]) == ("disk-nearly-full", True)


def test_an_mpi_that_cannot_describe_itself(answering, monkeypatch):
    answering.library("/opt/broken/lib/libmpi.so.40")
    answering.script("/opt/broken/bin/ompi_info", "")
    monkeypatch.setattr(process, "run", lambda _argv, **_limits: process.Result(127, "libhwloc.so.15: cannot open"))
    assert pick(answering.facts()["findings"], "id", "paths") == [("ompi-info-failed", ["/opt/broken/bin/ompi_info"])]


def test_a_closed_folder_is_not_a_missing_one(well, monkeypatch):
    well.write(sick.PROFILE, "PATH=$PATH:/opt/closed/cuda/bin\n")
    well.write("/opt/closed/cuda/bin/tool")
    lstat = os.lstat

    def closed(path, **options):
        if "/opt/closed/" in str(path):
            raise PermissionError(13, "Permission denied")
        return lstat(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", closed)
        assert pick(well.facts()["findings"], "id", "paths") == [("permission-denied", ["/opt/closed"])]


def sources(root):
    """The hosts' code, less the benchmark's, whose findings have a page of their own."""
    paths = (root / "plugins/module_utils").rglob("*.py")
    return [path for path in paths if not re.search("benchmark|_selftest", str(path.relative_to(root)))]


def test_no_fix_in_the_source_is_prose(pytestconfig):
    """Also those that no tree can bring about, such as the probes'. A sentence begins with a capital."""
    prose = []
    for path in sources(pytestconfig.rootpath):
        text = path.read_text()
        calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)) if "Finding(" in text else ()
        for call in (call for call in calls if ast.unparse(call.func) == "Finding" and call.args):
            name, fix = ast.unparse(call.args[0]).strip("'"), ast.unparse(call.args[-1])
            # A variable stands for the last value that the lines above have given it.
            above = "\n".join(text.split("\n")[: call.lineno])
            fix = [fix, *re.findall(rf"\b{re.escape(fix)} = \(?\s*(.*)", above)][-1]
            if re.match(r"""f?["'][A-Z]|.*sudoedit""", fix):
                prose.append(name)
    assert prose == []


def test_every_finding_is_documented_with_its_severities_and_tested(pytestconfig):
    root = pytestconfig.rootpath
    source = "".join(path.read_text() for path in sources(root))
    made = {}
    for name, rest in re.findall(r'\bFinding\(\s*"([\w-]+)",([^,]+),', source):
        made.setdefault(name, set()).update(re.findall(r'"(info|warning|error)"', rest))
    assert len(re.findall(r"(?<!class )\bFinding\(", source)) == len(re.findall(r'\bFinding\(\s*"', source))
    rows = re.findall(r"^\| `([\w-]+)` \| ([a-z, ]+) \|", (root / "docs/troubleshooting.md").read_text(), re.M)
    on_controller = "".join(path.read_text() for path in (root / "plugins/plugin_utils").rglob("*.py"))
    rows = [row for row in rows if row[0] in made or f'"{row[0]}"' not in on_controller]  # The report adds some.
    assert sorted((name, set(severities.split(", "))) for name, severities in rows) == sorted(made.items())
    tests = "".join(path.read_text() for part in ("facts", "probes") for path in root.glob(f"tests/unit/{part}/*.py"))
    assert [name for name in made if f'"{name}"' not in tests and name not in {case.id for case in sick.CASES}] == []
