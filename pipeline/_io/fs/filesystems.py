"""Opens fsspec's file systems, with the settings that reading needs."""

import os
import threading
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeVar

from ..._base.optional import require
from ..._base.secrets import redacted
from .urls import Chain

Options = Mapping[str, Any] | None
T = TypeVar("T")

CONNECTIONS = 32
#: A request is retried after the server has sent nothing for this long.
STALL_SECONDS = 20
_MAX_SHARED = 16
_WEB, _S3, _GOOGLE, _AZURE = (
    ("http", "https"),
    ("s3", "s3a"),
    ("gs", "gcs"),
    ("abfs", "abfss", "az"),
)
_THREAD_SAFE = {*_WEB, *_S3, *_GOOGLE, *_AZURE, "hf"}


class Location(NamedTuple):
    filesystem: Any
    path: str
    #: Held during each request.
    lock: AbstractContextManager[Any] = nullcontext()


#: Archives are indexed when they are opened, and caches keep their copies, so both are shared.
_shared: dict[Hashable, tuple[Any, list[Any]]] = {}
#: Some releases of fsspec would give each thread a client, and connections, of its own.
_clients: dict[Hashable, Any] = {}
_loop: Any = None
_lock = threading.Lock()  # guards those three


def _reset_after_fork() -> None:
    global _lock, _loop
    _lock, _loop = threading.Lock(), None
    _shared.clear()
    _clients.clear()


os.register_at_fork(after_in_child=_reset_after_fork)


def _event_loop() -> Any:
    """Returns the event loop that fsspec is given. It uses poll, unlike fsspec's own.

    A forked child shares an epoll instance, and would unregister the parent's sockets from it.
    """
    import asyncio
    import selectors

    global _loop
    with _lock:
        if _loop is None:
            loop = asyncio.SelectorEventLoop(selectors.PollSelector())
            threading.Thread(target=loop.run_forever, name="pipeline-network", daemon=True).start()
            _loop = loop
        return _loop


def _stall_timeout() -> Any:
    timeout = require("aiohttp", "reading a URL").ClientTimeout
    return timeout(total=None, sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS)


def _with_defaults(protocol: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Adds default options, such as timeouts, which s3fs and the Hugging Face Hub already have."""
    if protocol in ("sftp", "ssh"):  # which give every option to Paramiko
        return dict(given)
    options = {"use_listings_cache": False, **given}

    def merge(name: str, defaults: Mapping[str, Any]) -> None:
        options[name] = {**defaults, **(given.get(name) or {})}

    if protocol in _WEB:
        merge("headers", {"Accept-Encoding": "identity"})  # or a range is of compressed bytes
        merge("client_kwargs", {"timeout": _stall_timeout()})
    elif protocol in _S3:
        merge("config_kwargs", {"max_pool_connections": 2 * CONNECTIONS})
    elif protocol in _GOOGLE:
        if "timeout" not in (given.get("session_kwargs") or {}):
            options.setdefault("requests_timeout", _stall_timeout())
    elif protocol in _AZURE:
        options = {"connection_timeout": STALL_SECONDS, "read_timeout": STALL_SECONDS} | options
    elif protocol == "hf":  # which keeps its listings all the same
        return {"skip_instance_cache": True} | options
    else:
        return options
    return {"loop": _event_loop()} | options


def options_for(url: str, options: Options) -> dict[str, Any]:
    """Selects the options that apply to `url` from a chain's, which are keyed by protocol."""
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


def _cached(cache: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    with _lock:
        found = cache.get(key)
    if found is None:
        made = make()
        with _lock:
            found = cache.setdefault(key, made)
            if len(cache) > _MAX_SHARED:
                del cache[next(iter(cache))]
    return found


def forget_clients() -> None:
    """Drops the cached clients, so that a listing sees current settings and current files."""
    with _lock:
        _clients.clear()


def located(url: str, options: Options, archive_version: Hashable = None) -> Location:
    chain = Chain.of(url)
    is_plain = not chain.caches and not chain.archive
    if is_plain and chain.protocol not in _THREAD_SAFE:
        return Location(*_opened(url, options))
    kind = require("fsspec", f"reading {redacted(url)}").get_filesystem_class(chain.protocol)
    path = kind._strip_protocol(f"{chain.protocol}://{chain.path}")
    if is_plain:
        account = (chain.protocol, repr(kind._get_kwargs_from_urls(url)), repr(options))
        return Location(_cached(_clients, account, lambda: _opened(url, options)[0]), path)

    def with_locks() -> tuple[Any, list[Any]]:
        # An archive's members are read through one file, which has one position.
        count = 1 if chain.archive else 4 * CONNECTIONS
        return _opened(url, options)[0], [threading.RLock() for _ in range(count)]

    # A cache serves one host or account, and an archive all of its paths.
    host = "" if chain.archive else chain.path.partition("/")[0]
    key = (chain.with_path(host), repr(options), archive_version)
    filesystem, locks = _cached(_shared, key, with_locks)
    # A cache would serve a copy that another thread is still writing.
    return Location(filesystem, path, locks[hash(path) % len(locks)])
