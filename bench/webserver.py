"""A web server on loopback that is slow or unreliable: `python -m bench.webserver FOLDER`."""

import argparse
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_STEP_BYTES = 128 << 10


@dataclass
class Behaviour:
    latency: float = 0
    bytes_per_second: float = float("inf")
    has_ranges: bool = True
    #: A connection is cut after this many bytes of a body.
    drops_after: int = sys.maxsize
    #: Given a request's method, path and headers, returns a status to refuse it with.
    refuses: Callable[..., int | None] = lambda *request: None
    #: The path, first byte and size of each body that was sent whole.
    served: list[tuple[str, int, int]] = field(default_factory=list)


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def _answer(self):
        behaviour, path = self.server.behaviour, Path(self.translate_path(self.path))
        time.sleep(behaviour.latency)
        if status := behaviour.refuses(self.command, self.path, self.headers):
            return self.send_error(status)
        if not path.is_file():
            return getattr(super(), f"do_{self.command}")()
        status = path.stat()
        start, end = 0, status.st_size
        asked = behaviour.has_ranges and re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        self.send_response(206 if asked else 200)
        if asked:
            start, end = min(end, int(asked[1])), min(end, int(asked[2]) + 1)
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{status.st_size}")
        self.send_header("Content-Length", str(end - start))
        self.send_header("ETag", f'"{status.st_mtime_ns}"')
        self.end_headers()
        if self.command == "GET":
            self._send(path, start, end - start, behaviour)

    def _send(self, path, start, size, behaviour):
        began, sent = time.monotonic(), min(size, behaviour.drops_after)
        self.close_connection = sent < size
        if sent == size:
            behaviour.served.append((self.path, start, size))
        with path.open("rb") as file:
            for done in range(0, sent, _STEP_BYTES):
                step = min(_STEP_BYTES, sent - done)
                time.sleep(
                    max(0, began + (done + step) / behaviour.bytes_per_second - time.monotonic())
                )
                self.connection.sendfile(file, start + done, step)

    do_GET = do_HEAD = _answer


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder: os.PathLike, **behaviour) -> None:
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.behaviour = Behaviour(**behaviour)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="It prints its URL, and stops when its input ends."
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--latency", type=float, default=0)
    parser.add_argument("--bytes-per-second", type=float, default=float("inf"))
    with Server(**vars(parser.parse_args())) as server:
        print(server.url, flush=True)
        sys.stdin.read()
