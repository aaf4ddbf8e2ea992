"""Fast input pipelines for machine learning: tf.data's vocabulary, without TensorFlow."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from . import audio, image, io, random, strings, video
    from ._api.build_info import build_info
    from ._api.dataset import Dataset
    from ._api.py_function import numpy_function, py_function
    from ._base.checks import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
    from ._base.errors import DataError
    from ._ops.basics import cond, one_hot
    from ._ops.text.language_models import causal_lm_inputs
    from ._profile.profile import profile
    from ._types.options import Options
    from ._types.spec import TensorSpec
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
        video_folder,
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
    "causal_lm_inputs",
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
    "video",
    "video_folder",
]

# Each name is imported when it is first used, so a program loads only the parts that it needs.
_MODULES = ("audio", "dataset", "image", "io", "options", "random", "readers", "strings", "video")
#: Of every other name that is not a reader's.
_HOMES = {
    "AUTOTUNE": "._base.checks",
    "DataError": "._base.errors",
    "Dataset": ".dataset",
    "INFINITE_CARDINALITY": "._base.checks",
    "Options": ".options",
    "TensorSpec": "._types.spec",
    "UNKNOWN_CARDINALITY": "._base.checks",
    "build_info": "._api.build_info",
    "causal_lm_inputs": "._ops.text.language_models",
    "cond": "._ops.basics",
    "numpy_function": "._api.py_function",
    "one_hot": "._ops.basics",
    "profile": "._profile.profile",
    "py_function": "._api.py_function",
}

if not _typing.TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _importlib.import_module(f".{name}", __name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = _importlib.import_module(_HOMES.get(name, ".readers"), __name__)
        return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
