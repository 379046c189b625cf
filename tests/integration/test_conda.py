"""site.yml on this machine with the source conda: from conda-forge itself, and from a channel of stand-ins."""

import shutil

import pytest

from support.bundles import EXPORT
from support.conda_channel import Channel
from support.playbook import NOWHERE, ROOT, snapshot
from support.wheels import CACHE, PRINT_CUDNN

PROGRAMS = ROOT / "tests/programs"
PRINT_CUDART = """
printf '#include <cuda_runtime.h>\\n#include <stdio.h>\\n' > runtime.c
echo 'int main(void) { printf("%d %s", CUDART_VERSION, cudaGetErrorName(0)); }' >> runtime.c
"""


@pytest.fixture
def real(site):
    site.variables.update(gpufleet_source="conda", gpufleet_cache=CACHE / "conda", cudnn_version="none")
    return site


def check_toolkit(site, series):
    number = "{}0{}0".format(*series.split("."))
    site.shell(f"nvcc {PROGRAMS}/kernel.cu -lcuda -Xlinker --as-needed")
    assert site.shell("./a.out") == f"cuda {number}\n"
    cmake = site.shell(f"{shutil.which('cmake')} -S {PROGRAMS} -B build && make -C build && rm -r build")
    assert f"toolkit {series}." in cmake
    flags = f"$(PKG_CONFIG_PATH=$CUDA_HOME/lib64/pkgconfig pkg-config --cflags --libs cudart-{series})"
    plain = f"{PRINT_CUDART} env -i PATH=/usr/bin gcc runtime.c {flags} && ./a.out"
    assert site.shell(plain) == f"{number} cudaSuccess"


def test_real_cuda_12_compiles_by_nvcc_cmake_and_pkg_config(real):
    real.variables.update(cuda_toolkit_version="12.4", cuda_toolkit_components=["nvcc", "cuobjdump"])
    assert "localhost: now has CUDA 12.4.1." in real.run()
    check_toolkit(real, "12.4")
    assert "sm_80" in real.shell(f"nvcc -arch=sm_80 {PROGRAMS}/kernel.cu && cuobjdump --list-elf a.out")
    assert "://" not in real.lock.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("series", ["12.1", "12.9", "13.2"])
def test_the_oldest_and_the_newest_real_compilers(real, series):
    real.run(cuda_toolkit_version=series, cuda_toolkit_components=["nvcc"])
    check_toolkit(real, series)


@pytest.mark.slow
def test_a_whole_real_toolkit_with_cudnn_8(real):
    real.variables.update(cuda_toolkit_version="12.8", cuda_toolkit_components=None, cudnn_version="8.9")
    assert "comes without OpenCL and the Nsight profilers" in real.run()
    check_toolkit(real, "12.8")
    assert real.shell(PRINT_CUDNN) == "8907"
    assert "not found" not in real.shell("ldd $CUDNN_ROOT/lib64/*.so")
    source = "#include <cublas_v2.h>\\nint main() { int v; cublasGetProperty(MAJOR_VERSION, &v); return v != 12; }"
    real.shell(f"printf '{source}' >blas.cu && nvcc blas.cu -lcublas_static -lcublasLt_static -lculibos && ./a.out")
    real.shell("echo '#include <nvtx3/nvToolsExt.h>' | gcc -fsyntax-only -x c -")
    assert "Compute Sanitizer" in real.shell("compute-sanitizer --version")
    assert not list(real.prefix.glob("cuda/lib/libOpenCL*"))
    assert real.run().count("changed") == 0


def test_lock_dry_run_repair_bundle_and_purge_treat_it_like_any_source(site, server, index):
    channel = Channel(server.folder / "channel")
    channel.add_toolkit("12.8.1", "12.8.90")
    channel.add_cudnn("9.10.2.21", 12)
    index.add_nccl("2.27.7", cuda=12)
    site.variables.update(gpufleet_source="conda", gpufleet_conda_channel=f"{server.url}/channel")
    site.variables.update(cuda_toolkit_version="12.8", nccl_version="2")
    assert f"would link {site.prefix}/cuda to cuda-12.8" in site.run("--check")
    assert (site.prefix.exists(), site.lock.exists(), server.fetched(".conda")) == (False, False, [])

    assert "now has CUDA 12.8.1, cuDNN 9.10.2.21, NCCL 2.27.7." in site.run()
    assert "127.0.0.1" not in site.lock.read_text()
    files = snapshot(site.prefix).keys()
    channel.add_cudnn("9.11.0.98", 12)
    (site.prefix / "cudnn/lib/libcudnn.so.9").unlink()
    server.requests.clear()
    site.run(gpufleet_locked=True)
    assert (snapshot(site.prefix).keys(), server.requests) == (files, [])

    bundle = site.folder / "bundle"
    site.run(playbook=EXPORT, gpufleet_bundle=bundle)
    site.run(playbook=ROOT / "playbooks/purge.yml", cuda_purge_confirm=True)
    assert not list(site.prefix.glob("*"))
    shutil.rmtree(site.cache)
    site.lock.unlink()
    site.run(gpufleet_bundle=bundle, gpufleet_conda_channel=NOWHERE)
    assert snapshot(site.prefix).keys() == files
