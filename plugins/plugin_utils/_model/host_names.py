# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Many hosts' names in few characters, in the notation of Slurm and pdsh: gpu[01-64,70]."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

_FOLDED_FROM = 3
_MOST_SPANS = 8
_NUMBER = re.compile(r"([0-9]{1,20})")  # Bounded, since int() refuses more than 4,300 digits.
# A text before, one after, and the numbers that go between them. A name that is not folded is all in the first.
_Group = tuple[str, str, list[str]]


def format_hosts(names: Iterable[str], *, most: int | None = _MOST_SPANS) -> str:
    """After `most` single names or ranges, the rest is only counted. None names all."""
    distinct = set(names)
    room, left = len(distinct) if most is None else most, len(distinct)
    texts = []
    for before, after, numbers in sorted(_groups(distinct), key=lambda group: natural_order("".join(_first(group)))):
        if room <= 0:
            break
        spans = _spans(numbers)[:room]
        ranges = ",".join(span[0] if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in spans)
        texts.append(f"{before}[{ranges}]{after}" if numbers else before)
        room -= len(spans) or 1
        left -= sum(map(len, spans)) or 1
    return ", ".join(texts) + (f" and {left} more" if left else "")


def _groups(names: Iterable[str]) -> Iterator[_Group]:
    """Of the numbers in alike names, such as rack1-gpu07, the one that leaves the fewest groups is folded."""
    alike: dict[tuple[str, ...], list[list[str]]] = {}
    for parts in map(_NUMBER.split, names):
        alike.setdefault(tuple(parts[::2]), []).append(parts)
    for words, members in alike.items():
        if len(words) == 1:
            yield words[0], "", []
            continue
        places = range(2 * len(words) - 3, 0, -2)
        for (before, after), numbers in min((_around(members, place) for place in places), key=len).items():
            if len(numbers) >= _FOLDED_FROM:
                yield before, after, sorted(numbers, key=lambda number: (len(number), number))
            else:
                yield from ((before + number + after, "", []) for number in numbers)


def _around(members: Sequence[Sequence[str]], place: int) -> dict[tuple[str, str], list[str]]:
    groups: dict[tuple[str, str], list[str]] = {}
    for parts in members:
        groups.setdefault(("".join(parts[:place]), "".join(parts[place + 1 :])), []).append(parts[place])
    return groups


def _spans(numbers: Sequence[str]) -> list[list[str]]:
    """A range keeps the width of its first number, so 9 is followed by 10, and 09 too, but neither by 010."""
    spans: list[list[str]] = []
    for number in numbers:
        if spans and number == str(int(spans[-1][-1]) + 1).zfill(len(spans[-1][0])):
            spans[-1].append(number)
        else:
            spans.append([number])
    return spans


def _first(group: _Group) -> tuple[str, ...]:
    before, after, numbers = group
    return before, *numbers[:1], after


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    return [(int(part), "") if place % 2 else (0, part) for place, part in enumerate(_NUMBER.split(name))], name
