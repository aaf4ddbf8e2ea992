"""Reviews in class folders: `python text_classification.py aclImdb/train`."""

import sys

import pipeline
from pipeline import strings


def standardised(text):
    text = strings.regex_replace(strings.lower(text), "<br />", " ")
    return strings.regex_replace(text, "[[:punct:]]", "")


def load(folder):
    train, _ = pipeline.text_folder(folder, classes=["neg", "pos"]).split([0.8, 0.2])
    texts = train.map(lambda text, label: (standardised(text), label)).cache()
    words = strings.Vocabulary.build(texts.map(lambda text, _: strings.split(text)), 20_000)
    ids = texts.map(lambda text, label: (words.lookup(strings.split(text, length=500)), label))
    return ids.shuffle(len(ids)).batch(32)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
