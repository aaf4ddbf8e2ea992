"""The parts of a URL as fsspec reads it, which may be a chain of several."""

import os
import re
from typing import NamedTuple

from ..._runtime.core import scanning


def is_url(path: str | bytes) -> bool:
    return scanning.is_url(os.fsencode(path))


class Chain(NamedTuple):
    """`simplecache::zip://a.txt::s3://b/c.zip` is `simplecache::`, `zip`, `a.txt` and the rest."""

    #: The caching protocols at the start, each with its `::`.
    caches: str
    protocol: str
    path: str
    #: The URL of the archive that holds the path, or "".
    archive: str

    @classmethod
    def of(cls, url: str) -> "Chain":
        start, _, rest = url.partition("://")
        protocol = start.rpartition("::")[2]
        path, _, archive = rest.partition("::")
        return cls(start.removesuffix(protocol), protocol, path, archive)

    def with_path(self, path: str) -> str:
        return f"{self.caches}{self.protocol}://{path}{self.archive and '::'}{self.archive}"

    @property
    def protocols(self) -> list[str]:
        inner = Chain.of(self.archive).protocols if is_url(self.archive) else []
        return [*self.caches.split("::")[:-1], self.protocol, *inner]


def is_web(url: str) -> bool:
    return "://" in url and Chain.of(url).protocol in ("http", "https")


def path_in(name: str) -> str:
    """Returns a URL's host and path, without an HTTP query. A local path is unchanged."""
    if "://" not in name or not is_url(name):
        return name
    path = Chain.of(name).path
    return path.partition("?")[0] if is_web(name) else path


def without_query(url: str) -> str:
    """A signed URL's query changes each time that it is signed."""
    return url.partition("?")[0] if is_web(url) else url


def with_standard_sets(pattern: str) -> str:
    """Rewrites the shell's `[^0]` as `[!0]`, the only negation that Python and fsspec know."""
    return re.sub(r"\[([!^]?)(\]?[^]/]*\])", lambda s: f"[{s[1] and '!'}{s[2]}", pattern)


def joined(folder: str, name: str) -> str:
    if not is_url(folder):
        return os.path.join(folder, name)
    chain, path = Chain.of(folder), path_in(folder)
    return chain.with_path(os.path.join(path, name) + chain.path.removeprefix(path))
