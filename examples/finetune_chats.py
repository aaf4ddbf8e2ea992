"""Fine-tunes a language model on packed chats, with a loss on the assistant's words alone.

    python finetune_chats.py MODEL JSONL [EPOCHS]

MODEL is a name such as HuggingFaceTB/SmolLM2-135M-Instruct, or a folder. Each line of JSONL has
"messages": a list of {"role": ..., "content": ...} that ends with the assistant's.
"""

import sys

import numpy as np
import torch
import transformers

import pipeline

LENGTH = 256


def load(tokenizer, jsonl):
    def ids_of(messages, **settings):
        return tokenizer.apply_chat_template(messages, return_dict=True, **settings)["input_ids"]

    def encode(row):
        ids = np.int32(ids_of(row["messages"]))
        prompt = ids_of(row["messages"][:-1], add_generation_prompt=True)
        return {"input_ids": ids, "labels": np.where(np.arange(len(ids)) < len(prompt), -100, ids)}

    chats = pipeline.read_jsonl(jsonl, ["messages"], dtypes={"messages": list})
    examples = chats.global_shuffle(seed=0).map(encode)
    short = examples.filter(lambda example: len(example["input_ids"]) <= LENGTH)
    return short.pack(LENGTH, "best_fit").batch(4).map(pipeline.causal_lm_inputs)


def main(name, jsonl, epochs=1):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).train()
    loader, losses = load(tokenizer, jsonl).as_torch(), []
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    for _ in range(int(epochs)):
        for batch in loader:
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
    return losses


if __name__ == "__main__":
    losses = main(*sys.argv[1:])
    print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}")
