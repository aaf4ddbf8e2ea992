import io
import json
import re
import runpy
import struct
import subprocess
import sys
import tarfile
import textwrap
import time
from collections.abc import Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import pipeline
from pipeline._plan.logical.peeked import KeptResults

ROOT = Path(__file__).parent.parent


def configured(dataset, *, chunk_rows=None, **settings):
    options = pipeline.Options(**settings)
    options._chunk_rows = chunk_rows
    return dataset.with_options(options)


def comparable(element):
    """Equal only for the same structure, dtypes, shapes and bits."""
    if element is None or isinstance(element, Failure):
        return element
    if isinstance(element, tuple):
        return type(element).__name__, *map(comparable, element)
    if isinstance(element, Mapping):
        return {key: comparable(value) for key, value in element.items()}
    if isinstance(element, str):
        return element.encode()
    if isinstance(element, bytes) or (type(element) is int and not -(2**63) <= element < 2**64):
        return element
    array = np.asarray(element)
    if array.dtype.kind in "OSU":
        return array.shape, [comparable(item) for item in array.ravel().tolist()]
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), array.dtype.type("nan"), array)
    return (
        str(array.dtype),
        array.shape,
        repr(array.tolist()) if array.size < 50 else None,
        array.tobytes(),
    )


class Failure(str):
    """Stands for an error row, by its exception's name."""


def pull(iterator, limit=None):
    """Up to `limit` rows, errors among them."""
    rows = []
    while limit is None or len(rows) < limit:
        try:
            rows.append(next(iterator))
        except StopIteration:
            break
        except Exception as error:
            rows.append(Failure(type(error).__name__))
    return rows


def rows_of(dataset):
    return pull(iter(dataset))


def assert_same(actual, expected):
    assert [comparable(row) for row in actual] == [comparable(row) for row in expected]


def in_any_order(rows):
    return sorted(repr(comparable(row)) for row in rows)


def resumed(dataset, state):
    """A new iterator, at a state that has been through JSON."""
    iterator = iter(dataset)
    iterator.load_state_dict(json.loads(json.dumps(state)))
    return iterator


def is_native(dataset):
    lines = dataset.explain().splitlines()
    return all("  native" in line for line in lines)


#: It has no source, so that no graph break runs the function natively either.
_UNTRACEABLE = """
def as_python(function):
    def untraceable(*args):
        time.time()
        return function(*args)

    return untraceable
"""


def as_python(function):
    """The same function, where the tracer will not follow."""
    exec(_UNTRACEABLE, scope := {"time": time, "__name__": __name__})
    return scope["as_python"](function)


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def picture(height, width, seed=0):
    """Smooth colour with some noise, so that every part of a codec has work."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(0, 256, (5, 5, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC), float)
    return np.clip(smooth + random.normal(0, 12, smooth.shape), 0, 255).astype(np.uint8)


def encoded(pixels, format="JPEG", mode=None, **settings):
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(file := io.BytesIO(), format, **settings)
    return file.getvalue()


def pillow_pixels(data, mode="RGB"):
    image = Image.open(io.BytesIO(data))
    image = (image.convert("RGBA") if "transparency" in image.info else image).convert(mode)
    return np.asarray(image).reshape(image.height, image.width, -1)


def write_photo_folder(root, classes=("cat", "dog", "owl"), each=8):
    for label, name in enumerate(classes):
        (root / name).mkdir()
        for i in range(each):
            pixels = picture(40 + 7 * i, 90 - 5 * i, seed=label * each + i)
            data = encoded(pixels, "PNG") if i == 3 else encoded(pixels, subsampling=i % 3)
            (root / name / f"{i}.jpg").write_bytes(data)
    return root


def tar_of(members, format=tarfile.PAX_FORMAT):
    """A member with no data is a folder."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=format) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.type = len(data or b""), b"5" if data is None else b"0"
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def wav_of(data, bits=16, channels=1, rate=8000, encoding=1, *, extensible=False, extra=b""):
    size = channels * bits // 8
    form = struct.pack(
        "<HHIIHH", 0xFFFE if extensible else encoding, channels, rate, rate * size, size, bits
    )
    form += struct.pack("<HHIH14x", 22, bits, 0, encoding) * extensible
    chunks = [(b"JUNK", extra), (b"fmt ", form), (b"data", data), (b"LIST", extra)]
    body = b"".join(
        n + struct.pack("<I", len(c)) + c + bytes(len(c) % 2)
        for n, c in chunks
        if c or n == b"data"
    )
    return b"RIFF" + struct.pack("<I", 4 + len(body)) + b"WAVE" + body


def start_script(source, *arguments):
    command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(source), *arguments]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=ROOT, stdout=pipe, stderr=pipe, text=True)


def finish_script(process, seconds=60):
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    return process.returncode, out, err


def run_script(source, *arguments):
    return finish_script(start_script(source, *arguments))


def run_example(name, *arguments):
    """The held-out accuracy that a training example prints, in per cent."""
    command = {"argv": [name, *map(str, arguments)], "path": [str(ROOT / "examples"), *sys.path]}
    with mock.patch.multiple(sys, **command), redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return int(re.search(r"held-out accuracy (\d+)%", printed.getvalue())[1])


@contextmanager
def counting_python():
    """Lists the function of each call that a pass makes in Python, compiled or not."""
    calls = []

    def around(self, function, *, peeking):
        return lambda *args: calls.append(function) or function(*args)

    with mock.patch.object(KeptResults, "around", around):
        yield calls


def natively(dataset):
    """Its rows, none of which may need Python."""
    with counting_python() as calls:
        rows = rows_of(dataset)
    assert is_native(dataset), dataset.explain()
    assert calls == [], dataset.explain()
    return rows
