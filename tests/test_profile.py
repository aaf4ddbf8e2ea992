import importlib.util
import json
import re
import subprocess
import sys
import threading
import time
from xml.etree import ElementTree

import numpy as np
import pytest

import pipeline
from bench.planted import PLANTED
from pipeline import AUTOTUNE, Dataset
from tests.cases import CASES, write_files
from tests.helpers import ROOT, assert_same, configured, rows_of, run_script
from tests.photo_pipeline import photo_batches

AWKWARD = 'a$\\frac{b$ <img src=x> \x1b[31m"é\nc'


def only_dataset(profile):
    (dataset,) = profile.to_dict()["datasets"]
    return dataset


def stage_named(dataset, start):
    return next(stage for stage in dataset["stages"] if stage["name"].startswith(start))


def nap(x):
    time.sleep(0.002)
    return x


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_bottleneck_is_named_with_its_remedy(name, tmp_path, monkeypatch):
    """The step is brief wherever its length could decide the outcome."""
    monkeypatch.delenv("PIPELINE_THREADS")
    case = PLANTED[name]
    step_time = case.step_time if case.advice == "prefetch" else 0
    found = only_dataset(pipeline.profile(case.build(tmp_path, False), step_time=step_time))
    assert case.stage in found["bottleneck"]["stage"]
    assert case.advice in [advice["kind"] for advice in found["advice"]]
    assert case.cause != "waiting" or found["bottleneck"]["cause"] == "waiting"


def test_a_cache_is_advised_before_the_random_part_with_its_size(tmp_path, monkeypatch):
    monkeypatch.delenv("PIPELINE_THREADS")  # or the model would count on cores that are not there
    dataset = PLANTED["decoding each epoch"].build(tmp_path, False)
    (advice,) = only_dataset(pipeline.profile(dataset))["advice"]
    assert "after map(decode)" in advice["text"]
    rows = sum(len(batch) for batch in dataset)
    assert advice["bytes"] == pytest.approx(rows * 64 * 64 * 3 * 4, rel=0.01)


def test_no_cache_is_advised_after_a_draw(photo_folder):
    advice = only_dataset(pipeline.profile(photo_batches(photo_folder).repeat(9)))["advice"]
    assert not [item for item in advice if "after map" in item["text"]]


def test_a_slow_consumer_is_the_bottleneck_and_gets_no_advice():
    found = only_dataset(pipeline.profile(Dataset.range(9).batch(2), step_time=0.1))
    assert (found["bottleneck"]["stage"], found["bottleneck"]["cause"]) == (None, "consumer")
    assert found["advice"] == []


def test_filling_a_shuffle_is_not_blamed_on_the_consumer():
    found = only_dataset(pipeline.profile(Dataset.range(40).map(nap).shuffle(40).batch(4), 5))
    assert found["bottleneck"]["stage"] == "map(nap)"


def test_the_report_has_each_stage_once_with_its_own_time_over_all_epochs():
    rows = Dataset.range(40).map(lambda x: np.full(1000, x)).map(nap, 3).shuffle(10)
    dataset = rows.batch(4).prefetch(2)
    with pipeline.profile() as profile:
        for _ in range(2):
            for _ in dataset:
                time.sleep(0.001)
    found = only_dataset(profile)
    assert (found["passes"], found["steps"]) == (2, 20)
    assert [(stage["name"], stage["elements"]) for stage in found["stages"]] == [
        ("range(40)", 80),
        ("map(<lambda>)", 80),
        ("map(nap)", 80),
        ("shuffle(10)", 80),
        ("batch(4)", 20),
        ("prefetch(2)", 20),
    ]
    napping = stage_named(found, "map(nap)")
    assert napping["wall_seconds"] >= 80 * 0.002 > napping["cpu_seconds"]
    assert (napping["runs_as"], napping["tuned"]["width"]) == ("Python", 3)
    assert stage_named(found, "shuffle")["bytes_held"] == pytest.approx(9 * 8000, rel=0.15)
    assert found["seconds"] - found["wait_seconds"] >= 20 * 0.001
    assert json.loads(json.dumps(profile.to_dict())) == profile.to_dict()


def test_a_pass_that_is_under_way_is_watched_only_inside_the_block():
    with iter(Dataset.range(99).map(nap)) as elements:
        next(elements)
        with pipeline.profile() as profile:
            assert [next(elements) for _ in range(5)] == [1, 2, 3, 4, 5]
        next(elements)
    assert stage_named(only_dataset(profile), "map")["elements"] == 5


def test_each_dataset_has_a_section_and_those_inside_functions_have_none():
    training = Dataset.range(4).map(lambda x: sum(Dataset.range(int(x))) + time.time())
    with pipeline.profile() as profile:
        list(training), list(Dataset.range(3).batch(2))
    assert [dataset["steps"] for dataset in profile.to_dict()["datasets"]] == [4, 2]


