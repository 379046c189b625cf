"""One host's trouble is its own."""

import re

import pytest

from lab import HostSpec, Lab
from support.fleet import Fleet, needs_lab
from support.openmpi_stand_in import write_source

pytestmark = [needs_lab, pytest.mark.slow]
HOSTS = ["down", "one", "two", "three"]
# Whichever host is the first to build meets the trouble. /run/lab is one folder for all.
MAKE = """cat >/usr/local/bin/make <<'END' && chmod +x /usr/local/bin/make
#!/bin/sh
case "$*" in *" -C "*) exec /usr/bin/make "$@" ;; esac  # A part, which the build can do without.
if mkdir /run/lab/{name} 2>/dev/null; then {trouble}; exit 1; fi
exec /usr/bin/make "$@"
END"""


@pytest.mark.parametrize(("name", "trouble"), [("failed", "echo 'cc1: Killed'"), ("unreachable", "pkill -x sshd")])
def test_the_others_finish_when_one_host_is_down_and_the_build_host_is_lost(tmp_path, name, trouble):
    with Lab(tmp_path / "lab", [HostSpec(host, "debian12-build") for host in HOSTS], nvidia=True) as lab:
        fleet = Fleet(lab, tmp_path)
        fleet.sh("down", "pkill -x sshd")
        for host in HOSTS[1:]:
            fleet.sh(host, MAKE.format(name=name, trouble=trouble))
        request = {"openmpi_cuda_aware_version": "5.0", "openmpi_cuda_aware_file": write_source(tmp_path)}
        run = fleet.run(",".join(HOSTS), ok=False, cuda_toolkit_components=["cudart"], **request)

        lost, builder = re.findall(r"(\w+): building Open MPI 5", run.output)
        assert (run.count("unreachable", "down"), run.count(name, lost)) == (1, 1)
        assert run.output.count("did not finish") == 1
        for host in set(HOSTS[1:]) - {lost}:
            assert "mpi_built_with_cuda_support:value:true" in lab.ssh(host, "ompi_info").stdout
        assert builder != lost
