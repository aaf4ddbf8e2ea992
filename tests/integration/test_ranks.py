"""Real two-process jobs on loopback."""

import json
import os
import socket
import subprocess
import sys

import pytest

from tests.helpers import ROOT, finish_script


def run_job(framework, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.integration.two_ranks", framework, rank, port, folder],
            cwd=ROOT,
            env=os.environ | loopback,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        results = [finish_script(process, seconds=150) for process in processes]
    finally:
        processes[1].kill()
    assert [code for code, _, _ in results] == [0, 0], [err[-3000:] for _, _, err in results]
    return [json.loads(out.splitlines()[-1]) for _, out, _ in results]


@pytest.fixture(scope="module")
def ddp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    for number in range(2):
        (folder / f"{number}.txt").write_text("".join(f"{n}\n" for n in range(number, 12, 2)))
    first, second = run_job("torch", folder)
    return {key: (first[key], second[key]) for key in first}


def assert_partition(shares, each):
    assert [len(share) for share in shares] == [each, each]
    assert len({*shares[0], *shares[1]}) == 2 * each


def test_ddp_ranks_divide_each_epoch_though_one_took_previews(ddp):
    epochs = list(zip(*ddp["epochs"]))
    for shares in epochs:
        assert_partition(shares, 13)
    assert len({frozenset(shares[0]) for shares in epochs}) == 3
    assert ddp["len"] == (4, 4)
    assert ddp["weight"][0] == ddp["weight"][1] == pytest.approx(2, abs=0.2)


def test_a_dataset_that_is_built_anew_gets_new_seeds_on_both(ddp):
    first, second = zip(*ddp["rebuilt"])
    assert_partition(first, 13)
    assert_partition(second, 13)
    assert first != second


def test_ranks_agree_whatever_their_seeds_and_their_filters(ddp):
    assert_partition(ddp["seeded by rank"], 5)
    assert_partition(ddp["filtered"], 3)


def test_sharding_can_be_overridden(ddp):
    assert ddp["whole"][0] == ddp["whole"][1] != sorted(ddp["whole"][0]) == list(range(27))
    for name in ("kept", "own shard", "uneven evaluation"):
        assert sorted(ddp[name][0] + ddp[name][1]) == list(range(27))


def test_uneven_steps_raise_rather_than_hang(ddp):
    assert all("different numbers of steps (from 1 to 2)" in error for error in ddp["uneven"])
    assert "(1 on rank 1, and " in ddp["uneven stream"][1]
    assert ddp["even stream"] == (None, None)


def test_evaluation_drops_no_row(ddp):
    for name in ("evaluation", "shuffled evaluation"):
        assert [len(share) for share in ddp[name]] == [14, 14]
        assert {*ddp[name][0], *ddp[name][1]} == set(range(27))


def test_one_generator_or_a_readers_shard_is_divided_exactly(ddp):
    assert_partition(ddp["generator"], 13)
    assert_partition(ddp["own files"], 6)


def test_ranks_with_data_of_their_own_are_told_how_to_keep_it(ddp):
    assert all("shard=False" in error for error in ddp["own data"][0] + ddp["own data"][1])


def test_a_rank_that_is_an_epoch_ahead_is_reported(ddp):
    assert "shares may overlap" in ddp["out of step"][1]


def test_ranks_agree_through_a_given_store_and_ask_for_one_if_torch_has_none(ddp):
    assert_partition(ddp["own store"], 13)
    assert min(ddp["keys"]) > 1
    assert all("give store=" in error for error in ddp["no store"])


def test_trainer_and_accelerate_see_every_row_once(tmp_path):
    first, second = run_job("hugging_face", tmp_path)
    names = ["Trainer", "dispatch_batches=True", "dispatch_batches=False", "unprepared"]
    assert {n: sorted(first[n] + second[n]) for n in names} == {n: [*range(32)] for n in names}
    assert all(rank["resumed"] == rank["packed"][36:] != [] for rank in (first, second))
    assert first["packed"] != second["packed"]
    saved = json.loads((tmp_path / "checkpoint-3/trainer_state.json").read_text())
    assert len(saved["stateful_callbacks"]["pipeline.loader"]["state"]) == 2
    for unseeded, *shards in (first["refusals"], second["refusals"]):
        assert "give it seed=" in unseeded and all("a shard already" in error for error in shards)


def test_lightning_resumes_both_ranks_from_the_state_of_one(tmp_path):
    ranks = run_job("lightning", tmp_path)
    assert_partition([[n for batch in rank["whole"][:4] for n in batch] for rank in ranks], 13)
    assert all(rank["resumed"] == rank["whole"][2:] for rank in ranks)
    assert {*ranks[0]["validated"][:14], *ranks[1]["validated"][:14]} == set(range(27))
    assert [len(rank["validated"]) for rank in ranks] == [28, 28]


def test_jax_processes_make_one_global_batch(tmp_path):
    first, second = run_job("jax", tmp_path)
    assert first == second
    for name, steps, size in [("rows", 3, 8), ("replicas", 6, 4)]:
        for epoch in first[name]:
            assert [len(batch) for batch in epoch] == [size] * steps
            assert len({number for batch in epoch for number in batch}) == size * steps
        assert first[name][0] != first[name][1]
    assert len({number for batch in first["own store"][0] for number in batch}) == 24
    assert "give store=" in first["no store"]
