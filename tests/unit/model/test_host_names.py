import random
import re

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._model.host_names import format_hosts


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("", ""),
        ("gpu04 gpu03 gpu03", "gpu03, gpu04"),
        ("gpu10 gpu9", "gpu9, gpu10"),
        (" ".join(f"gpu{n:02}" for n in range(1, 65)), "gpu[01-64]"),
        ("head gpu8 gpu9 gpu10 gpu12", "gpu[8-10,12], head"),
        ("n1 n01 n2 n02", "n[1-2,01-02]"),
        ("a1.dc2.org a2.dc2.org a3.dc2.org", "a[1-3].dc2.org"),
        ("r1-n1 r1-n2 r1-n3 r2-n1 r2-n2 r2-n3", "r1-n[1-3], r2-n[1-3]"),
        ("10.0.0.1 10.0.0.2 10.0.0.3", "10.0.0.[1-3]"),
        ("a b c d e f g h i j", "a, b, c, d, e, f, g, h and 2 more"),
        (" ".join(f"n{n}" for n in range(1, 40, 2)), "n[1,3,5,7,9,11,13,15] and 12 more"),
    ],
)
def test_names_are_folded(names, folded):
    assert format_hosts(names.split()) == folded


def unfolded(text):
    for before, ranges, after in re.findall(r"([^\[ ]+?)(?:\[(.*?)\]([^, ]*))?(?:, |$)", text):
        for span in ranges.split(","):
            first, _dash, last = span.partition("-")
            numbers = [str(n).zfill(len(first)) for n in range(int(first), int(last) + 1)] if last else [first]
            yield from (before + number + after for number in numbers)


def test_folding_loses_and_invents_no_name():
    dice = random.Random(1)
    for _round in range(200):
        shapes = ["gpu{}", "gpu{:02}", "gpu{:03}", "r{1}-n{0}", "n{0}.dc{1}", "head"]
        names = {dice.choice(shapes).format(dice.randrange(14), dice.randrange(2)) for _name in range(60)}
        assert sorted(unfolded(format_hosts(names, most=None))) == sorted(names)


def test_a_name_may_have_any_number_of_digits():
    long = "gpu" + "9" * 5000
    assert format_hosts([long, "gpu2"]) == f"gpu2, {long}"
