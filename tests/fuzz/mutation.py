"""Damage a sample at random: as bytes, or as the JSON or YAML document that it is."""

from __future__ import annotations

import copy
import json
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

MAX_SIZE = 16 << 10
_TOKENS = [
    *(bytes([byte]) for byte in b"\0\t\n\r\x0b\x0c\x1c\x7f\x80\xff !\"#$%&'()*+,-./:;<=>?@[\\]^`{|}~0"),
    *(text.encode() for text in ("\r\n", "\n\n", "\n ", "\n#", "\\\n", "\ufeff", "\x85", "\xa0", "\u2028", "é", "İ")),
    *(text.encode() for text in ("²", "٣", "-1", "1e999", "0x10", "1_0", "9" * 20, "9" * 5000, "://[", "../", "%00")),
    *(b"&#0;", b"&a;", b"<![", b"<!--", b"<?", b"[z-a]", b"*a", b"&a ", b"!!set ", b"!!binary ", b"\\ud800"),
]
_VALUES = [
    *(None, True, False, 0, -1, 12.1, 1e22, 1 << 70, float("inf"), float("nan")),
    *("", " ", "x", "1", "-1", "²", "\0", "a\nb", "1.2.3", "9" * 5000, "../x", "https://[", "a" * 64),
    *([], [None], [[]], ["x"], [1, "x"], [{}], {}, {"x": None}, {"x": {}}, {1: 2, "x": 3}),
]
_WORD = re.compile(rb"\w+|\s+|.", re.DOTALL)
_Loader, _Dumper = getattr(yaml, "CSafeLoader", yaml.SafeLoader), getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def mutated(chance: random.Random, samples: Sequence[bytes], form: str) -> bytes:
    """`form` is "json", "yaml" or "bytes"."""
    data = chance.choice(samples)
    rounds = chance.choice((1, 1, 1, 2, 3, 6))
    if form != "bytes" and chance.random() < 0.6:
        holder = [json.loads(data) if form == "json" else yaml.load(data, _Loader)]
        for _round in range(rounds):
            _change_document(chance, holder)
        text = json.dumps(holder[0]) if form == "json" else yaml.dump(holder[0], Dumper=_Dumper, sort_keys=False)
        return text.encode()
    for _round in range(rounds):
        data = _change_bytes(chance, data, chance.choice(samples))[:MAX_SIZE]
    return data


def _change_bytes(chance: random.Random, data: bytes, other: bytes) -> bytes:
    """Replace one piece, which is a byte, a word or a line."""
    cut = chance.choice((_bytes_of, _WORD.findall, _WORD.findall, _lines_of))
    pieces, others = cut(data) or [b""], cut(other) or [b""]
    start = chance.randrange(len(pieces))
    end = start + chance.choice((0, 1, 1, 1, 2, 5))
    before, piece, after = (b"".join(part) for part in (pieces[:start], pieces[start:end], pieces[end:]))
    action = chance.randrange(20)
    if action == 0:
        return before
    if action == 1:
        return before + ((piece or chance.choice(_TOKENS)) * chance.choice((2, 40, 3000)))[: MAX_SIZE // 2] + after
    if action < 4:
        return before + bytes([chance.randrange(256)]) + after
    if action < 8:
        return before + after
    return before + chance.choice(others if action < 13 else _TOKENS) + after


def _bytes_of(data: bytes) -> list[bytes]:
    return [data[place : place + 1] for place in range(len(data))]


def _lines_of(data: bytes) -> list[bytes]:
    return data.splitlines(keepends=True)


def _change_document(chance: random.Random, holder: list) -> None:
    """Remove, rename or replace one value. The document is the only item of `holder`."""
    places = list(_places(holder))
    parent, key = chance.choice(places)
    action = chance.randrange(10)
    if action == 0 and parent is not holder:
        del parent[key]
    elif action == 1 and isinstance(parent, dict):
        parent[chance.choice([value for value in _VALUES if not isinstance(value, (list, dict))])] = parent.pop(key)
    elif action == 2:
        source, name = chance.choice(places)
        parent[key] = copy.deepcopy(source[name])
    elif action < 6 and isinstance(parent[key], str):
        text = parent[key].encode()
        parent[key] = _change_bytes(chance, text, text).decode(errors="replace")
    else:
        parent[key] = copy.deepcopy(chance.choice(_VALUES))


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
