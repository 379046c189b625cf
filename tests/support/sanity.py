"""Run ansible-test sanity on a copy of the collection, with nothing but the package index in reach.

ansible-test needs real files in a folder named ansible_collections/gpufleet/cuda; behind links it finds none.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ansible_test

ROOT = Path(__file__).resolve().parents[2]
# ansible-test would download this script from Ansible's own server.
GET_PIP = """import ensurepip, glob, os, runpy, sys
bundled = [os.path.join(os.path.dirname(ensurepip.__file__), "_bundled"), "/usr/share/python-wheels"]
sys.path[:0] = [wheel for folder in bundled for wheel in glob.glob(folder + "/pip-*.whl")][:1]
arguments = [each for each in sys.argv[1:] if each not in ("--no-setuptools", "--no-wheel")]
sys.argv[1:] = ["install", "--ignore-installed", *arguments]
runpy.run_module("pip", run_name="__main__")
"""


def hand_on_pip_settings(home):
    """ansible-test drops PIP_CERT, PIP_INDEX_URL and the like, but its pip reads this file."""
    sys.path.insert(0, str(ROOT / "collections"))
    from ansible_collections.gpufleet.cuda.plugins.plugin_utils._sources.pip_config import ask_pip

    for_asking = ("quiet", "verbose", "user", "global", "site")  # ask_pip sets these itself.
    settings = {name: " ".join(value.split()) for name, value in ask_pip().items() if name not in for_asking}
    (home / ".pip").mkdir(mode=0o700, exist_ok=True)  # An index's address may hold a password.
    (home / ".pip/pip.conf").write_text("[global]\n" + "".join(f"{name} = {settings[name]}\n" for name in settings))


def main(work):
    internals = Path(ansible_test.__path__[0])
    pip = re.search(r"\bpip='([\d.]+)'", (internals / "_internal/python_requirements.py").read_text())[1]
    script = work / f"home/.ansible/test/cache/get_pip_{pip.replace('.', '_')}.py"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(GET_PIP)
    hand_on_pip_settings(work / "home")

    copy = work / "ansible_collections/gpufleet/cuda"
    shutil.rmtree(copy, ignore_errors=True)
    for name in subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=ROOT, text=True).split(
        "\0"
    ):
        # Tests and scripts are not shipped, and the rules for plugins do not suit them.
        if (ROOT / name).is_file() and not re.match(r"tests/(?!sanity/)|molecule/|scripts/|\.", name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    subprocess.run(["git", "init", "-q"], cwd=copy, check=True)  # Else it asks the clone, which ignores this folder.

    skipped = []
    if "://" in (internals / "_data/requirements/sanity.pylint.txt").read_text():
        print("SKIPPED ansible-test's pylint: this release takes it from outside the package index")
        skipped = ["--skip-test", "pylint"]
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    env = {**os.environ, "HOME": str(work / "home")}
    env.pop("ANSIBLE_COLLECTIONS_PATH", None)
    command = [Path(sys.executable).with_name("ansible-test"), "sanity", "--python", python, *skipped, *sys.argv[2:]]
    return subprocess.run(command, cwd=copy, env=env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
