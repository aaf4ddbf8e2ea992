"""One rank of a two-process job: `two_ranks.py FRAMEWORK RANK PORT FOLDER`."""

import json
import os
import sys
from itertools import islice
from unittest import mock

import numpy as np

import pipeline
from pipeline import Dataset
from pipeline._frameworks.common import agreement

FRAMEWORK, RANK, PORT, FOLDER = sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4]
COUNT = 27


def numbers():
    return Dataset.range(COUNT).global_shuffle()


def flat(loader):
    return [number for batch in loader for number in batch.tolist()]


def failure(loader, kind=ValueError):
    try:
        flat(loader)
    except kind as error:
        return str(error)


def with_torch():
    import torch

    decoded = []
    dataset = numbers().map(lambda i: decoded.append(int(i)) or np.float32([i])).batch(4)
    loader = dataset.as_torch()  # made before the job is
    address = f"tcp://127.0.0.1:{PORT}"
    torch.distributed.init_process_group("gloo", address, rank=RANK, world_size=2)
    if RANK == 0:
        next(iter(dataset)), next(iter(loader)), next(iter(dataset.as_torch()))
        list(dataset.as_torch(shard=False))
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    optimiser, seen = torch.optim.SGD(model.parameters(), 0.001), {"len": len(loader), "epochs": []}
    for epoch in range(3):
        decoded.clear()
        seen["epochs"].append([])
        for x in loader if epoch < 2 else dataset.as_torch():
            (model(x) - 2 * x).square().mean().backward()
            optimiser.step()
            optimiser.zero_grad()
            seen["epochs"][-1] += x[:, 0].int().tolist()
        assert decoded == seen["epochs"][-1]
    seen["weight"] = model.module.weight.item()

    seen["rebuilt"] = [flat(numbers().batch(4).as_torch()) for _ in range(2)]
    seen["seeded by rank"] = flat(Dataset.range(10).shuffle(10, seed=RANK).batch(2).as_torch())
    seen["filtered"] = flat(numbers().filter(lambda i: i % 4 == 0).batch(2).as_torch())
    seen["whole"] = flat(numbers().batch(5).as_torch(shard=False))
    seen["kept"] = flat(numbers().batch(6).as_torch(remainder="keep"))
    own = numbers().shard(2, RANK)
    seen["own shard"] = flat(own.batch(7).as_torch())
    seen["uneven"] = failure(own.batch(13).as_torch())
    seen["uneven stream"] = failure(own.filter(lambda i: i >= 0).batch(13).as_torch())
    seen["even stream"] = failure(own.filter(lambda i: i >= 0).batch(7).as_torch())
    with torch.no_grad():
        seen["uneven evaluation"] = flat(own.batch(13).as_torch())

    seen["evaluation"] = flat(Dataset.range(COUNT).batch(4).as_torch())
    with torch.no_grad():
        seen["shuffled evaluation"] = flat(numbers().batch(3).as_torch())
    seen["generator"] = flat(Dataset.from_generator(lambda: range(26)).batch(3).as_torch())
    lines = pipeline.TextLineDataset(f"{FOLDER}/*.txt", shard=(RANK, 2)).map(int)
    seen["own files"] = flat(lines.batch(2).as_torch())

    store = torch.distributed.FileStore(f"{FOLDER}/store", 2)
    with mock.patch.object(torch.distributed.distributed_c10d, "_get_default_store", None):
        seen["own store"] = flat(numbers().batch(2).as_torch(store=store))
        seen["no store"] = failure(numbers().batch(2).as_torch(), RuntimeError)
    seen["keys"] = store.num_keys()

    agreement._SECONDS_TO_JOIN = agreement._SECONDS_TO_FOLLOW = 0.2
    divided_by_hand = [
        Dataset.from_tensor_slices(np.arange(RANK, 20, 2)),
        Dataset.from_tensor_slices([f"photos/{n}" for n in range(RANK, 22, 2)]).map(len),
        Dataset.range(24).filter(lambda i: i % 2 == RANK),
        Dataset.from_generator(lambda: range(RANK, 20, 2)),
    ]
    seen["own data"] = [failure(rows.batch(2).as_torch()) for rows in divided_by_hand]
    loader = Dataset.range(40).global_shuffle().batch(2).as_torch()
    if RANK == 0:
        list(islice(loader, 6)), list(islice(loader, 6))
    torch.distributed.barrier()
    seen["out of step"] = failure(loader) if RANK else None
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    return seen


