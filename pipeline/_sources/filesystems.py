"""Opens fsspec's file systems, with the settings that reading needs."""

import os
import select
import sys
import threading
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple

from .._optional import require
from .._secrets import redacted
from .urls import Chain

Options = Mapping[str, Any] | None

CONNECTIONS = 32
#: How long a server may be silent before the request is tried again.
STALL_SECONDS = 20
_MOST_SHARED = 16


class Location(NamedTuple):
    filesystem: Any
    path: str
    #: Held during each request.
    lock: AbstractContextManager[Any] = nullcontext()


#: Archives are indexed when they are opened, and caches keep their copies, so both are shared.
_shared: dict[Hashable, tuple[Any, list[Any]]] = {}
_sharing = threading.Lock()
_loops_before_fork: list[Any] = []


def _leave_parents_connections() -> None:
    """A child shares its parent's epoll, and would take the parent's sockets out of it when it
    collected fsspec's sessions. The parent would then wait on them for ever."""
    global _sharing
    for loop in _loops_before_fork:
        with suppress(AttributeError):  # a system or a loop with no epoll
            own = select.epoll()
            os.dup2(own.fileno(), loop._selector.fileno(), inheritable=False)
            own.close()
    _sharing = threading.Lock()
    _shared.clear()


def _note_loops() -> None:
    _loops_before_fork[:] = filter(None, getattr(sys.modules.get("fsspec.asyn"), "loop", ()))


os.register_at_fork(before=_note_loops, after_in_child=_leave_parents_connections)


def _silence_limit() -> Any:
    timeout = require("aiohttp", "reading a URL").ClientTimeout
    return timeout(total=None, sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS)


def _with_defaults(protocol: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """s3fs and the Hugging Face Hub have timeouts of their own."""
    options = {"use_listings_cache": False, **given}

    def merge(name: str, defaults: Mapping[str, Any]) -> None:
        options[name] = {**defaults, **(given.get(name) or {})}

    if protocol in ("http", "https"):
        merge("headers", {"Accept-Encoding": "identity"})  # or a range is of compressed bytes
        merge("client_kwargs", {"timeout": _silence_limit()})
    elif protocol in ("s3", "s3a"):
        merge("config_kwargs", {"max_pool_connections": 2 * CONNECTIONS})
    elif protocol in ("gs", "gcs") and "timeout" not in (given.get("session_kwargs") or {}):
        options.setdefault("requests_timeout", _silence_limit())
    elif protocol in ("abfs", "abfss", "az"):
        return {"connection_timeout": STALL_SECONDS, "read_timeout": STALL_SECONDS} | options
    return options


def options_for(url: str, options: Options) -> dict[str, Any]:
    """Of the options for a chain, which are under each protocol's name, those for a part of it."""
    given = options or {}
    return {name: given[name] for name in Chain.of(url).protocols if name in given}


def _opened(url: str, options: Options) -> tuple[Any, str]:
    protocols = Chain.of(url).protocols
    settings = {**(options or {})}
    if len(protocols) == 1 and not Chain.of(url).archive:
        own = settings.pop(protocols[0], {})
        settings = _with_defaults(protocols[0], {**own, **settings})
    else:  # in copies, since fsspec changes them
        settings |= {name: dict(given) for name, given in options_for(url, options).items()}
        for last in protocols[1:][-1:]:
            settings[last] = _with_defaults(last, settings.get(last, {}))
    filesystem, path = require("fsspec", f"reading {redacted(url)}").url_to_fs(url, **settings)
    return filesystem, path


def located(url: str, options: Options, archive_version: Hashable = None) -> Location:
    chain = Chain.of(url)
    if not chain.caches and not chain.archive:
        return Location(*_opened(url, options))
    # A cache serves one host or account, and an archive all of its paths.
    host = "" if chain.archive else chain.path.partition("/")[0]
    key = (chain.with_path(host), repr(options), archive_version)
    with _sharing:
        shared = _shared.get(key)
    if shared is None:
        # An archive's members are read through one file, which has one position.
        locks = [threading.RLock() for _ in range(1 if chain.archive else 4 * CONNECTIONS)]
        opened = _opened(url, options)[0], locks
        with _sharing:
            shared = _shared.setdefault(key, opened)
            if len(_shared) > _MOST_SHARED:
                del _shared[next(iter(_shared))]
    kind = require("fsspec", "reading a URL").get_filesystem_class(chain.protocol)
    path = kind._strip_protocol(f"{chain.protocol}://{chain.path}")
    # A cache would serve a copy that another thread is still writing.
    return Location(shared[0], path, shared[1][hash(path) % len(shared[1])])
