"""What `bench.rules` times: an expression for each rule, and the shapes of code that people write.

A line gives a kind of shape, the dtypes, and the code. It may read the rows `x` and `y`, a number
`n` from 0 to 3, the bytes `text`, and the constants in `Case.function`. `;;` starts a new line.
"""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

SIZES = ("small", "middle", "large")
SHAPES = {
    "vector": [(16,), (4096,), (262_144,)],
    "matrix": [(4, 4), (64, 64), (512, 512)],
    "points": [(8, 3), (2048, 3), (65_536, 3)],
    "image": [(4, 4, 3), (32, 32, 3), (224, 224, 3)],
    "volume": [(2, 4, 4, 4), (2, 8, 16, 16), (4, 32, 48, 48)],
    "frames": [(100, 4), (100, 40), (100, 1024)],
}
_FAMILIES = {
    "arithmetic": """
        vector f4,u1 x + y
        vector f4,f8 (x - 0.5) / 0.25 * y
        vector i8 x // 7 + x % 3
        vector u1 (x >> 2) & y
        vector f4,u1 (x > y) | (x == 0)
        vector f4 x ** 2.2
        vector f4 x ** (n + 2.5)
        vector f4 x ** y
        vector i8 x ** 3
        vector f4,f8 np.log(np.exp(x) + np.sqrt(y))
        vector f2 x * y
        vector f4 np.modf(x)[0]
        vector i8 np.add(*np.divmod(x, 7))
        vector f4 np.add.outer(x, x[:8])
        vector i8 7 in x
        image f4,f8 (x - MEAN) / MEAN
        image f4,u1 x * y[..., :1]
        image u1 x / 255
        matrix f4 x + x.T
        matrix f4 x * x[:, :1] + x[0]
    """,
    "composites": """
        vector u1,i8 np.clip(x, 16, 235)
        vector f4,f8 np.clip(x, 0.25, 0.75)
        vector f4,u1 np.clip(x, x[0], y)
        vector f4,u1 x.clip(x[0])
        vector f4,u1 np.maximum(x, 0)
        vector f4 np.round(x, 2)
        vector f4 np.nan_to_num(x)
        vector f4 np.diff(x)
        vector f4,u1 np.where(x > y, x, y)
        vector f4,u1 np.where(x > y, x, 0)
        vector f4 np.select([x < 0.2, x > 0.8], [y, 1], x)
    """,
    "conversions": """
        vector u1,f8,i8,f2 x.astype(np.float32)
        vector f4 x.astype(np.float16)
        vector f4 x.astype(np.int64)
        vector f4 (x * 255).astype(np.uint8)
        vector u1 x.astype(np.float64)
        vector f4 x.copy()
        vector u1 x.view(np.int32) + 1
        vector f4 np.array([x[0], x[1].item(), 2])
    """,
    "reductions": """
        vector f4,u1,i8 x.sum()
        vector f4,u1 x.max()
        vector f4,u1 x.mean()
        vector f4,u1 x.std()
        vector f8 x.prod()
        vector f4 np.ptp(x)
        vector f4 np.isnan(x).any()
        vector f4,u1 x.all()
        vector f4,u1 np.count_nonzero(x > y)
        vector f4 np.linalg.norm(x)
        vector f4,i8 np.cumsum(x)
        vector i8 np.maximum.accumulate(x)
        matrix f4 x.sum(0)
        matrix f4 x.max(1)
        matrix f4 x.T.sum(1)
        matrix f4 x[1:, 1:].max()
        matrix f4 x.cumsum(0)
        image f4,u1 x.mean((0, 1))
        image f4,u1 x.sum(-1)
        image f4,u1 x.max(-1)
        image f4 x[..., 0].mean()
        points f4 x.min(0)
        points f4 np.linalg.norm(x, axis=1)
    """,
    "ordering": """
        vector f4,f8,i8,u1 np.sort(x)
        vector f4,f8,i8,u1 np.argsort(x)
        vector f4 np.argsort(x, kind="stable")
        matrix f4 np.sort(x, 0)
        vector f4,u1 x.argmax()
        matrix f4 x.argmin(0)
        image f4 x.argmax(-1)
        vector f4,i8,u1 np.unique(x)
        vector i8,u1 np.unique(x, return_counts=True)[1]
        vector i8,u1 np.unique(x, return_inverse=True)[1]
        vector f4,i8 np.searchsorted(SORTED[0], x)
        vector f4,i8 np.searchsorted(SORTED[n], x[:16])
        vector f4 np.searchsorted(SORTED[0], SORTED[n])
        vector f4 np.digitize(x, [0.1, 0.5, 0.9])
        vector i8,u1 np.isin(x, [0, 101, 102])
        vector i8,u1,f4 np.isin(x, TABLE[:100])
        vector i4,f4 np.isin(x, y)
    """,
    "products": """
        matrix f4,f8 x @ y
        matrix f4 x.T @ x
        matrix f4 x @ WEIGHTS.T
        matrix f4 x @ y[0]
        matrix i8 x[:32] @ y[:, :32]
        vector f4,f8 np.dot(x, y)
        points f4,f8 x @ WEIGHTS
        image f4,u1 x @ MEAN
        image f4 np.dot(x, MEAN)
        volume f4 x @ y.swapaxes(2, 3)
        vector f4 np.outer(x[:16], y)
    """,
    "shapes": """
        matrix f4,u1 x.T
        image f4,u1 x.transpose(2, 0, 1)
        volume f4 np.moveaxis(x, 0, -1)
        image f4,u1 x[:, ::-1]
        image f4,u1 x[..., ::-1]
        volume f4,i2 np.flip(x, -1)
        image u1 np.rot90(x, n)
        image u1 x[1:-1, n:]
        image u1,f4 x[::2, ::2]
        image u1 x[..., 0]
        matrix f4 x.reshape(-1)[None].squeeze(0) + 1
        matrix f4 x.T.flatten()
        vector f4 np.broadcast_to(x, (4, len(x)))
    """,
    "joining": """
        vector f4 np.concatenate([x, y])
        image u1,f4 np.concatenate([x, y[..., :1]], -1)
        matrix u1,f4 np.stack([x, y, x], -1)
        vector f4 np.vstack([x, y])
        vector f4 np.append(x[0], x[1:] - 0.97 * x[:-1])
        vector f4 np.add(*np.split(x, 2))
        image u1,f4 np.pad(x, ((2, 2), (2, 2), (0, 0)))
        image u1 np.pad(x, ((2, 2), (2, 2), (0, 0)), "reflect")
        matrix f4 np.pad(x, 2, "edge")
        vector f4 np.tile(x, 3)
        matrix u1,f4 np.repeat(x[..., None], 3, -1)
        image u1 x.repeat(2, 0).repeat(2, 1)
        vector i8 np.repeat(x, y % 4)
        matrix f4 np.roll(x, (n, 1), (0, 1))
    """,
    "creation": """
        vector f4 np.zeros_like(x)
        vector f4 np.full(len(x) + n, x[0])
        vector i8 np.arange(len(x) + n)
        vector f4 np.arange(0.5, len(x) + n, 1.5)
        matrix f4 np.eye(len(x) + n)
        matrix f4 np.tri(len(x) + n)
        matrix f4 np.triu(x)
        matrix f4 np.add(*np.meshgrid(x[0], y[0]))
        vector u1 np.frombuffer(text, np.int16) + 1
    """,
    "indexing": """
        vector u1,i8 TABLE[x]
        vector u1,i8 np.take(TABLE, x)
        vector f4,u1 x[ORDER]
        points f4 x[ORDER]
        image u1,f4 x[..., [2, 1, 0]]
        matrix f4 x[ORDER[:, None], ORDER]
        matrix i8 np.take_along_axis(x, y & 3, 1)
        vector f4,u1 x[x > y]
        image f4 x[x > 0.001]
        image f4 x[x > 0.999]
        points f4 x[x[:, 0] > 0.5]
        vector f4 np.flatnonzero(x > 0.5)
        vector f4 np.flatnonzero(x > 0.999)
        matrix f4 np.nonzero(x > 0.5)[1]
        matrix f4 np.argwhere(x > 0.99)
    """,
    "writes": """
        image u1 x = x.copy() ;; x[1:3, n:] = 0 ;; x
        image u1 x = x.copy() ;; for c in range(12): x[..., c % 3][c:][:2, :2] = 0 ;; x
        matrix f4 x = x.copy() ;; for i in range(4): x.T[i][1:] += 1 ;; x
        matrix f4 x = x.copy() ;; for i in range(4): x.reshape(-1)[i::7] = 0 ;; x
        matrix f4 x = x.copy() ;; for i in range(3): x[i] = x[i + 1] ;; x
        image f4,u1 x = x.copy() ;; x[x > y] = 0 ;; x
        image f4 x = x.copy() ;; x[x > 0.999] = 0 ;; x
        image f4 x = x.copy() ;; x[x > 0.5] *= 2 ;; x
        image u1 x = x.copy() ;; x[x[..., 0] > 128] = (1, 2, 3) ;; x
        vector f4 x = x.copy() ;; x[ORDER] = y ;; x
        vector f4 x = x.copy() ;; x[ORDER[:8]] = 0 ;; x
        vector f4 x = x.copy() ;; x *= 2 ;; x -= x.mean() ;; x /= x.std() ;; x
        image f4 x = x.copy() ;; for c in range(3): x[..., c] *= MEAN[c] ;; x
        volume f4 x = x.copy() ;; for c in range(len(x)): x[c] -= x[c].mean(); x[c] *= 2 ;; x
        volume f4 x = x.copy() ;; for v in x: v[...] = np.clip(v * 2, v.min(), v.max()) ;; x
        volume f4 x = x.copy() ;; x[:, :] = x[:, ::-1] ;; x[..., :] = x[..., ::-1] ;; x
        frames f4 z = np.empty_like(x) ;; for t in range(96): z[t] = TABLE[:5] @ x[t : t + 5] ;; z
    """,
    "fourier": """
        matrix f4,f8 np.abs(np.fft.rfft(x))
    """,
    "python": """
        vector f8 math.exp(x[0]) + max(float(x[1]), 0.5) + round(x[2]) + divmod(int(n), 2)[0]
        vector f4 x * 2 if n > 1 else x - y
        vector f4 [x, y, x, y][n] + 1
        vector u1 len(text) + (text == b"1")
    """,
}