def with_lightning():
    import torch

    from tests.integration.test_lightning import Line, ModelCheckpoint, lightning

    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=PORT, LOCAL_RANK=str(RANK))
    pipeline.random.set_seed(RANK)

    def fit(checkpoint):
        saving = ModelCheckpoint(FOLDER, "{step}", save_top_k=-1, every_n_train_steps=2)
        settings = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "logger": False}
        trainer = lightning.Trainer(max_epochs=2, callbacks=saving, **settings)
        stream = Dataset.from_generator(lambda: range(COUNT)).map(lambda i: np.float32([i]))
        train = stream.shuffle(9).batch(4).as_torch(shard=True)
        test = numbers().map(lambda i: np.float32([i])).batch(1).as_torch()
        trainer.fit(model := Line(), train, test, ckpt_path=checkpoint)
        return model

    whole, resumed = fit(None), fit(f"{FOLDER}/step=2.ckpt")
    seen = {"whole": whole.seen, "resumed": resumed.seen, "validated": whole.validated}
    torch.distributed.barrier()
    return seen


def with_hugging_face():
    import torch

    from tests.integration.beside_torch import import_module

    job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": PORT, "HF_HUB_OFFLINE": "1"}
    os.environ.update(
        job, RANK=str(RANK), LOCAL_RANK=str(RANK), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2"
    )
    accelerate, transformers = import_module("accelerate"), import_module("transformers")
    seen = {"Trainer": []}

    class Model(torch.nn.Linear):
        def forward(self, row):
            seen["Trainer"] += row.tolist()
            return {"loss": super().forward(row[:, None].float()).mean()}

    def rows():
        return Dataset.range(32).global_shuffle()

    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True}
    sizes = {"per_device_train_batch_size": 4, "num_train_epochs": 1}
    settings = transformers.TrainingArguments(
        FOLDER, use_cpu=True, ddp_backend="gloo", **quiet, **sizes
    )
    dataset = rows().map(lambda row: {"row": row}).as_torch()
    transformers.Trainer(Model(1, 1), settings, train_dataset=dataset).train()

    class OwnBatches(transformers.Trainer):
        def get_train_dataloader(self):
            sequences = rows().repeat().map(lambda n: np.full(1 + n % 5, n))
            return sequences.pack(6).batch(2).map(lambda b: {"row": b["tokens"].ravel()}).as_torch()

    saving = quiet | {"save_strategy": "steps", "save_steps": 3, "max_steps": 6}
    settings = transformers.TrainingArguments(FOLDER, use_cpu=True, ddp_backend="gloo", **saving)
    once = seen["Trainer"]
    for name, checkpoint in (("packed", None), ("resumed", f"{FOLDER}/checkpoint-3")):
        seen[name] = seen["Trainer"] = []
        OwnBatches(Model(1, 1), settings, train_dataset=[0]).train(checkpoint)
    seen["Trainer"] = once

    for dispatches in (True, False):
        dividing = accelerate.DataLoaderConfiguration(dispatch_batches=dispatches)
        prepare = accelerate.Accelerator(cpu=True, dataloader_config=dividing).prepare
        loader = prepare(torch.utils.data.DataLoader(rows().as_torch(), batch_size=4))
        seen[f"dispatch_batches={dispatches}"] = flat(loader)

    class Wrapped(torch.utils.data.IterableDataset):
        def __init__(self, dataset):
            self.dataset = dataset

        def __iter__(self):
            return iter(self.dataset)

    shards = Dataset.range(32).shard(2, RANK)
    seen["refusals"] = [
        failure(prepare(torch.utils.data.DataLoader(Wrapped(dataset), batch_size=4)))
        for dataset in (rows(), shards, shards.as_torch())
    ]
    seen["unprepared"] = flat(rows().batch(4).as_torch())
    torch.distributed.barrier()
    return seen


def with_jax():
    import jax
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    address = f"127.0.0.1:{PORT}"
    settings = {"cluster_detection_method": "deactivate", "coordinator_bind_address": address}
    jax.distributed.initialize(address, 2, RANK, **settings)
    devices = np.reshape(jax.devices(), (2, -1))
    seen = {}
    for name, layout in {"rows": devices, "replicas": devices.T}.items():
        mesh = Mesh(layout, ("data", "model"))
        gather = jax.jit(lambda x: x, out_shardings=NamedSharding(mesh, PartitionSpec()))
        loader = numbers().batch(4, True).as_jax(NamedSharding(mesh, PartitionSpec("data")))
        seen[name] = [[gather(x).tolist() for x in loader] for _ in range(2)]

    from torch.distributed import FileStore

    store, rows = FileStore(f"{FOLDER}/store", 2), NamedSharding(mesh, PartitionSpec("model"))
    with mock.patch.object(jax._src.distributed.global_state, "client", None):
        seen["no store"] = failure(numbers().batch(4, True).as_jax(rows), RuntimeError)
        batches = list(numbers().batch(4, True).as_jax(rows, store=store))
    seen["own store"] = [[gather(x).tolist() for x in batches]]
    return seen


print("\n" + json.dumps(globals()[f"with_{FRAMEWORK}"]()))
