"""Sentence pairs, packed or in buckets: `python translation.py wmt17_translate/de-en [buckets]`."""

import sys

import pipeline
from pipeline import strings

LENGTH, END = 64, 2


def words_of(row):
    return {"inputs": strings.split(row.pop("de")), "targets": strings.split(row.pop("en"))}


def longer_length(pair):
    return max(len(pair["inputs"]), len(pair["targets"]))


def load(name, form="packed"):
    words = pipeline.read_tfds(name, "train").map(words_of)
    everything = (side for pair in words for side in pair.values())
    vocabulary = strings.Vocabulary.build(everything, 32_000, reserved=["", "[UNK]", "[END]"])
    pairs = words.map(lambda pair: {side: vocabulary.lookup(text) for side, text in pair.items()})
    pairs = pairs.filter(lambda pair: longer_length(pair) < LENGTH).cache().shuffle(1024)
    if form == "packed":
        return pairs.repeat().pack(LENGTH, "fit", eos=END).batch(16)
    return pairs.bucket_by_sequence_length(
        longer_length, [9, 17, LENGTH], [16] * 4, pad_to_bucket_boundary=True
    )


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
