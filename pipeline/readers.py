"""Datasets read from files."""

from ._readers.folders import audio_folder, image_folder, text_folder
from ._readers.tables import read_csv, read_jsonl, read_parquet, read_tar
from ._readers.tf_data import CsvDataset, FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from ._readers.tfds import read_tfds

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
]
