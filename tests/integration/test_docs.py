"""Runs the Python in the README and the docs, and reads from every dataset that it makes."""

import os
import shutil
from itertools import islice
from unittest import mock

import numpy as np
import pytest
import s3fs
import torch

import pipeline
from pipeline import Dataset, image, io, strings
from pipeline._frameworks.common.loader import Loader
from tests.helpers import encoded, picture
from tests.integration import beside_torch  # noqa: F401
from tests.integration.prepared import prepare, tfds
from tests.pages import PAGES, check_examples, docstrings, python_blocks, sessions

RUNNABLE = {page.name: blocks for page in PAGES if (blocks := python_blocks(page))}
SESSIONS = {page.name: text for page in PAGES if (text := sessions(page)) and page.name != "api.md"}
DOCSTRINGS = docstrings(with_frameworks=True)
NEEDS = {"workers.md": ["cluster"], "sources.md": ["cats_and_dogs"], "storage.md": ["shards_on_s3"]}


def readers_own():
    """What the pages take for granted."""
    return {
        **{"np": np, "pipeline": pipeline, "image": image, "io": io, "strings": strings},
        "dataset": Dataset.range(100).batch(10),
        "torch_dataset": torch.utils.data.TensorDataset(torch.arange(100)),
        "train": len,
        "transform": lambda batch: np.median(batch),
    }


@pytest.fixture
def files(photo_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photo_folder, "photos")
    (tmp_path / "sales").mkdir()
    (tmp_path / "sales/1.csv").write_text("city,day,amount\nOslo,1,2.5\nLima,2,\n")
    (tmp_path / "reviews.txt").write_text("a fine film\na poor one\n")


@pytest.fixture
def cats_and_dogs(tmp_path, monkeypatch):
    features = {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(num_classes=2)}
    examples = [{"image": picture(8, 8, seed), "label": seed % 2} for seed in range(10)]
    prepare(
        tmp_path / "tfds",
        "cats_vs_dogs",
        tfds.features.FeaturesDict(features),
        {"train": examples},
        supervised_keys=("image", "label"),
    )
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))


@pytest.fixture
def shards_on_s3(s3_options, tmp_path):
    s3fs.S3FileSystem(**s3_options).call_s3("create_bucket", Bucket="bucket")
    with io.TFRecordWriter("s3://bucket/train-0", storage_options=s3_options) as writer:
        writer.write(encoded(picture(8, 8)))
    endpoint = s3_options["client_kwargs"]["endpoint_url"]
    keys = "aws_access_key_id = dummy\naws_secret_access_key = dummy\n"
    (tmp_path / "config").write_text(f"[profile ml]\nregion = us-east-1\n{keys}")
    with mock.patch.dict(
        os.environ, AWS_CONFIG_FILE=str(tmp_path / "config"), AWS_ENDPOINT_URL=endpoint
    ):
        yield


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_code_runs(page, files, request):
    for fixture in NEEDS.get(page, []):
        request.getfixturevalue(fixture)
    # These two are read first, and so must import what they use.
    names = {} if page in ("README.md", "fast.md") else readers_own()
    for block in RUNNABLE[page]:
        before = dict(names)
        exec(compile(block, page, "exec"), names)
        for name, value in names.items():
            if isinstance(value, Dataset | Loader) and value is not before.get(name):
                assert list(islice(value, 2000)), f"{name} is empty"


@pytest.mark.parametrize("page", SESSIONS)
def test_the_results_that_a_page_shows(page, samples):
    check_examples(SESSIONS[page], page, **({"imports": ""} if "tutorial" in page else {}))


@pytest.mark.parametrize("name", DOCSTRINGS)
def test_the_results_that_a_docstring_shows(name, samples, request):
    if fixture := {"read_tfds": "cats_and_dogs", "Dataset.distribute": "cluster"}.get(name):
        request.getfixturevalue(fixture)
    check_examples(DOCSTRINGS[name], name)
