"""SeaweedFS, a real S3 server that checks signatures, on loopback."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import s3fs

from tests.helpers import wait_until

#: What each user may do. A user's key and secret are its name.
USERS = {
    "dummy": ["Admin", "Read", "List", "Write"],
    "dummy-writer": ["Read", "List", "Write"],
    "dummy-lister": ["List"],
}
SERVICES = ("master", "volume", "filer", "s3")


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in held]


def as_user(options, name):
    return options | {"key": name, "secret": name}


@contextmanager
def serving(program, folder):
    """Gives the `storage_options` of its administrator."""
    identities = [
        {"name": name, "actions": actions, "credentials": [{"accessKey": name, "secretKey": name}]}
        for name, actions in USERS.items()
    ]
    (folder / "users.json").write_text(json.dumps({"identities": identities}))
    names = [f"{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names))))
    settings = ports | {
        "dir": ".",
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 500,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.socket",
        "s3": "true",
        "s3.config": "users.json",
        "s3.localSocket": "s3.socket",
        "s3.port.iceberg": 0,
    }
    command = [program, "server", *(f"-{name}={value}" for name, value in settings.items())]
    # With an endpoint, a region and credentials given, botocore has nothing to ask a cloud for.
    client = {"endpoint_url": f"http://127.0.0.1:{ports['s3.port']}", "region_name": "us-east-1"}
    options = as_user({"client_kwargs": client}, "dummy")

    def is_listening():
        assert server.poll() is None, (folder / "log").read_text()[-3000:]
        with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
            return True

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until(is_listening, 120)
            s3fs.S3FileSystem(**options).call_s3("list_buckets")
            yield options
        finally:
            server.kill()