class Case(NamedTuple):
    family: str
    shape: str
    dtypes: list[str]
    name: str

    def function(self, shape: tuple[int, ...], dtype: str) -> Callable[..., Any]:
        generator = np.random.default_rng(1)

        def sample(*sizes: int) -> np.ndarray:
            return (generator.random(sizes) * (1 if dtype[0] == "f" else 50_000)).astype(dtype)

        constants = {
            "MEAN": lambda: np.float32([0.485, 0.456, 0.406]),
            "ORDER": lambda: generator.permutation(shape[0]),
            "SORTED": lambda: np.sort(sample(4, shape[0])),
            "TABLE": lambda: sample(50_000),
            "WEIGHTS": lambda: sample(shape[-1], shape[-1]),
        }
        words = set(re.findall(r"\w+", self.name))
        scope = {name: make() for name, make in constants.items() if name in words}
        *statements, result = self.name.split(" ;; ")
        header = f"def function({', '.join(sorted(words & {'x', 'y', 'n', 'text'}))}):"
        scope |= {"np": np, "math": math}
        exec("\n    ".join([header, *statements, f"return {result}"]), scope)
        return scope["function"]


CASES = [
    Case(family, shape, dtypes.split(","), code)
    for family, table in _FAMILIES.items()
    for shape, dtypes, code in (line.split(maxsplit=2) for line in table.strip().splitlines())
]
