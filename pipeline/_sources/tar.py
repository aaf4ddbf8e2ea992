"""Finds which members a WebDataset sample has."""

import posixpath
import tarfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from .._errors import DataError, locate
from .opening import Opener, whole


def _stems_and_suffixes(archive: tarfile.TarFile) -> Iterator[tuple[str, str]]:
    for member in archive:
        folder, name = posixpath.split(member.name)
        stem, dot, suffix = name.partition(".")
        if member.isreg() and stem and dot:
            yield posixpath.join(folder, stem), suffix


def _first_sample_in(stream: Any) -> list[str]:
    if stream.peek(1):  # the pass takes an empty file for an empty archive
        with tarfile.open(None, "r|", stream) as archive:
            for _, members in groupby(_stems_and_suffixes(archive), lambda pair: pair[0]):
                return list(dict.fromkeys(suffix for _, suffix in members))
    return []


def first_suffixes(opener: Opener, paths: Sequence[str]) -> list[str]:
    for path in paths:
        try:
            with opener.open(whole(path)) as stream:
                if suffixes := _first_sample_in(stream):
                    return suffixes
        except (tarfile.TarError, DataError) as error:
            raise locate(DataError(f"not a sound tar file: {error}"), "read_tar", path) from None
    raise DataError(f"{paths[0]} has no member that is named as key.suffix")
