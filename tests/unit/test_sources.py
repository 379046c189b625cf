import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpufleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._files import sha256_of
from ansible_collections.gpufleet.cuda.plugins.module_utils._web import Web
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog import load_catalog
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._model import File, NoBuild, Platform, Want
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._progress import Progress
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._run_state import RunState
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._settings import read_settings
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._sources.archive import DOWNLOADS, ArchiveSource
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._sources.openmpi import UPSTREAM, OpenMpiSource
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._sources.pip_config import parse_config_list
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._supplier import Supplier
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._versions import Spec, Version
from support.playbook import NOWHERE
from support.server import answer
from support.wheels import Index

V = Version.of
X86 = Platform("debian-12-x86_64", "x86_64", V("2.36"))
ARM = Platform("debian-12-aarch64", "aarch64", V("2.36"))


def want(role, source, version="auto", **more):
    return Want(role, (Spec(version),), source, **more)


@pytest.fixture
def supplier(tmp_path, server):
    def make(index=f"{server.url}/simple", **more):
        settings = read_settings({"gpufleet_cache": str(tmp_path / "cache"), "gpufleet_wheel_index": index, **more}, [])
        return Supplier(settings, RunState(tmp_path / "run"), Progress(print, tmp_path / "stamp"))

    return make


def nccl_files(supplier, version, platform=X86):
    return supplier.sources["nccl", "wheel"].files(want("nccl", "wheel"), 13, V(version), platform)


def test_previews_withdrawn_files_and_other_platforms_are_passed_over(server, supplier):
    names = {
        "0.0.0a0-py2.py3-none-any": False,
        "2.28.3-py3-none-manylinux2014_x86_64": False,
        "2.28.3.post1-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64": False,
        "2.28.3-py3-none-win_amd64": False,
        "2.29.2-py3-none-manylinux_2_39_x86_64": False,
        "2.30.0.dev5-py3-none-manylinux_2_27_x86_64": False,
        "2.31.0-py3-none-manylinux_2_27_x86_64": "broken",
    }
    files = [
        {"filename": f"nvidia_nccl_cu13-{name}.whl", "url": name, "hashes": {"sha256": "a" * 64}, "yanked": yanked}
        for name, yanked in names.items()
    ]
    server.faults["/nvidia-nccl-cu13/"] = answer(json.dumps({"files": files}).encode())
    wheels = supplier()
    assert set(wheels.sources["nccl", "wheel"].versions(want("nccl", "wheel"), 13)) == {V("2.28.3"), V("2.29.2")}
    assert ".post1-" in nccl_files(wheels, "2.28.3")[0].name
    for version, platform in (("2.28.3", ARM), ("2.29.2", X86)):
        with pytest.raises(NoBuild, match=f"has no wheel for {platform.name}"):
            nccl_files(wheels, version, platform)


def test_a_size_that_the_index_lacks_is_asked_of_the_server(server, supplier):
    wheel = Index(server.folder).add("nvidia-nccl-cu13", "2.28.9", {"a": "b"})
    (file,) = nccl_files(supplier(), "2.28.9")
    assert (file.size, supplier().with_sizes([file])[file].size) == (None, wheel.stat().st_size)
    assert server.fetched(".whl") == []


def test_many_hosts_at_once_cause_one_download_and_a_damaged_copy_another(server, supplier):
    wheel = Index(server.folder).add("nvidia-nccl-cu13", "2.28.3", {"a": "b"}, tag="py3-none-linux_x86_64")
    (file,) = nccl_files(supplier(), "2.28.3")
    with ThreadPoolExecutor(8) as pool:
        (path,) = set(pool.map(lambda _: supplier().fetch(file), range(8)))
    assert (len(server.fetched(".whl")), len(server.fetched("/"))) == (1, 1)
    (path.parent / "rot").write_text("rot")
    (path.parent / "rot").replace(path)
    assert supplier().fetch(file).read_bytes() == wheel.read_bytes()


