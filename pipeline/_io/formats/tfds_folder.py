"""Reads the metadata of a folder that TensorFlow Datasets prepared, and resolves its splits."""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._base.errors import DataError
from ..._base.secrets import redacted
from ..fs import listing
from ..fs.opening import Access, Part, between, opener_for_building, whole
from ..fs.remote import Options, is_url

_INFO = "dataset_info.json"
_DEFAULT_FILE_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_SPLIT = re.compile(r"([\w-]+)(?:\[([^\]]+)\])?")
_BOUND = re.compile(r"(-?[\d_]+(?:\.\d*)?)(%|shard)?|")
_MAX_METADATA_BYTES = 1 << 30


def read_metadata(path: str, options: Options) -> bytes | None:
    try:
        with opener_for_building(Access(options, True)).open(whole(path)) as stream:
            return stream.read(_MAX_METADATA_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_json(path: str, options: Options) -> Any:
    import json

    text = read_metadata(path, options)
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not JSON: {error}") from None


def _newest_under(folder: str, options: Options) -> str | None:
    settings = read_json(f"{folder}/.config/metadata.json", options) or {}
    folder = "/".join(filter(None, (folder, settings.get("default_config_name"))))
    if not is_url(folder) and not os.path.isdir(folder):
        return None
    prepared = re.compile(rf"/(?:([^/]+)/)?(\d+)\.(\d+)\.(\d+)/{_INFO}")
    paths = listing.files_under(folder, options)
    found = [match for path in paths if (match := prepared.fullmatch(path[len(folder) :]))]
    if len(configs := sorted({match[1] or "" for match in found})) > 1:
        raise ValueError(
            f"{redacted(folder)} has several configs or datasets; add one of {configs}"
        )
    newest = max(found, key=lambda match: tuple(map(int, match.groups()[1:])), default=None)
    return newest and folder + os.path.dirname(newest[0])


def find_folder(given: str, options: Options) -> str:
    """Finds a version's folder from `given`: a folder at or above it, or "name/config:version"."""
    places = [given if is_url(given) else os.path.expanduser(given)]
    if not is_url(given) and not os.path.isabs(places[0]):
        home = os.environ.get("TFDS_DATA_DIR", "~/tensorflow_datasets")
        places.append(f"{os.path.expanduser(home).rstrip('/')}/{given.replace(':', '/')}")
    for place in (place.rstrip("/") for place in places):
        if read_metadata(f"{place}/{_INFO}", options) is not None:
            return place
        if newest := _newest_under(place, options):
            return newest
    problem = "Nothing is downloaded here, and TensorFlow Datasets has prepared no dataset in"
    raise FileNotFoundError(errno.ENOENT, problem, redacted(" or ".join(places)))


class Split(NamedTuple):
    paths: list[str]
    lengths: list[int]


def _shard_name(info: Mapping[str, Any], split: Mapping[str, Any], index: int, count: int) -> str:
    total = f"{count:05}"
    number = f"{index:0{len(total)}}"
    words = {
        "DATASET": info["name"],
        "SPLIT": split["name"],
        "FILEFORMAT": "tfrecord",
        "SHARD_INDEX": number,
        "NUM_SHARDS": total,
        "SHARD_X_OF_Y": f"{number}-of-{total}",
    }
    return re.sub(
        r"\{(\w+)\}",
        lambda word: words[word[1]],
        split.get("filepathTemplate", _DEFAULT_FILE_TEMPLATE),
    )


def splits_of(folder: str, info: Mapping[str, Any]) -> dict[str, Split]:
    if (kind := info.get("fileFormat", "tfrecord")) != "tfrecord":
        raise DataError(f"{folder} is stored as {kind}; prepare it with file_format='tfrecord'")
    splits = {}
    for split in info.get("splits", ()):
        lengths = list(map(int, split.get("shardLengths", ())))
        names = (_shard_name(info, split, at, len(lengths)) for at in range(len(lengths)))
        splits[split["name"]] = Split([f"{folder}/{name}" for name in names], lengths)
    return splits


def _bounds(selector: str, lengths: Sequence[int]) -> list[int]:
    total, given = sum(lengths), [_BOUND.fullmatch(part) for part in selector.split(":")]
    matches = [match for match in given if match]
    units = {match[2] for match in matches} - {None}
    if len(matches) < len(given) or len(units) > 1 or (len(given) != 2 and units != {"shard"}):
        raise ValueError("write a slice as [:80%], [100:200] or [2shard]")
    numbers: list[Any] = [
        (float if units == {"%"} else int)(match[1]) if match[1] else None for match in matches
    ]
    if len(numbers) == 1:
        numbers.append(numbers[0] + 1 or None)
    bounds = []
    for number, default in zip(numbers, (0, total), strict=True):
        if number is None or units == {"shard"}:
            bound = default if number is None else sum(lengths[: int(number)])
        else:
            bound = round(number * total / 100) if units else int(number)
        if abs(bound) > total:
            raise ValueError(f"it has only {total} examples")
        bounds.append(bound + total * (bound < 0))
    return bounds


def parts_of(split: Any, splits: Mapping[str, Split]) -> list[Part]:
    if not isinstance(split, str):
        raise TypeError(f"split must be a string such as 'train[:80%]', got {split!r}")
    parts: list[Part] = []
    for term in splits if split == "all" else split.replace(" ", "").split("+"):
        if not (match := _SPLIT.fullmatch(term)) or match[1] not in splits:
            raise ValueError(f"split {term!r} is not one of {list(splits)}, or a slice of one")
        paths, lengths = splits[match[1]]
        try:
            start, end = _bounds(match[2] or ":", lengths)
        except ValueError as error:
            raise ValueError(f"cannot take split {term!r}: {error}") from None
        parts += between([(path, 0, length) for path, length in zip(paths, lengths)], start, end)
    if not parts:
        raise ValueError(f"split {split!r} has no examples")
    return parts
