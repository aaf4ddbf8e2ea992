"""No private name of ours reaches a user's file, so the code can be renamed and moved."""

import sys

import numpy as np
import pytest

import pipeline
from pipeline import Dataset
from pipeline._base.stored_names import stored_name
from tests import golden
from tests.every_reader import READERS, write_files
from tests.golden import PIPELINES
from tests.helpers import natively, wav_of

PUBLIC = {
    id(getattr(module, name))
    for module in (pipeline, pipeline.audio, pipeline.image, pipeline.io, pipeline.strings)
    for name in module.__all__
}


def private_names_in_fingerprint(dataset):
    named = []

    def record(frame, event, _):
        if event == "call" and frame.f_code is stored_name.__code__:
            named.append(frame.f_locals["definition"])

    sys.setprofile(record)
    try:
        dataset.fingerprint()
    finally:
        sys.setprofile(None)
    assert named
    ours = (each for each in named if getattr(each, "__module__", "").startswith("pipeline."))
    return {
        each.__qualname__
        for each in ours
        if id(each) not in PUBLIC and not hasattr(each, "_stored_as")
        if each.__qualname__.split(".")[0] not in (*pipeline.__all__, "Vocabulary")
        if not each.__name__.startswith("__")
    }


def test_no_private_name_is_in_the_fingerprint_of_any_kind_of_node(tmp_path):
    root = golden.unpack(tmp_path)
    found = {name: private_names_in_fingerprint(golden.build(name, root)) for name in PIPELINES}
    assert not any(found.values())


@pytest.mark.parametrize("name", ["tfrecord", "lines", "tuples", "csv", "jsonl", "parquet", "tar"])
def test_no_private_name_is_in_the_fingerprint_of_a_reader(name, tmp_path):
    dataset = READERS[name](write_files(tmp_path), num_parallel_reads=2)
    assert not private_names_in_fingerprint(dataset)


def test_our_namedtuple_is_saved_under_its_first_name_and_comes_back(tmp_path):
    decoded = pipeline.audio.decode_wav(wav_of(bytes(20)))
    Dataset.from_tensors(decoded).save(tmp_path)
    assert b'"pipeline._ops.wav"' in (tmp_path / "data.pipeline").read_bytes()
    loaded = Dataset.load(tmp_path).get_single_element()
    assert type(loaded) is type(decoded)
    np.testing.assert_array_equal(loaded.audio, decoded.audio)


def test_our_namedtuple_can_be_the_input_of_a_compiled_function():
    decoded = Dataset.from_tensors(wav_of(bytes(20))).map(pipeline.audio.decode_wav)
    assert natively(decoded.map(lambda sound: len(sound.audio))) == [10]
