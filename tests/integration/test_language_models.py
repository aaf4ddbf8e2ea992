"""transformers' models, collators and Trainer, fed by our batches; and the two examples."""

import json
import runpy

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
import torch

from pipeline import Dataset
from tests.helpers import ROOT
from tests.integration.beside_torch import import_module

transformers = import_module("transformers")
PRETRAIN, FINETUNE = (
    runpy.run_path(str(ROOT / "examples" / name))
    for name in ("pretrain_lm.py", "finetune_chats.py")
)
TEMPLATE = (
    "{% for m in messages %}<{{ m['role'] }}> {{ m['content'] }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<assistant> {% endif %}"
)


@pytest.fixture(scope="module")
def problems(data):
    return list(map(json.loads, (data / "jsonl/gsm8k_test.jsonl").read_text().splitlines()))


@pytest.fixture(scope="module")
def tokenizer(problems):
    own = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="<unk>"))
    own.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    marks = ["<end>", "<unk>", "<mask>", "<user>", "<assistant>"]
    trainer = tokenizers.trainers.WordLevelTrainer(vocab_size=500, special_tokens=marks)
    own.train_from_iterator([row["question"] + row["answer"] for row in problems], trainer)
    named = {"eos_token": "<end>", "pad_token": "<end>", "mask_token": "<mask>"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=own, chat_template=TEMPLATE, **named
    )


@pytest.fixture(scope="module")
def model_folder(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    torch.manual_seed(0)
    PRETRAIN["tiny_model"](tokenizer).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_pretraining_learns_and_resumes_exactly(model_folder, problems, data, tmp_path):
    lines = (json.dumps({"text": row["question"]}) for row in problems)
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    speeches = (data / "text/tinyshakespeare.txt").read_text().split("\n\n")[:999]
    pq.write_table(pa.table({"text": speeches}), tmp_path / "b.parquet")
    given = model_folder, tmp_path / "a.jsonl", tmp_path / "b.parquet"
    losses = PRETRAIN["main"](*given, str(tmp_path / "whole"), 40)
    assert losses[-1] < losses[0] - 0.8
    PRETRAIN["main"](*given, str(tmp_path / "stopped"), 20)
    assert PRETRAIN["main"](*given, str(tmp_path / "stopped"), 40) == pytest.approx(losses)


@pytest.fixture(scope="module")
def chats(problems, tmp_path_factory):
    path = tmp_path_factory.mktemp("chats") / "chats.jsonl"
    turns = (zip(["user", "assistant"], [row["question"], row["answer"]]) for row in problems[:160])
    rows = ({"messages": [{"role": r, "content": c} for r, c in chat]} for chat in turns)
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_fine_tuning_learns(model_folder, chats):
    losses = FINETUNE["main"](model_folder, chats, 2)
    assert losses[-1] < losses[0] - 0.5


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_a_packed_examples_logits_are_its_unpacked_ones(attention, model_folder, tokenizer, chats):
    load = transformers.AutoModelForCausalLM.from_pretrained
    model = load(model_folder, attn_implementation=attention).eval()
    batch = next(iter(FINETUNE["load"](tokenizer, chats).as_torch()))
    assistant, compared = tokenizer.convert_tokens_to_ids("<assistant>"), 0
    with torch.no_grad():
        rows = zip(
            model(**batch).logits, batch["input_ids"], batch["position_ids"], batch["labels"]
        )
        for logits, ids, positions, labels in rows:
            starts = (positions == 0).nonzero().ravel().tolist()
            for own in (slice(a, b) for a, b in zip(starts, [*starts[1:], len(ids)]) if b > a + 1):
                torch.testing.assert_close(logits[own], model(ids[None, own]).logits[0])
                answer = ids[own].tolist().index(assistant) + 1
                assert (labels[own][:answer] == -100).all()
                assert labels[own][answer:].equal(ids[own][answer:])
                compared += 1
    assert compared > len(batch["input_ids"])


@pytest.mark.parametrize(
    "name",
    [
        "WithPadding",
        "ForLanguageModeling",
        "ForSeq2Seq",
        "ForTokenClassification",
        "WithFlattening",
        "",
    ],
)
def test_a_collator_gives_what_it_does_for_the_rows_of_a_list(name, tokenizer):
    rows = [{"input_ids": [7, 8, 9][: 1 + i % 3 if name else 2], "label": i} for i in range(6)]
    if name in ("ForSeq2Seq", "ForTokenClassification", "WithFlattening"):
        rows = [{"input_ids": row["input_ids"], "labels": row["input_ids"][::-1]} for row in rows]
    if not name:
        collator, rows = transformers.default_data_collator, [row | {"id": "a"} for row in rows]
    else:
        kind = getattr(transformers, f"DataCollator{name}")
        collator = kind() if name == "WithFlattening" else kind(tokenizer)
    narrow = {"input_ids": "int32"}
    batches = Dataset.from_table(pa.Table.from_pylist(rows), dtypes=narrow).batch(
        3, collate=collator
    )
    torch.manual_seed(0)
    found = list(batches.as_torch())
    torch.manual_seed(0)
    for batch, wanted in zip(found, [collator(rows[:3]), collator(rows[3:])], strict=True):
        torch.testing.assert_close(batch, dict(wanted))


@pytest.mark.parametrize("step", [2, 3, 4])
@pytest.mark.parametrize("has_state", [True, False])
def test_the_trainer_resumes_with_the_batches_that_it_would_have_had(step, has_state, tmp_path):
    def run(folder, checkpoint=None):
        seen = []

        class Model(torch.nn.Linear):
            def forward(self, x):
                seen.append(x.tolist())
                return {"loss": (self.weight * x).sum()}

        class Trainer(transformers.Trainer):
            def get_train_dataloader(self):
                rows = Dataset.from_tensor_slices({"x": np.arange(24)})
                return rows.global_shuffle(None if has_state else 0).batch(4).as_torch()

        settings = {"num_train_epochs": 3, "gradient_accumulation_steps": 2, "save_steps": 1}
        arguments = transformers.TrainingArguments(str(folder), report_to=[], **settings)
        Trainer(Model(1, 1), arguments, train_dataset=range(24)).train(checkpoint)
        return seen

    wanted, checkpoint = run(tmp_path / "first"), tmp_path / f"first/checkpoint-{step}"
    if not has_state:
        stored = json.loads((path := checkpoint / "trainer_state.json").read_text())
        del stored["stateful_callbacks"]["pipeline.loader"]
        path.write_text(json.dumps(stored))
    assert run(tmp_path / "second", str(checkpoint)) == wanted[2 * step :]


@pytest.mark.parametrize("step", [3, 5, 8, 10, 12])
def test_the_trainer_resumes_in_a_later_epoch_of_unknown_length(step, tmp_path):
    def run(checkpoint=None):
        seen = []

        class Model(torch.nn.Linear):
            def forward(self, x):
                seen.append(x.item())
                return {"loss": (self.weight * x).sum()}

        class Trainer(transformers.Trainer):
            def get_train_dataloader(self):
                rows = Dataset.range(6).global_shuffle(seed=1).filter(lambda x: x > 0)
                return rows.map(lambda x: {"x": x}).batch(1).as_torch()

        settings = {"max_steps": 22, "save_steps": step, "report_to": []}
        arguments = transformers.TrainingArguments(str(tmp_path), **settings)
        Trainer(Model(1, 1), arguments, train_dataset=[0]).train(checkpoint)
        return seen

    assert run()[step:] == run(str(tmp_path / f"checkpoint-{step}"))
