"""Datasets read from files."""

from ._api.readers.folders import audio_folder, image_folder, text_folder, video_folder
from ._api.readers.tables import read_csv, read_jsonl, read_parquet, read_tar
from ._api.readers.tf_data import (
    CsvDataset,
    FixedLengthRecordDataset,
    TextLineDataset,
    TFRecordDataset,
)
from ._api.readers.tfds import read_tfds

__all__ = [
    "CsvDataset",
    "FixedLengthRecordDataset",
    "TFRecordDataset",
    "TextLineDataset",
    "audio_folder",
    "image_folder",
    "read_csv",
    "read_jsonl",
    "read_parquet",
    "read_tar",
    "read_tfds",
    "text_folder",
    "video_folder",
]
