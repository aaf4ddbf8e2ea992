"""Pre-trains a tiny language model on a packed mixture of JSON Lines and Parquet.

    python pretrain_lm.py TOKENIZER JSONL PARQUET OUTPUT [STEPS]

TOKENIZER is a name such as openai-community/gpt2, or a folder. Both tables have a "text" column.
Run it again to go on from the last checkpoint in OUTPUT, also under torchrun with another number
of ranks.
"""

import os
import sys

import numpy as np
import transformers
from transformers.trainer_utils import get_last_checkpoint

import pipeline
from pipeline import Dataset

LENGTH, GLOBAL_BATCH = 64, 8


def tokenized(rows, tokenizer):
    def encode(batch):
        encoded = tokenizer([text.decode() for text in batch["text"]], verbose=False)
        return {"ids": [np.int32(ids) for ids in encoded["input_ids"]]}

    batches = rows.global_shuffle(seed=0).repeat().batch(64).map(encode)
    return batches.unbatch().map(lambda row: row["ids"])


def load(tokenizer, jsonl, parquet, batch_size):
    sources = [
        tokenized(pipeline.read_jsonl(jsonl, ["text"]), tokenizer),
        tokenized(pipeline.read_parquet(parquet, ["text"]), tokenizer),
    ]
    mixture = Dataset.sample_from_datasets(sources, [0.7, 0.3], size_func=len)  # shares of tokens
    rows = mixture.pack(LENGTH, eos=tokenizer.eos_token_id)
    return rows.batch(batch_size).map(pipeline.causal_lm_inputs)


def tiny_model(tokenizer):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, **sizes)
    return transformers.LlamaForCausalLM(config)


def main(tokenizer_name, jsonl, parquet, output, steps=60):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
    settings = transformers.TrainingArguments(
        output,
        max_steps=int(steps),
        learning_rate=1e-2,
        lr_scheduler_type="constant",
        logging_steps=10,
        save_steps=20,
        report_to=[],
    )
    batches = load(tokenizer, jsonl, parquet, GLOBAL_BATCH // settings.world_size)

    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            return batches.as_torch(shard=(settings.process_index, settings.world_size))

    transformers.set_seed(0)
    trainer = Trainer(tiny_model(tokenizer), settings)
    trainer.train(get_last_checkpoint(output) if os.path.isdir(output) else None)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


if __name__ == "__main__":
    losses = main(*sys.argv[1:])
    print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}")
