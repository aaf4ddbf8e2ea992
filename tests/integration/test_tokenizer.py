"""A Hugging Face tokenizer, called on batches, leaves the stages round it native."""

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import assert_same, counting_python

tokenizers = pytest.importorskip("tokenizers")
TEXTS = [" ".join(["the", "quick", "fox", "naïve"][: 1 + i % 4] * (1 + i % 3)) for i in range(50)]


def test_only_the_tokenizer_runs_as_python():
    words = {word: number for number, word in enumerate(["pad", "?", "the", "quick", "naïve"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.enable_padding()

    def tokenize(texts):
        strings = [text.decode() for text in texts]
        encoded = tokenizer.encode_batch(strings)
        return {"ids": [e.ids for e in encoded], "mask": [e.attention_mask for e in encoded]}

    dataset = (
        Dataset.from_tensor_slices(TEXTS)
        .filter(lambda text: len(text) > 3)
        .batch(16)
        .map(tokenize)
        .unbatch()
        .map(lambda row: row["ids"][row["mask"] > 0].astype(np.int32))
        .filter(lambda ids: len(ids) < 9)
    )
    with counting_python() as calls:
        rows = list(dataset)
    expected = (np.int32(tokenizer.encode(text).ids) for text in TEXTS if len(text) > 3)
    assert_same(rows, [ids for ids in expected if len(ids) < 9])
    assert len(calls) == 3  # one for each batch of text
