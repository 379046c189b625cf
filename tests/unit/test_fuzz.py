"""A few fixed cases of each fuzz target. tests/fuzz/run.py runs many more."""

import pytest
from fuzz import engine
from fuzz.engine import Target, fault_of
from fuzz.targets import TARGETS

CASES = 40


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_sound_input_is_read_and_damaged_input_is_read_or_refused(target, tmp_path):
    for sample in target.samples:
        target.check(sample, tmp_path)
    for number in range(CASES):
        data = target.case(0, number)
        fault = fault_of(target, data, tmp_path)
        assert fault is None, f"{data!r}\n{fault.trace}"


def test_a_crash_is_a_fault_and_its_input_is_shortened(tmp_path):
    target = Target("ascii", lambda data, _folder: data.decode("ascii"), [], "bytes")
    fault = fault_of(target, b"abc\xffdef", tmp_path)
    assert fault.kind.startswith("UnicodeDecodeError")
    assert engine.shortened(target, b"abc\xffdef", tmp_path, fault) == b"\xff"


def test_a_hang_is_a_fault(tmp_path, monkeypatch):
    def spin(_data, _folder):
        while True:
            pass

    monkeypatch.setattr(engine, "HANG_SECONDS", 0.02)
    assert fault_of(Target("spin", spin, [], "bytes"), b"", tmp_path).kind.startswith("Hang")
