"""The table of cases, under every plan, and restored at every position."""

import json

import cloudpickle
import pytest

import pipeline
from pipeline._runtime.core.structure import flatten
from pipeline._types.spec import Spec, shape_fits
from tests.cases import CASES, write_files
from tests.helpers import Failure, assert_same, configured, pull, rows_of

PLANS = [
    {"optimize": optimize, "chunk_rows": chunk_rows, "threads": threads}
    for optimize in (False, True)
    for chunk_rows in (1, 3, None)
    for threads in (1, 2, 8)
]
pytestmark = pytest.mark.filterwarnings("ignore:.*caps it")
every_case = pytest.mark.parametrize("name", CASES)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("cases"))


def build(name, files, plan, seed=0):
    # A global seed would change the order of the seeded shuffles, as it does in tf.data.
    pipeline.random.set_seed(seed if seed or CASES[name].expected is None else None)
    return configured(CASES[name].build(files), **plan)


def expected_rows(name, files):
    expected = CASES[name].expected
    return rows_of(build(name, files, PLANS[0])) if expected is None else expected


@every_case
def test_every_plan_gives_the_expected_rows(name, files):
    expected = expected_rows(name, files)
    for plan in PLANS:
        assert_same(rows_of(build(name, files, plan)), expected)


@every_case
def test_a_known_length_is_the_real_one(name, files):
    expected, cardinality = expected_rows(name, files), build(name, files, {}).cardinality()
    has_errors = any(isinstance(row, Failure) for row in expected)
    # As in tf.data, an endless repeat counts as infinite unless its input is known to be empty.
    assert (
        cardinality in (len(expected), pipeline.UNKNOWN_CARDINALITY) or has_errors or not expected
    )


@pytest.mark.parametrize("name", [n for n in CASES if "changing" not in n and "promotes" not in n])
def test_rows_match_element_spec_and_asking_for_it_changes_none(name, files):
    dataset = build(name, files, {})
    structure, specs = flatten(dataset.element_spec)
    rows = rows_of(dataset)
    assert_same(rows, expected_rows(name, files))
    for row in (row for row in rows if not isinstance(row, Failure)):
        found = Spec.from_element(row)
        assert found.structure == structure
        for leaf, own, spec in zip(flatten(row)[1], found.leaves, specs):
            assert own.dtype == spec.dtype
            assert shape_fits(getattr(leaf, "shape", ()), spec.shape)


@every_case
def test_a_state_from_any_position_resumes_under_any_plan(name, files):
    expected = expected_rows(name, files)
    second_epoch = build(name, files, PLANS[0])
    rows_of(second_epoch)
    second_epoch = rows_of(second_epoch)
    for start in (0, 5, 10, 17):
        saving = iter(build(name, files, PLANS[start]))
        # One position past the end: after StopIteration.
        for position in range(len(expected) + 2):
            state = json.loads(json.dumps(saving.state_dict()))
            # Another seed, as a new process would have. The state must override it.
            dataset = build(name, files, PLANS[(start + 7 * position) % len(PLANS)], seed=99)
            resumed = iter(dataset)
            resumed.load_state_dict(state)
            first = pull(resumed, 1)
            again = iter(dataset)
            again.load_state_dict(resumed.state_dict())
            assert_same(first + pull(resumed), expected[position:])
            assert_same(pull(again), expected[position + 1 :])
            assert_same(rows_of(dataset), second_epoch)
            pull(saving, 1)


@every_case
def test_a_pickled_dataset_gives_the_same_epochs(name, files):
    dataset = build(name, files, {})
    for _ in range(2):
        copy = cloudpickle.loads(cloudpickle.dumps(dataset))
        assert_same(rows_of(copy), rows_of(dataset))


def test_nothing_leaks_whether_a_pass_is_finished_or_dropped(files, no_leaks):
    for name in CASES:
        for limit in (2, None):
            assert len(pull(iter(build(name, files, PLANS[-4])), limit)) <= (limit or 100)
