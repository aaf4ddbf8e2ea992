"""The plain-Python models that other tests rely on, against real tf.data."""

import random

from tests import models


def test_the_shuffle_model(tf):
    for seed, size in enumerate([1, 3, 10, 50]):
        theirs = tf.data.Dataset.range(30).shuffle(size, seed)
        for epoch in range(3):
            assert list(theirs.as_numpy_iterator()) == models.shuffle(range(30), size, seed, epoch)
        fixed = tf.data.Dataset.range(30).shuffle(size, seed, reshuffle_each_iteration=False)
        assert list(fixed.as_numpy_iterator()) == models.shuffle(range(30), size, seed, None)


def test_the_interleave_model(tf):
    generator = random.Random(0)
    for _ in range(10):
        lengths = [generator.randrange(6) for _ in range(7)]
        cycle, block = generator.randint(1, 4), generator.randint(1, 3)
        theirs = tf.data.Dataset.from_tensor_slices(tf.constant(lengths, tf.int64))
        theirs = theirs.interleave(tf.data.Dataset.range, cycle, block)
        assert list(theirs.as_numpy_iterator()) == models.interleave(
            map(range, lengths), cycle, block
        )
