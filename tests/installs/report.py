"""Runs the photo pipeline on a folder, and prints what it gave and what it ran on."""

import hashlib
import json
import sys
import warnings
from importlib import metadata

import numpy as np

import pipeline
from tests.photo_pipeline import photo_batches

digest = hashlib.sha256()
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for images, labels in photo_batches(sys.argv[1]):
        digest.update(images.tobytes() + labels.tobytes())

report = {
    "digest": digest.hexdigest(),
    "file": pipeline.__file__,
    "numpy": np.__version__,
    "packages": sorted({found.name for found in metadata.distributions()} - {"pip", "setuptools"}),
    "warnings": [str(warning.message) for warning in caught],
}
print(json.dumps(report | pipeline.build_info()))
