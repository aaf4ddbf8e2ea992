"""Random chains give the elements, order and cardinality of real tf.data.

PIPELINE_CHAINS=0:10000 runs another range of seeds.
"""

import inspect
import os
import random
from types import SimpleNamespace

import numpy as np
import pytest

import pipeline
from tests.chains import OURS, Chain
from tests.helpers import assert_same, comparable

SEEDS = range(*map(int, os.environ.get("PIPELINE_CHAINS", "0:300").split(":")))


def outcome(api, seed):
    chain = Chain(api, random.Random(seed))
    dataset = chain.build()
    if api is not OURS and "shuffle" in chain.steps and "repeat" in chain.steps:
        dataset = dataset.with_options(api.unfused)  # fused, shuffle().repeat(0) is an error there
    return (
        chain.steps,
        int(dataset.cardinality()),
        list(map(comparable, dataset.as_numpy_iterator())),
    )


def _nests_repeats_over_a_shuffle(steps):
    """There the two number their later epochs differently, as docs/porting.md says."""
    after = steps[steps.index("shuffle") :] if "shuffle" in steps else []
    return after.count("repeat") + after.count("endless") > 1


@pytest.mark.timeout(0)
@pytest.mark.filterwarnings("ignore")
def test_random_chains(tf):
    theirs = SimpleNamespace(
        Dataset=tf.data.Dataset,
        int64=np.int64,
        length=lambda x: tf.shape(x)[0],
        total=tf.reduce_sum,
    )
    theirs.unfused = tf.data.Options()
    theirs.unfused.experimental_optimization.shuffle_and_repeat_fusion = False
    differing = {}
    for seed in SEEDS:
        ours, expected = outcome(OURS, seed), outcome(theirs, seed)
        if _nests_repeats_over_a_shuffle(ours[0]):
            ours, expected = ours[:2], expected[:2]
        if ours != expected:
            differing[seed] = ours[:2], expected[1]
            print(seed, differing[seed], flush=True)
    assert not differing


def test_every_method_takes_tf_datas_arguments_in_order(tf):
    for name, theirs in inspect.getmembers(tf.data.Dataset, inspect.isfunction):
        if not name.startswith("_") and name not in ("sparse_batch", "range"):
            wanted = list(inspect.signature(theirs).parameters)
            assert (
                list(inspect.signature(getattr(pipeline.Dataset, name)).parameters)[: len(wanted)]
                == wanted
            )


def test_a_global_seed_changes_the_shuffle_as_it_does_there(tf):
    for global_seed, seed in [(0, 0), (5, 0), (0, 3), (2**40, 2**33), (7, -1)]:
        tf.random.set_seed(global_seed)
        pipeline.random.set_seed(global_seed)
        theirs = tf.data.Dataset.range(20).shuffle(9, seed)
        tf.random.set_seed(None)
        assert list(pipeline.Dataset.range(20).shuffle(9, seed)) == list(theirs.as_numpy_iterator())


@pytest.mark.parametrize(
    "arguments",
    [
        (2, 4),
        ([[0, -1], [3, 7]], 4),
        ([1, 2], 3, 0.9, 0.05),
        ([1, 2], 3, 5, -1, 0),
        ([[1], [0]], 2, None, None, 1, np.uint8),
        ([1], 0),
    ],
)
def test_one_hot(tf, arguments):
    expected = tf.one_hot(*arguments).numpy()
    traced = pipeline.Dataset.from_tensors(arguments[0]).map(
        lambda x: pipeline.one_hot(x, *arguments[1:])
    )
    assert_same([pipeline.one_hot(*arguments), *traced], [expected] * 2)
