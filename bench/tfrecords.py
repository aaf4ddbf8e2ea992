"""Writes TFRecord files of Examples, with no library's help."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path


def _crc_of_byte(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _advance(crc: int, data: bytes) -> int:
    for byte in data:
        crc = crc >> 8 ^ _CRC_TABLE[crc & 255 ^ byte]
    return crc


@lru_cache(maxsize=1024)
def _effect_of(tail: bytes) -> tuple[int, int]:
    """A CRC is linear: it multiplies what came before by one polynomial, and adds another."""
    return _advance(1 << 31, bytes(len(tail))), _advance(0, tail)


def _masked_crc(data: bytes) -> bytes:
    """Records of the same photo differ only in their first bytes."""
    head = _advance(0xFFFFFFFF, data[:64])
    factor, crc = _effect_of(data[64:])
    for bit in reversed(range(32)):
        crc ^= head * (factor >> bit & 1)
        head = head >> 1 ^ 0x82F63B78 * (head & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(record: bytes) -> bytes:
    length = struct.pack("<Q", len(record))
    return length + _masked_crc(length) + record + _masked_crc(record)


def write(path: Path, records: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(map(frame, records))
    return path


def varint(number: int) -> bytes:
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(field: int, payload: bytes) -> bytes:
    return varint(field << 3 | 2) + varint(len(payload)) + payload


Values = Sequence[bytes] | Sequence[float] | Sequence[int]


def _feature(values: Values) -> bytes:
    if all(isinstance(value, int) for value in values):
        return delimited(3, delimited(1, b"".join(map(varint, values))))
    if isinstance(values[0], bytes):
        return delimited(1, b"".join(delimited(1, value) for value in values))
    return delimited(2, delimited(1, struct.pack(f"<{len(values)}f", *values)))


def example(features: Mapping[str, Values]) -> bytes:
    entries = (
        delimited(1, delimited(1, name.encode()) + delimited(2, _feature(values)))
        for name, values in features.items()
    )
    return delimited(1, b"".join(entries))
