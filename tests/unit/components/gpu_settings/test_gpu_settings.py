"""The variables, the GPUs' ranges, and what is restored."""

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._base.errors import GpufleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._base.steps import take
from ansible_collections.gpufleet.cuda.plugins.module_utils._components.gpu_settings import apply, boot, record, verify
from ansible_collections.gpufleet.cuda.plugins.module_utils._components.gpu_settings import gpus as module
from ansible_collections.gpufleet.cuda.plugins.module_utils._components.gpu_settings.survey import survey
from ansible_collections.gpufleet.cuda.plugins.module_utils._facts.smi_commands import asking_once, query_gpus
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.boot_units import BootUnit
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.changes import InstallContext
from ansible_collections.gpufleet.cuda.plugins.module_utils._model.plan import ComponentPlan, HostPlan
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._model.catalog import load_catalog
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._planning.request import read_request
from support.stand_in_gpus import LocalGpus


def options(**variables):
    named = {f"gpu_settings_{name}": value for name, value in variables.items()}
    return read_request(named, ["gpu_settings"], load_catalog()).options["gpu_settings"]


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    """The unit is left to the tests in the lab, since it goes into /etc."""
    for user in (apply, record):
        monkeypatch.setattr(user, "RECORD", str(tmp_path / "record.json"))
    monkeypatch.setattr(module, "LOCKS", tmp_path / "locks.json")
    monkeypatch.setattr(BootUnit, "steps", lambda self, **_how: [])
    return LocalGpus(tmp_path, monkeypatch, "H100", "H100")


def converge(*, rebooted=False, reboot_timeout=0, **variables):
    plan = ComponentPlan("gpu_settings", (), "root", reboot_timeout=reboot_timeout, options=options(**variables))
    changes = apply.changes(plan, InstallContext(HostPlan("", "/", "/", ()), rebooted=rebooted))
    take(changes.steps)
    return [step.description for step in changes.steps if step.kind != "write"], changes.reboot, changes.finish()


@pytest.mark.parametrize(
    ("name", "spellings", "value"),
    [
        ("power_limit", [450, 450.0, "450 W", "450.00w"], "450"),
        ("clocks", [1500, "1500 MHz", [1500, 1500]], "1500,1500"),
        ("clocks", ["1200-1800", "1200, 1800", [1200, 1800], "1200MHz - 1800MHz"], "1200,1800"),
        ("compute_mode", ["Exclusive_Process", "exclusive-process"], "EXCLUSIVE_PROCESS"),
        ("ecc", [False, "off", 0, "Disabled"], "DISABLED"),
        ("power_limit", ["none", False], ""),
    ],
)
def test_spellings(name, spellings, value):
    assert [options(**{name: each}) for each in spellings] == [{name: {"all": value}}] * len(spellings)


@pytest.mark.parametrize(
    ("name", "value"),
    [("power_limit", "80%"), ("power_limit", True), ("clocks", "1800-1200"), ("compute_mode", 3), ("ecc", 2)],
)
def test_mistakes(name, value):
    with pytest.raises(GpufleetError, match=f"gpu_settings_{name} has {value!r}. Give "):
        options(**{name: value})


def test_values_are_held_against_each_gpus_range(gpus):
    wanted = options(power_limit={"all": 800, 1: 700, 2: 300}, clocks="300-1500")
    assert [text.partition(". ")[0] for text in survey(wanted, {})["refusals"]] == [
        "gpu_settings_power_limit names GPU 2, and this host has only GPU 0,1.",
        "gpu_settings_power_limit asks for power limit 800 W, but GPU 0 (NVIDIA H100 80GB HBM3) takes 200 to 700 W",
        "gpu_settings_clocks asks for clocks 300-1500 MHz, but GPU 0,1 (NVIDIA H100 80GB HBM3) takes 345 to 1980 MHz",
    ]
    assert gpus.changes() == []


@pytest.mark.slow
def test_each_setting_goes_back_to_what_was_there_before_us_also_after_a_boot(gpus):
    gpus.edit(0, power=650.0)
    converge(power_limit=500, clocks=1500)
    converge(power_limit=400, clocks=1500, compute_mode={1: "prohibited"})
    gpus.reboot()
    assert verify.check(None, None).reason.startswith("It lacks power limit 400 W on GPU 0,1; compute mode prohibited")
    assert boot.main() == 0
    assert gpus.values("power", "clocks", "mode") == [(400, "1500,1500", "Default"), (400, "1500,1500", "Prohibited")]
    steps = converge(power_limit={1: 400}, clocks={0: 1500}, compute_mode={1: "prohibited"})[0]
    assert steps == ["restore power limit 650 W on GPU 0", "restore clocks unlocked on GPU 1"]
    assert gpus.values("power", "clocks", "mode") == [(650, "1500,1500", "Default"), (400, None, "Prohibited")]
    gpus.edit(0, power=600.0)
    assert converge(power_limit={1: 400}, clocks={0: 1500}, compute_mode={1: "prohibited"})[0] == []


def test_all_done_is_not_believed(gpus):
    with pytest.raises(GpufleetError, match=r"GPU 0 did not take memory clocks 1593 MHz. .*\n.*is not supported"):
        converge(memory_clocks=1593)
    gpus.fail("-pl", "All done.", 0)
    with pytest.raises(GpufleetError, match="GPU 0 did not take power limit 300 W"):
        converge(power_limit=300)
    assert record.read_settings_record().wanted == {}


@pytest.mark.slow
def test_ecc_needs_a_reboot_unless_it_is_taken_back_first(gpus):
    why = "ECC changes on GPU 0."
    assert converge(ecc={0: False}) == (["set ECC disabled on GPU 0"], why, "")
    assert converge(ecc={0: False}, reboot_timeout=60) == ([f"reboot: {why}"], "", why)
    with pytest.raises(GpufleetError, match="The reboot did not help"):
        converge(ecc={0: False}, reboot_timeout=60, rebooted=True)
    assert converge(ecc="none", reboot_timeout=60) == (["restore ECC enabled on GPU 0"], "", "")


@pytest.mark.parametrize(("mode", "idle"), [("exclusive_process", True), ("default", False)])
def test_a_mode_that_can_lock_a_job_out_needs_idle_gpus(gpus, mode, idle):
    gpus.edit(0, mode="Prohibited")
    plan = ComponentPlan("gpu_settings", (), "root", options=options(compute_mode=mode))
    changes = apply.changes(plan, InstallContext(HostPlan("", "/", "/", ())))
    assert (changes.steps[0].description.startswith("set compute mode"), changes.needs_idle_gpus) == (True, idle)


def test_a_look_asks_each_question_once_and_a_change_after_it_is_seen(gpus):
    with asking_once():
        before = query_gpus("power.limit")
        assert query_gpus("power.limit") == before != query_gpus("name")
    assert len(gpus.sh("cat calls").splitlines()) == 2
    converge(power_limit=450)
    assert query_gpus("power.limit")[0] == ["450.00"] != before[0]
