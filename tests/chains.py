"""Random chains of methods, each written once and built on either library.

Elements are int64 scalars, vectors of them, or pairs of scalars.
"""

from types import SimpleNamespace

import numpy as np

from pipeline import Dataset

SCALAR, VECTOR, PAIR = "scalar", "vector", "pair"
OURS = SimpleNamespace(Dataset=Dataset, int64=np.int64, length=len, total=lambda x: x.sum())


class Chain:
    """`api` has the library's `Dataset`, and its `length`, `int64` and `total` for one element."""

    def __init__(self, api, random):
        self.api, self.random, self.steps = api, random, []

    def number(self, low, high):
        self.steps.append(value := self.random.randint(low, high))
        return value

    def flag(self):
        return bool(self.number(0, 1))

    def source(self):
        dataset, kind = self.api.Dataset, self.number(0, 5)
        if kind < 3:
            return dataset.range(self.number(0, 24))
        if kind == 3:
            return dataset.range(self.number(-5, 9), self.number(-9, 20), self.number(-3, 3) or 1)
        if kind == 4:
            return dataset.from_tensor_slices(self.api.int64([self.number(0, 9) for _ in range(7)]))
        endless = (
            dataset.counter(self.number(0, 5), 2)
            if self.flag()
            else dataset.random(self.number(1, 99), False)
        )
        return endless.take(self.number(0, 12)).map(lambda x: x % 50)

    def for_anything(self, ds, kind):
        n, flag = self.number, self.flag
        return kind, {
            "take": lambda: ds.take(n(-1, 15)),
            "skip": lambda: ds.skip(n(-1, 40) % 7 - (n(0, 20) == 0) * 9),
            "repeat": lambda: ds.repeat(n(0, 9) % 3 + 1 if n(0, 15) else 0),
            "endless": lambda: ds.repeat().take(n(0, 20)),
            "shuffle": lambda: ds.shuffle(n(1, 12), n(1, 1000), flag()),
            "shard": lambda: ds.shard(count := n(1, 3), n(0, count - 1)),
            "prefetch": lambda: ds.prefetch(n(1, 3)),
            "ignore_errors": lambda: ds.ignore_errors(),
            "cache": lambda: ds.cache(),
        }

    def from_scalars(self, ds):
        n, flag, api = self.number, self.flag, self.api
        dataset, a, b = api.Dataset, n(1, 4), n(0, 5)
        cycle = n(1, 4)
        yield (
            SCALAR,
            {
                "map": lambda: ds.map(lambda x: x * a - b, n(1, 2) if flag() else None),
                "filter": lambda: ds.filter(lambda x: x % (a + 1) != b % 2),
                "take_while": lambda: ds.take_while(lambda x: x < 8 + 3 * b),
                "unique": lambda: ds.map(lambda x: x % (3 * a)).unique(),
                "scan": lambda: ds.scan(api.int64(b), lambda state, x: (state + x, state * a)),
                "concatenate": lambda: ds.concatenate(self.source()),
                "flat_map": lambda: ds.flat_map(lambda x: dataset.range(x, x + x % 3)),
                "interleave": lambda: ds.interleave(
                    lambda x: dataset.range(x, x + x % (a + 2)),
                    cycle,
                    n(1, 3),
                    n(1, cycle) if flag() else None,
                ),
                "choose": lambda: dataset.choose_from_datasets(
                    [ds, self.source()],
                    dataset.from_tensor_slices(api.int64([n(0, 1) for _ in range(15)])),
                    flag(),
                ),
            },
        )
        yield (
            VECTOR,
            {
                "batch": lambda: ds.batch(a, flag()),
                "window": lambda: ds.window(a, n(1, 4), n(1, 3), flag()).flat_map(
                    lambda w: w.batch(a)
                ),
                "group_by_window": lambda: ds.group_by_window(
                    lambda x: x % a, lambda _, w: w.batch(3), n(1, 4)
                ),
            },
        )
        yield (
            PAIR,
            {"zip": lambda: dataset.zip(ds, self.source()), "enumerate": lambda: ds.enumerate(b)},
        )

    def from_vectors(self, ds):
        n, flag, api = self.number, self.flag, self.api
        sizes = [n(1, 3) for _ in range(3)]
        yield (
            SCALAR,
            {
                "unbatch": lambda: ds.unbatch(),
                "sum": lambda: ds.map(api.total),
                "slices": lambda: ds.flat_map(api.Dataset.from_tensor_slices),
            },
        )
        yield (
            VECTOR,
            {
                "rebatch": lambda: ds.rebatch(sizes if flag() else sizes[0], flag()),
                "padded_batch": lambda: ds.padded_batch(
                    sizes[0], [None], api.int64(n(-1, 1)), flag()
                ).unbatch(),
                "buckets": lambda: ds.bucket_by_sequence_length(
                    api.length, [2, 4], sizes, [None], drop_remainder=flag()
                ).unbatch(),
            },
        )

    def from_pairs(self, ds):
        yield SCALAR, {"difference": lambda: ds.map(lambda a, b: 3 * a - b)}
        yield (
            PAIR,
            {
                "filter": lambda: ds.filter(lambda a, b: (a + b) % 3 > 0),
                "batch and unbatch": lambda: ds.batch(self.number(1, 4), self.flag()).unbatch(),
            },
        )

    def build(self):
        ds, kind = self.source(), SCALAR
        for _ in range(self.random.randint(1, 6)):
            specific = {SCALAR: self.from_scalars, VECTOR: self.from_vectors, PAIR: self.from_pairs}
            groups = [self.for_anything(ds, kind), *specific[kind](ds)]
            choices = [
                (name, make, result) for result, group in groups for name, make in group.items()
            ]
            name, make, kind = self.random.choice(choices)
            self.steps.append(name)
            ds = make()
        return ds
