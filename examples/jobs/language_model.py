"""A mixture of three sources, packed: `python language_model.py TOKENIZER JSONL PARQUET TOKENS`.

TOKENIZER is a Hugging Face tokenizer.json. The tables have a "text" column. TOKENS is a .npy file
of ids that were made earlier.
"""

import sys

import numpy as np
import tokenizers

import pipeline
from pipeline import Dataset

LENGTH, END = 256, 0


def tokenized(rows, tokenizer):
    """Only this call is Python, and it is made once for many texts."""

    def encode(batch):
        encoded = tokenizer.encode_batch([text.decode() for text in batch["text"]])
        return {"ids": [np.int32(one.ids) for one in encoded]}

    batches = rows.repeat().shuffle(1000).batch(256).map(encode, pipeline.AUTOTUNE)
    return batches.unbatch().map(lambda row: row["ids"])


def mapped(file):
    ids, size = np.load(file, mmap_mode="r"), LENGTH - 1
    pieces = Dataset.from_tensor_slices(ids[: len(ids) // size * size].reshape(-1, size))
    return pieces.global_shuffle().repeat().map(lambda piece: piece.astype(np.int32))


def load(tokenizer_file, jsonl, parquet, tokens):
    tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
    sources = [
        tokenized(pipeline.read_jsonl(jsonl, ["text"], shuffle_files=True), tokenizer),
        tokenized(pipeline.read_parquet(parquet, ["text"], shuffle_files=True), tokenizer),
        mapped(tokens),
    ]
    return Dataset.sample_from_datasets(sources, [0.5, 0.3, 0.2]).pack(LENGTH, eos=END).batch(8)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
