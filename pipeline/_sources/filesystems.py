"""Opens fsspec's file systems, with the settings that reading needs."""

import os
import threading
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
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


#: Archives are indexed when they are opened, caches keep their copies, and the Hugging Face Hub
#: its listings, so those are shared by all threads.
_shared: dict[Hashable, tuple[Any, list[Any]]] = {}
_loop: Any = None
_lock = threading.Lock()  # guards both


def _forget_the_parents() -> None:
    global _lock, _loop
    _lock, _loop = threading.Lock(), None
    _shared.clear()


os.register_at_fork(after_in_child=_forget_the_parents)


def _event_loop() -> Any:
    """fsspec's own uses epoll, which a forked child shares: as the child collected its sessions,
    it would take the parent's sockets out, and the parent would wait on them for ever."""
    import asyncio
    import selectors

    global _loop
    with _lock:
        if _loop is None:
            loop = asyncio.SelectorEventLoop(selectors.PollSelector())
            threading.Thread(target=loop.run_forever, name="pipeline-network", daemon=True).start()
            _loop = loop
        return _loop


def _silence_limit() -> Any:
    timeout = require("aiohttp", "reading a URL").ClientTimeout
    return timeout(total=None, sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS)


def _with_defaults(protocol: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """s3fs and the Hugging Face Hub have timeouts of their own."""
    if protocol in ("sftp", "ssh"):  # which give every option to Paramiko
        return dict(given)
    options = {"use_listings_cache": False, **given}

    def merge(name: str, defaults: Mapping[str, Any]) -> None:
        options[name] = {**defaults, **(given.get(name) or {})}

    if protocol in ("http", "https"):
        merge("headers", {"Accept-Encoding": "identity"})  # or a range is of compressed bytes
        merge("client_kwargs", {"timeout": _silence_limit()})
    elif protocol in ("s3", "s3a"):
        merge("config_kwargs", {"max_pool_connections": 2 * CONNECTIONS})
    elif protocol in ("gs", "gcs"):
        if "timeout" not in (given.get("session_kwargs") or {}):
            options.setdefault("requests_timeout", _silence_limit())
    elif protocol in ("abfs", "abfss", "az"):
        options = {"connection_timeout": STALL_SECONDS, "read_timeout": STALL_SECONDS} | options
    else:
        return options
    return {"loop": _event_loop()} | options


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


def _opened_once(key: Hashable, url: str, options: Options, locks: int) -> tuple[Any, list[Any]]:
    with _lock:
        shared = _shared.get(key)
    if shared is None:
        opened = _opened(url, options)[0], [threading.RLock() for _ in range(locks)]
        with _lock:
            shared = _shared.setdefault(key, opened)
            if len(_shared) > _MOST_SHARED:
                del _shared[next(iter(_shared))]
    return shared


def forget_listings() -> None:
    """The Hub's file system keeps them whatever `use_listings_cache` says."""
    with _lock:
        hubs = [filesystem for filesystem, locks in _shared.values() if not locks]
    for hub in hubs:
        hub.invalidate_cache()


def located(url: str, options: Options, archive_version: Hashable = None) -> Location:
    chain = Chain.of(url)
    if not chain.caches and not chain.archive:
        if chain.protocol != "hf":
            return Location(*_opened(url, options))
        hub = _opened_once(repr(options), url, options, 0)[0]
        return Location(hub, hub._strip_protocol(url))
    # A cache serves one host or account, and an archive all of its paths.
    host = "" if chain.archive else chain.path.partition("/")[0]
    key = (chain.with_path(host), repr(options), archive_version)
    # An archive's members are read through one file, which has one position.
    filesystem, locks = _opened_once(key, url, options, 1 if chain.archive else 4 * CONNECTIONS)
    kind = require("fsspec", "reading a URL").get_filesystem_class(chain.protocol)
    path = kind._strip_protocol(f"{chain.protocol}://{chain.path}")
    # A cache would serve a copy that another thread is still writing.
    return Location(filesystem, path, locks[hash(path) % len(locks)])