def test_profiling_changes_no_element_and_every_case_can_be_reported(tmp_path, no_leaks):
    files = write_files(tmp_path)
    for case in (case for case in CASES.values() if case.expected is not None):
        with pipeline.profile() as profile:
            rows = rows_of(configured(case.build(files), chunk_rows=2))
        assert_same(rows, case.expected)
        assert "Bottleneck" in str(profile)


def test_a_trial_uses_up_no_epoch_and_leaves_no_thread():
    datasets = [Dataset.range(50).shuffle(50, seed=1).map(nap, AUTOTUNE) for _ in range(2)]
    threads = set(threading.enumerate())
    assert only_dataset(pipeline.profile(datasets[0], steps=7))["steps"] == 7
    assert set(threading.enumerate()) <= threads
    assert list(datasets[0]) == list(datasets[1])


@pytest.fixture(scope="module")
def awkward():
    rows = Dataset.range(2).flat_map(lambda _: Dataset.from_generator(lambda: map(nap, range(5))))
    return pipeline.profile(rows.map(nap, name=AWKWARD), step_time=0.002)


def test_names_stay_plain_text_in_a_terminal_and_a_notebook(awkward):
    assert all(line.isprintable() for line in str(awkward).splitlines())
    page = ElementTree.fromstring(awkward._repr_html_())
    assert {element.tag for element in page.iter()} == {"div", "table", "tr", "th", "td", "p"}
    assert f"map(nap) {AWKWARD!r}" in [cell.text for cell in page.iter("td")]


def test_the_timeline_has_a_row_for_each_step_of_the_guide(awkward, tmp_path):
    from matplotlib.figure import Figure

    awkward.plot(axes=(axes := Figure().subplots()))
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert [re.match(r"\w+", name)[0] for name in names if "flat_map" not in name][:3] == [
        "open",
        "read",
        "map",
    ]
    assert names[-1] == "train"
    awkward.plot(tmp_path / "timeline.png")
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")


def test_a_trace_has_each_call_and_no_overlap_within_a_thread(awkward, tmp_path):
    awkward.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = sorted((e["tid"], e["ts"], e["dur"], e["name"]) for e in events if e["ph"] == "X")
    naps = [name for _, _, length, name in spans if length >= 2000]
    assert naps.count(f"map(nap) {AWKWARD!r}") == naps.count("train") == 10
    assert all(a[0] != b[0] or a[1] + a[2] <= b[1] + 1e-3 for a, b in zip(spans, spans[1:]))  # noqa: RUF007


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pipeline.profile([1]), TypeError, r"dataset must be a Dataset, got \[1\]"),
        (lambda: pipeline.profile(Dataset.range(1), 0), ValueError, "steps must be at least 1"),
        (lambda: pipeline.profile(Dataset.range(1), step_time=-1), ValueError, "step_time"),
        (lambda: pipeline.profile(steps=3), TypeError, "need a dataset"),
        (lambda: pipeline.profile().to_dict(), RuntimeError, "once its `with` block has ended"),
        (lambda: pipeline.profile(Dataset.range(1)).plot(), TypeError, "either a path or axes"),
    ],
)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_profiles_do_not_nest_and_an_empty_one_says_so(tmp_path):
    with pipeline.profile() as profile, pytest.raises(RuntimeError, match="already on"):
        pipeline.profile().__enter__()
    assert "No dataset was read" in str(profile)
    profile.plot(tmp_path / "empty.png")


def test_reports_workers_and_adapters_are_imported_only_when_they_are_used():
    script = "import sys; from pipeline import Dataset; list(Dataset.range(3)); print(*sys.modules)"
    imported = set(run_script(script)[1].split())
    late = ["_workers.processes", "_workers.ray", "_frameworks.common.loader", "_profile.summary"]
    late = [f"pipeline.{name}" for name in (*late, "_profile.tables", "_profile.timeline")]
    assert "pipeline._execution.iterator" in imported
    assert all(map(importlib.util.find_spec, late)) and imported.isdisjoint(late)


def bench(folder, *arguments):
    source = "from pipeline import *\nnumber = 3\ndef load():\n print('hello')\n"
    (folder / "mine.py").write_text(source + " return Dataset.range(100).batch(10)")
    command = [sys.executable, "-m", "pipeline", "bench", *arguments]
    environment = {"PYTHONPATH": str(ROOT)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_command_prints_only_json_when_asked(tmp_path):
    done = bench(tmp_path, "mine:load", "--json", "--steps", "4", "--trace", "trace.json")
    report = json.loads(done.stdout)
    assert report["datasets"][0]["steps"] == 4
    assert report["examples_per_second"] == pytest.approx(10 * report["steps_per_second"])
    assert "0/4" in done.stderr  # the progress bar
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert "examples/s" in bench(tmp_path, "mine.py:load").stdout


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("mine", "expected module:function"),
        ("yours:load", "there is no module 'yours'"),
        ("mine:lod", "mine has no 'lod'"),
        ("mine:number", "must be a Dataset, got 3"),
    ],
)
def test_the_command_names_a_wrong_target(tmp_path, target, message):
    done = bench(tmp_path, target)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert message in done.stderr
