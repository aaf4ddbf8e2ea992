"""Fast input pipelines for machine learning: tf.data's vocabulary, without TensorFlow."""

from . import audio, image, io, random, strings
from ._build_info import build_info
from ._checks import AUTOTUNE
from ._errors import DataError
from ._graph.node import INFINITE as INFINITE_CARDINALITY
from ._graph.node import UNKNOWN as UNKNOWN_CARDINALITY
from ._ops.basics import cond, one_hot
from ._profile.profile import profile
from ._py_function import numpy_function, py_function
from ._spec import TensorSpec
from .dataset import Dataset
from .options import Options
from .readers import (
    CsvDataset,
    FixedLengthRecordDataset,
    TextLineDataset,
    TFRecordDataset,
    audio_folder,
    image_folder,
    read_csv,
    read_jsonl,
    read_parquet,
    read_tar,
    read_tfds,
    text_folder,
)

__version__ = "0.1.0"

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "CsvDataset",
    "DataError",
    "Dataset",
    "FixedLengthRecordDataset",
    "Options",
    "TFRecordDataset",
    "TensorSpec",
    "TextLineDataset",
    "audio",
    "audio_folder",
    "build_info",
    "cond",
    "image",
    "image_folder",
    "io",
    "numpy_function",
    "one_hot",
    "profile",
    "py_function",
    "random",
    "read_csv",
    "read_jsonl",
    "read_parquet",
    "read_tar",
    "read_tfds",
    "strings",
    "text_folder",
]
