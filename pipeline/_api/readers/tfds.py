"""Reads what TensorFlow Datasets has prepared, without it or TensorFlow."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..._base import checks
from ..._base.errors import DataError
from ..._base.secrets import redacted
from ..._base.stored_names import stored_as
from ..._compiler.frontend.state import traceable
from ..._io.formats import tfds_folder
from ..._io.fs import listing
from ..._io.fs.listing import FileSet
from ..._io.fs.opening import Access, Part
from ..._plan.logical.maps import Interleave, Map
from ..._plan.logical.node import Node
from ..._plan.logical.readers import Records
from ..._plan.logical.subsets import AssertCardinality
from ..._runtime.core.structure import flatten
from ..._runtime.iterators.records import tfrecord_framing
from .. import sources
from ..dataset import Dataset, _dataset
from .common import MAX_RECORD_BYTES, divided, run_of, shuffled
from .tfds_features import Leaf, decode_example, leaves_of

#: As `tfds.load` has them, so that the order is the same.
_CYCLE = _BLOCK = 16


@traceable
@stored_as("_read_part")
def _read_part(options: Any, *part: Any) -> Dataset:
    names = sources.slices("filenames", part, one_element=True)
    node = Records(
        "TFRecordDataset", Access(options), tfrecord_framing, (), MAX_RECORD_BYTES, names
    )
    node.reads_parts, node.takes_advice = True, False
    return _dataset(node)


def _share(
    files: FileSet,
    parts: Sequence[Part],
    cycle: int,
    shuffles: bool,
    decode: Any,
    class_names: list[str] | None,
    index: int,
    count: int,
) -> Node:
    names, own = run_of(parts, files, index, count, "examples")
    read = partial(_read_part, files.storage_options)
    records = Interleave(shuffled(names, shuffles), read, cycle, _BLOCK, None, "read_tfds")
    records.takes_advice = False
    examples = Map(
        AssertCardinality(records, sum(part[2] for part in own)), decode, part_of="decode features"
    )
    examples.class_names = class_names
    return examples


def _keys_in(nest: Mapping[str, Any]) -> Any:
    if "featureKey" in nest:
        return nest["featureKey"]
    if "dict" in nest:
        return {name: _keys_in(item) for name, item in nest["dict"]["dict"].items()}
    if "tuple" in nest:
        return tuple(map(_keys_in, nest["tuple"]["items"]))
    return nest["input"], nest["output"]


def _leaves(folder: str, options: Any, columns: Sequence[str] | None) -> list[Leaf]:
    saved = tfds_folder.read_json(f"{folder}/features.json", options)
    if not isinstance(saved, dict) or "pythonClassName" not in saved:
        raise DataError(
            f"{folder} was prepared by a TensorFlow Datasets too old to save its features; "
            f"prepare it again, or read it with TFRecordDataset"
        )
    if columns is not None and (own := saved.get("featuresDict")):
        own["features"] = {name: f for name, f in own["features"].items() if name in columns}
    found = [
        leaf for leaf in leaves_of(saved, (), ()) if columns is None or leaf.path[0] in columns
    ]
    if absent := [name for name in columns or () if all(leaf.path[0] != name for leaf in found)]:
        raise ValueError(f"{redacted(folder)} has no feature {absent[0]!r}")
    return found


def _class_names(folder: str, options: Any, wanted: Sequence[Leaf]) -> list[str] | None:
    labels = [leaf for leaf in wanted if leaf.is_label]
    labels = [leaf for leaf in labels if leaf.path[-1] == "label"] or labels
    if len(labels) != 1:
        return None
    stem = "-".join(name.replace("/", ".") for name in labels[0].path)
    text = tfds_folder.read_metadata(f"{folder}/{stem}.labels.txt", options)
    if text is None:
        return None
    return [name.strip() for name in text.decode().split("\n") if name.strip()]


def read_tfds(
    directory: Any,
    split: str = "train",
    *,
    as_supervised: bool = False,
    columns: Sequence[str] | None = None,
    skip_decoding: Sequence[str] | None = None,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict of decoded features for each example, in `tfds.load`'s order. Its length is known.

    It reads what TensorFlow Datasets has prepared, without it or TensorFlow, and downloads
    nothing. The dataset's `class_names` gives the label's names.

    - `directory` is a prepared folder or URL, or `"name/config:version"` under `TFDS_DATA_DIR` or
      `~/tensorflow_datasets`. What is left out is the default config and the newest version.
    - `split` is as in `"train[:80%]+test"`, `"train[100:200]"`, `"train[2shard]"` or `"all"`.
    - `as_supervised` gives the dataset's supervised keys, most often as `(input, label)`.
    - `columns` are the top-level features to read. It cannot go with `as_supervised`.
    - `skip_decoding` names images and videos to leave as `bytes`; a nested one as `"outer/inner"`.
    - `shuffle_files` reorders the files for each epoch.
    - `shard=(index, count)` reads a run of examples, as long as the others' to within one.
    - `storage_options` go to fsspec, for a URL.

    >>> pairs = pipeline.read_tfds("cats_vs_dogs", "train[:8]", as_supervised=True)
    >>> len(pairs)
    8
    """
    options = checks.storage_options(storage_options)
    folder = tfds_folder.find_folder(checks.path("directory", directory), options)
    info = tfds_folder.read_json(f"{folder}/dataset_info.json", options)
    chosen, keys = checks.names("columns", columns), None
    if checks.flag("as_supervised", as_supervised):
        if columns is not None or "supervisedKeys" not in info:
            raise ValueError(
                f"as_supervised needs supervised keys in {redacted(folder)}, and no columns="
            )
        chosen = flatten(keys := _keys_in(info["supervisedKeys"]))[1]
    wanted = _leaves(folder, options, chosen)
    left_encoded = checks.names("skip_decoding", skip_decoding) or []
    images = ["/".join(leaf.path) for leaf in wanted if leaf.encoding == "image"]
    if unknown := [name for name in left_encoded if name not in images]:
        raise ValueError(f"skip_decoding names {unknown[0]!r}, but the images are {images}")
    parts = tfds_folder.parts_of(split, tfds_folder.splits_of(folder, info))
    files = listing.matching(list(dict.fromkeys(part[0] for part in parts)), options)
    decode = partial(decode_example, tuple(wanted), tuple(left_encoded), keys)
    cycle = 1 if info.get("disableShuffling") else _CYCLE
    shuffles = checks.flag("shuffle_files", shuffle_files)
    names = _class_names(folder, options, wanted)
    return divided(partial(_share, files, parts, cycle, shuffles, decode, names), shard)