def test_an_indexs_password_is_sent_to_it_alone_and_never_shown(server, supplier):
    wheel = Index(server.folder).add("nvidia-nccl-cu13", "2.28.3", {"a": "b"}, tag="py3-none-linux_x86_64")
    private = supplier(server.url.replace("://", "://me:p%40ss@") + "/simple")
    server.faults[wheel.name] = answer(b"", status=302, headers=[("Location", f"{server.url}/elsewhere")])
    with pytest.raises(GpufleetError, match="the server answered 404") as raised:
        private.fetch(nccl_files(private, "2.28.3")[0])
    assert "p%40ss" not in str(raised.value)
    basic = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert [headers.get("Authorization") for _, _, headers in server.requests] == [basic, basic, None]


def test_the_proxy_carries_downloads(server, supplier, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    server.faults[f"{NOWHERE}/file"] = answer(b"through the proxy")
    assert (
        supplier(gpufleet_proxy=server.url).fetch(File("file", "url", f"{NOWHERE}/file")).read_text()
        == "through the proxy"
    )


def test_a_passing_fault_is_retried_and_a_login_page_is_named(server, supplier):
    (server.folder / "file").write_text("whole")
    server.faults["/file"] = lambda handler: (server.faults.clear(), answer(b"", status=503)(handler))[1]
    assert (
        supplier().fetch(File("file", "url", f"{server.url}/file", sha256_of(server.folder / "file"))).read_text()
        == "whole"
    )
    (server.folder / "cudnn.tar.xz").write_text("\n<!DOCTYPE html><title>Log in</title>")
    with pytest.raises(GpufleetError, match=r"cudnn\.tar\.xz is a web page"):
        supplier().fetch(File("cudnn.tar.xz", "url", (server.folder / "cudnn.tar.xz").as_uri()))


def test_long_work_keeps_speaking(tmp_path):
    lines, twice = [], threading.Event()

    def show(line):
        lines.append(line)
        if len(lines) == 2:
            twice.set()

    with Progress(show, tmp_path / "stamp", interval=0.03).of(lambda: "node1: building"):
        assert twice.wait(60)
    assert lines[0].startswith("  node1: building (0:")


def test_pips_environment_overrides_its_files():
    listing = ":env:.index-url='http://env'\nglobal.index-url='http://file'\ninstall.cert='/a b'\nlist.cert='/no'\n"
    assert parse_config_list(listing) == {"index-url": "http://env", "cert": "/a b"}


@pytest.mark.parametrize(("reachable", "kinds"), [(True, ["url", "debian"]), (False, ["debian", "url"])])
def test_open_mpi_comes_from_debians_mirror_only_if_upstream_is_out_of_reach(server, reachable, kinds):
    for name in (
        "/v5.0/openmpi-5.0.7.tar.bz2",
        "/v5.0/openmpi-5.0.8.tar.bz2",
        "/debian/pool/main/o/openmpi/openmpi_5.0.7.orig.tar.xz",
    ):
        server.faults[name] = answer(b"source")
    web = Web({UPSTREAM: server.url if reachable else NOWHERE})
    source = OpenMpiSource(web, load_catalog(), lambda: [f"{server.url}/other", f"{server.url}/debian"])
    asked = want("openmpi_cuda_aware", "archive")
    files = source.files(asked, None, V("5.0.7"), X86)
    assert [file.kind for file in files] == kinds
    assert {file.sha256[:8] for file in files} == {"119f2009", "97f10c04"}
    if reachable:
        assert source.files(asked, None, V("5.0.8"), X86)[0].name == "openmpi-5.0.8.tar.bz2"
    else:
        with pytest.raises(NoBuild, match="could not be fetched"):
            source.files(asked, None, V("5.0.8"), X86)


@pytest.fixture
def redist(server, data_dir):
    for product in ("cuda", "cudnn"):
        (server.folder / product).mkdir()
        (server.folder / product / "redist").symlink_to(data_dir.absolute() / "redistrib" / product)
    return ArchiveSource(Web({DOWNLOADS: server.url}), load_catalog())


@pytest.mark.parametrize(("platform", "key"), [(X86, "linux-x86_64"), (ARM, "linux-sbsa")])
def test_every_real_cuda_manifest_gives_a_toolkit_and_no_driver(redist, data_dir, platform, key):
    versions = redist.versions(want("cuda_toolkit", "archive"), None)
    assert len(versions) == len(list((data_dir / "redistrib/cuda").iterdir())) > 0
    for version in versions:
        manifest = json.loads((data_dir / f"redistrib/cuda/redistrib_{version}.json").read_text())
        files = {
            file.name.split("-")[0]: file
            for file in redist.files(want("cuda_toolkit", "archive"), None, version, platform)
        }
        assert {"cuda_nvcc", "cuda_cudart", "cuda_cccl", "libcublas", "libcufft"} <= set(files)
        assert not {"nvidia_driver", "fabricmanager", "libnvidia_nscq", "cuda_compat", "nvidia_fs"} & set(files)
        for name, file in files.items():
            entry = manifest[name][key]
            assert (file.address, file.sha256, str(file.size)) == (
                f"{DOWNLOADS}/cuda/redist/{entry['relative_path']}",
                entry["sha256"],
                entry["size"],
            )


def test_a_subset_of_a_real_manifest_brings_what_it_needs(redist):
    files = redist.files(want("cuda_toolkit", "archive", components=("nvcc",)), None, V("13.0.2"), X86)
    assert {file.name.split("-")[0] for file in files} == {
        "cuda_nvcc",
        "cuda_cudart",
        "cuda_cccl",
        "cuda_crt",
        "cuda_culibos",
        "libnvvm",
    }


def test_every_real_cudnn_manifest_gives_the_build_for_the_cuda_asked(redist, data_dir):
    versions = redist.versions(want("cudnn", "archive"), 12)
    assert len(versions) == len(list((data_dir / "redistrib/cudnn").iterdir())) > 0
    for version in versions:
        (file,) = redist.files(want("cudnn", "archive"), 12, version, X86)
        assert file.name.startswith(f"cudnn-linux-x86_64-{version}.")
        assert file.name.endswith("_cuda12-archive.tar.xz")
    assert V("9.10.2.21") in redist.versions(want("cudnn", "archive", "9.10.2.21"), 12)
    with pytest.raises(NoBuild, match="CUDA 13"):
        redist.files(want("cudnn", "archive"), 13, V("9.10.2"), X86)


def test_tensorrts_address_is_worked_out_as_in_the_real_list(data_dir):
    manifest = json.loads((data_dir / "redistrib/tensorrt/handmade_10.14.1.json").read_text())
    real = manifest["tensorrt"]["linux-x86_64"]["cuda12"]["relative_path"]
    asked = want("tensorrt", "archive", "10.14.1.48-1+cuda12.9")
    (file,) = ArchiveSource(Web(), load_catalog()).files(asked, 12, V("10.14.1.48"), X86)
    assert file.address.endswith(f"/machine-learning/{real}")


@pytest.mark.parametrize(
    ("name", "version", "cuda"),
    [
        ("cudnn-linux-x86_64-8.9.6.50_cuda12-archive.tar.xz", "8.9.6.50", 12),
        ("cudnn-11.3-linux-x64-v8.2.1.32.tgz", "8.2.1.32", 11),
        ("nccl_2.29.3-1+cuda12.9_x86_64.txz", "2.29.3", 12),
        ("TensorRT-10.14.1.48.Linux.x86_64-gnu.cuda-12.9.tar (1).gz", "10.14.1.48", 12),
    ],
)
def test_a_users_archive_is_known_by_its_name(name, version, cuda):
    source, asked = ArchiveSource(Web(), load_catalog()), want("cudnn", "archive", file_name=name)
    assert source.versions(asked, cuda) == [V(version)]
    assert source.files(asked, cuda, V(version), X86)[0].name == name
    with pytest.raises(NoBuild, match=f"is built for CUDA {cuda}, and the toolkit is CUDA 13"):
        source.files(asked, 13, V(version), X86)
    with pytest.raises(NoBuild, match="is built for x"):
        source.files(asked, cuda, V(version), ARM)
