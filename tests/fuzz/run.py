"""Feed damaged input to the parsers. Each must return a value or raise GpufleetError, and soon."""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:1] = [str(ROOT / "collections"), str(ROOT / "tests")]


def main() -> int:
    from fuzz.engine import fault_of, shortened
    from fuzz.targets import TARGETS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for all targets together (default: 60)")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="the same seed gives the same cases")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: all of {', '.join(TARGETS)}")
    options = parser.parse_args()
    if unknown := [name for name in options.targets if name not in TARGETS]:
        parser.error(f"there is no target {unknown[0]}. Choose from: {', '.join(TARGETS)}")
    targets = [TARGETS[name] for name in options.targets or TARGETS]

    print(f"seed {options.seed}", flush=True)
    faults = 0
    for target in targets:
        seen = set()
        end = time.monotonic() + options.seconds / len(targets)
        with tempfile.TemporaryDirectory() as name:
            for number in itertools.count():
                data = target.case(options.seed, number)
                if (fault := fault_of(target, data, Path(name))) and fault.kind not in seen:
                    seen.add(fault.kind)
                    data = shortened(target, data, Path(name), fault)
                    print(f"\n{target.name}, case {number}: {fault.kind}\ninput: {data!r}\n{fault.trace}\n", flush=True)
                if time.monotonic() >= end:
                    break
        print(f"{target.name}: {number + 1} cases, {len(seen)} faults", flush=True)
        faults += len(seen)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
