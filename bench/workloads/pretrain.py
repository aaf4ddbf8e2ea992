"""One rank of 8: JSON Lines through GPT-2's tokenizer, mixed and packed. The rate counts tokens.

The tokenizer is downloaded from the Hugging Face Hub. The peer is the tokenizer alone, on texts
that are already in memory.
"""

import json
import os

import numpy as np

from bench.workload import Workload

RANKS, LENGTH, BATCH, TEXTS_AT_ONCE = 8, 1024, 8, 256
DOCUMENTS, STEPS = 60_000 * int(os.environ.get("BENCH_SCALE", 1)), 500
TOKENS = STEPS * BATCH * LENGTH


def prepare(folder, photos):
    """Words are drawn from the tokenizer's own, as often as Zipf's law has them."""
    words = np.array(
        [w[1:] for w in _by_id(tokenizer()) if w[0] == "Ġ" and w[1:].isalpha()], object
    )
    generator, shares = np.random.default_rng(0), 1 / np.arange(1, len(words) + 1)
    text = generator.choice(words, 5_000_000, p=shares / shares.sum()).tolist()
    for name in ("web", "books"):
        lengths = generator.lognormal(np.log(300), 0.8, DOCUMENTS).clip(5, 20_000).astype(int)
        with open(folder / f"{name}.jsonl", "w") as file:
            for start, length in zip(generator.integers(0, 4_900_000, DOCUMENTS), lengths):
                file.write(json.dumps({"text": " ".join(text[start : start + length])}) + "\n")


workload = Workload("pretrain", prepare, tolerance=0.3, shapes_vary=True)


def _by_id(own):
    return sorted(own.get_vocab(), key=own.token_to_id)


def tokenizer():
    import tokenizers

    return tokenizers.Tokenizer.from_pretrained("openai-community/gpt2")


@workload.entrant("pipeline")
def ours(folder):
    import pipeline
    from pipeline import Dataset

    own = tokenizer()

    def encode(batch):
        encoded = own.encode_batch_fast([text.decode() for text in batch["text"]])
        return {"ids": [np.int32(one.ids) for one in encoded]}

    def tokenized(name):
        texts = pipeline.read_jsonl(folder / f"{name}.jsonl").repeat().shuffle(1000, seed=0)
        return texts.batch(TEXTS_AT_ONCE).map(encode).unbatch().map(lambda row: row["ids"])

    mixture = Dataset.sample_from_datasets(
        [tokenized("web"), tokenized("books")], [0.7, 0.3], seed=0
    )
    rows = mixture.pack(LENGTH, eos=50256).batch(BATCH).take(STEPS)
    return lambda: (batch["tokens"].numpy().ravel() for batch in rows.as_torch(shard=(0, RANKS)))


@workload.entrant("tokenizer alone")
def alone(folder):
    own = tokenizer()
    lines = (line for path in folder.glob("*.jsonl") for line in path.open())
    texts = [json.loads(line)["text"] for at, line in enumerate(lines) if at % RANKS == 0]

    def batches():
        left = TOKENS
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            encoded = own.encode_batch_fast(texts[start : start + TEXTS_AT_ONCE])
            yield (ids := np.concatenate([np.int32(one.ids) for one in encoded])[:left])
            if not (left := left - len(ids)):
                return

    return batches
