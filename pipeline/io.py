"""Reading, parsing and decoding. Each op works in a mapped function, and also on its own.

Damaged input raises `DataError`. The encoders and `TFRecordWriter` are for preparing data, and run
as Python. TensorFlow's `name` and `example_names` arguments are accepted and ignored.
"""

from ._io.formats.record_writer import TFRecordWriter
from ._ops.files import read_file
from ._ops.image.decoding import (
    decode_and_crop_jpeg,
    decode_image,
    decode_jpeg,
    decode_png,
    extract_jpeg_shape,
)
from ._ops.records.encoding import encode_example, encode_sequence_example, serialize_tensor
from ._ops.records.examples import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    VarLenFeature,
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from ._ops.records.tensors import decode_raw, parse_tensor

__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "TFRecordWriter",
    "VarLenFeature",
    "decode_and_crop_jpeg",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "decode_raw",
    "encode_example",
    "encode_sequence_example",
    "extract_jpeg_shape",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "read_file",
    "serialize_tensor",
]
