"""What `bench.rules` times: an expression for each rule, and the shapes of code that people write.

A line gives a kind of shape, the dtypes, and the code. It may read the rows `x` and `y`, a number
`n` from 0 to 3, the bytes `text`, and the constants in `Case.function`. `;;` starts a new line.
"""

import linecache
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
    "square": [(3, 3), (16, 16), (96, 96)],
    "text": [(32,), (1024,), (16_384,)],
    "frames": [(100, 4), (100, 40), (100, 1024)],
}
SENTENCE = b"the quick brown fox, of course, jumps over a lazy dog and then runs home. "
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
        vector f4 (1 + x) * (2 - y) + 3 * abs(-x) + 1 / +y + 2**x
        vector i8 (9 // (x | 1)) + (9 % (x | 1)) + divmod(9, x | 1)[0] + divmod(x, 9)[1]
        vector u1 ((1 << x) ^ (255 >> y)) + (~x << 1) + (1 & x) + (1 | y) + (1 ^ x)
        vector f4 (x <= y) ^ (x >= 0.5) ^ (x != y)
        vector i8 z = x + 1 ;; z += y ;; z //= 3 ;; z %= 99 ;; z **= 2 ;; z
        vector u1 z = x + 1 ;; z &= y ;; z |= 1 ;; z ^= x ;; z <<= 1 ;; z >>= 2 ;; z
        vector f4 np.multiply(x, y, out=x.copy(), where=x > 0.5)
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
        vector f4 np.ediff1d(x)
        vector f4,u1 np.where(x > y, x, y)
        vector f4,u1 np.where(x > y, x, 0)
        vector f4 np.select([x < 0.2, x > 0.8], [y, 1], x)
        vector f4 np.sinc(x)
        vector f4,f8 np.polyval(MEAN, x)
        vector f4 np.isclose(x, y)
        vector f4 np.allclose(x, y)
        vector f4,u1 np.array_equal(x, y)
        vector f4 np.isposinf(x) | np.isneginf(y)
        vector i8 np.choose(x & 1, [x, y])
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
        vector f4 np.copy(np.ascontiguousarray(np.asanyarray(np.asarray(x))))
        vector f4 np.astype(np.require(x, requirements="C"), np.float64)
        vector u1 np.int8(x[0] >> 1) + np.int16(x[1]) + np.int32(x[2]) + np.int64(x[3]) + np.bool(n)
        vector u1 np.uint8(n) + np.uint16(x[1]) + np.uint32(x[2]) + np.uint64(x[3])
        vector f4 np.float16(x[0]) + np.float32(n) + np.float64(x[1])
        vector f4 x.tobytes()
        vector f4 (x + y).tobytes()
        vector u1 np.packbits(x > 128)
        vector u1 np.unpackbits(x)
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
        vector f4 np.sum(x) + np.prod(x[:4]) + np.min(x) + np.max(x)
        vector f4 np.var(x) + np.any(x) + np.all(x)
        vector f4 np.add.reduce(x, where=y > 0.5)
        vector f8 np.cumprod(x + 0.6)
        vector f4 np.average(x, weights=y)
        matrix f4 np.trace(x)
        image f4 x.std((0, 1))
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
        vector f4 x = x.copy() ;; x.sort() ;; x
        vector i8 np.union1d(x, y)
        vector i8 np.intersect1d(x, y)
        vector i8 np.setdiff1d(x, y)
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
        matrix f4 MEAN.tolist() @ x[:3]
        vector f4 np.inner(x, y) + np.vdot(x, y)
        matrix f4 np.einsum("ij,jk->ik", x, y)
        matrix f4 np.einsum("ij,ij->i", x, y)
        matrix f4 np.einsum("ii", x)
        image f4 np.einsum("hwc,dc->hwd", x, WEIGHTS)
        image f4 np.einsum("hwc,hwc->c", x, y)
        volume f4 np.tensordot(x, y, ((2, 3), (2, 3)))
        matrix f4 np.kron(x, y[:2, :2])
        points f4 np.vecdot(x, y)
        matrix f4 z = x.copy() ;; z @= y ;; z
        points f4 np.cross(x, y)
        points f4 np.cov(x.T)
        matrix f8 np.corrcoef(x)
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
        matrix f4 np.fliplr(np.flipud(x))
        matrix f4 np.matrix_transpose(x) + np.swapaxes(y.mT, 0, 1)
        image f4 np.rollaxis(x, 2)
        matrix f4 np.asfortranarray(x)
        matrix f4 np.add(*np.unstack(x[:2]))
        vector f4 np.trim_zeros(np.floor(x * 2))
        vector f4 x[0] + np.broadcast_shapes(x.shape, (2, 1))[0] + np.isdtype(x.dtype, "bool")
        vector f4 x[0] + (x.device == "cpu") + np.min_scalar_type(3).itemsize
        matrix f4 np.ravel(np.squeeze(np.expand_dims(np.transpose(np.reshape(x, (2, -1))), 0)))
        vector f4 np.atleast_1d(x)[0] + np.atleast_2d(x)[0, 1] + np.atleast_3d(y)
        matrix f4 np.add(*np.broadcast_arrays(x, y[0]))
        matrix f4 np.diagonal(x) + np.diag(y, 0)
        matrix f4 np.diagflat(x[0])
        vector f4 np.resize(x, len(x) * 3 // 2)
        vector f4 np.lib.stride_tricks.sliding_window_view(x, 8)[::4]
        vector f4 np.lib.stride_tricks.sliding_window_view(x, 8).mean(-1)
        vector f4 np.lib.stride_tricks.as_strided(x, (len(x) // 4 - 1, 8), (16, x.strides[0]))
        vector f4 x.size + x.ndim + x.shape[0] + x.nbytes + x.itemsize + x.flags.c_contiguous + n
        vector f4 np.size(x) + np.ndim(x) + np.shape(x)[0] + np.isscalar(x) + np.iterable(x) + n
        vector f4 x.astype(np.result_type(x, y)) if np.can_cast(x, x.dtype) else y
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
        matrix f4 np.hstack([x, y])
        matrix u1 np.dstack([x, y, x])
        vector f4 np.column_stack([x, y])
        matrix f4 np.block([[x, y], [y, x]])
        image f4 np.hsplit(x, 2)[0] + np.dsplit(np.array_split(x, 2, 1)[1], 3)[0]
        matrix f4 np.add(*np.vsplit(x, 2))
        vector f4 np.pad(x, (n, 8), "wrap")
        matrix f4 np.pad(x, 3, "symmetric")
        vector f4 np.pad(x, (0, n), constant_values=(1, 2))
        vector f4 np.delete(x, n)
        vector f4 np.delete(x, FEW)
        vector f4 np.insert(x, n, 0)
        vector f4 np.insert(x, FEW, 0)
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
        vector f4 np.zeros(len(x) + n)
        vector f4 np.ones(len(x) + n, np.float32)
        vector f4 z = np.empty(len(x) + n) ;; z.fill(x[0]) ;; z
        vector f4 np.ones_like(x) + np.full_like(x, n)
        vector f4 np.linspace(0, x[0], len(x))
        vector f4 np.logspace(0, x[0], len(x))
        vector f4 z = np.empty_like(x) ;; z[:] = n ;; z
        vector i8 np.fromiter(x[n:].tolist(), np.int64)
        vector f4 np.r_[x, 0, y]
        vector f4 np.hanning(len(x) + n)
        vector f4 np.hamming(len(x) + n)
        matrix f4 np.identity(len(x) + n)
        matrix f4 np.tril(x, n)
        matrix f4 np.indices((len(x), len(x) + n))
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
        matrix f4 x[np.ix_(ORDER, ORDER[n:])]
        vector f4 np.compress(x > 0.5, y)
        vector f4 x.compress(y > 0.5)
        matrix f4 np.extract(x > 0.5, y)
        vector i8 np.unravel_index(x, (250, 200))[1]
        vector i8 np.ravel_multi_index((x, y), (50_000, 50_000))
        matrix f4 x[np.diag_indices_from(x)]
        matrix f4 x.flat[n::3]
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
        vector f4 x = x.copy() ;; x[FEW] = 0 ;; x
        vector f4 x = x.copy() ;; x *= 2 ;; x -= x.mean() ;; x /= x.std() ;; x
        image f4 x = x.copy() ;; for c in range(3): x[..., c] *= MEAN[c] ;; x
        volume f4 x = x.copy() ;; for c in range(len(x)): x[c] -= x[c].mean(); x[c] *= 2 ;; x
        volume f4 x = x.copy() ;; for v in x: v[...] = np.clip(v * 2, v.min(), v.max()) ;; x
        volume f4 x = x.copy() ;; x[:, :] = x[:, ::-1] ;; x[..., :] = x[..., ::-1] ;; x
        frames f4 z = np.zeros_like(x) ;; for t in range(96): z[t] = TABLE[:5] @ x[t : t + 5] ;; z
        vector f4 x = x.copy() ;; np.copyto(x, y, where=y > 0.5) ;; x
        vector f4 x = x.copy() ;; np.putmask(x, y > 0.5, y) ;; x
        vector f4 x = x.copy() ;; np.place(x, y > 0.5, MEAN) ;; x
        vector f4 x = x.copy() ;; np.put(x, ORDER, y) ;; x
        matrix i8 x = x.copy() ;; np.put_along_axis(x, y & 3, 0, 1) ;; x
        matrix f4 x = x.copy() ;; np.fill_diagonal(x, 0) ;; x
        matrix f4 x = x.copy() ;; x.flat[::3] = 0 ;; x
        vector f4,i8 x = x.copy() ;; np.add.at(x, ORDER, y) ;; x
        vector f4 x = x.copy() ;; np.maximum.at(x, ORDER, y) ;; x
    """,
    "fourier": """
        matrix f4,f8 np.abs(np.fft.rfft(x))
        vector f4,f8 np.fft.irfft(np.fft.rfft(x))
        vector f4 np.fft.ifft(np.fft.fft(x)).real
        matrix f4 np.fft.ifft2(np.fft.fft2(x)).imag
        matrix f8 np.fft.irfft2(np.fft.rfft2(x))
        volume f4 np.abs(np.fft.ifftn(np.fft.fftn(x)))
        volume f4 np.fft.irfftn(np.fft.rfftn(x))
        vector f4 np.fft.hfft(np.fft.ihfft(x))
        matrix f4 np.fft.ifftshift(np.fft.fftshift(x) + y)
        vector f4 np.fft.fftfreq(len(x) + n)
        vector f4 np.fft.rfftfreq(len(x) + n)
    """,
    "complex": """
        vector f4,f8 x + 1j * y
        vector f4 np.angle(x + 1j * y)
        vector f4 z = x * np.exp(1j * y) ;; np.real(z * z.conj()) + np.imag(z.conjugate())
        vector f4 z = x + 1j ;; np.where(x > y, z, 0).sum() + np.iscomplexobj(z) + np.isrealobj(z)
        vector f4 np.isreal(x + 1j * y) | np.iscomplex(x)
        vector f4 x.astype(np.complex64)
        vector f4 np.complex64(x[0]) + np.complex128(x[1])
    """,
    "quantiles": """
        vector f4,f8,u1,i2 np.median(x)
        matrix f4 np.median(x, 0)
        image f4,u1 np.median(x, -1)
        vector f4,f8 np.percentile(x, [1, 99])
        vector f4 np.quantile(x, np.linspace(0, 1, 101))
        matrix f4 np.quantile(x, 0.9, axis=1)
        vector f4,f8,i8,i2 np.partition(x, 9)[9]
        vector f4 np.nanmedian(x)
        vector f4 np.nanpercentile(x, 95) + np.nanquantile(y, 0.5)
    """,
    "nans": """
        vector f4 np.nanmax(x) - np.nanmin(x)
        vector f4 np.nansum(x)
        vector f8 np.nanprod(x + 0.6)
        vector f4 np.nanmean(x)
        matrix f4 np.nanstd(x, 0)
        vector f4 np.nanvar(x)
        vector f4 np.nancumsum(x)
        vector f8 np.nancumprod(x + 0.6)
        vector f4 np.nanargmax(x) - np.nanargmin(x)
    """,
    "signals": """
        vector f4,f8 np.interp(x, SORTED[0], SORTED[1])
        vector f4 np.interp(SORTED[n], SORTED[0], x)
        vector f4 np.interp(x, [0, 0.5, 1], [0, 0.8, 1])
        vector f4,f8,i8 np.convolve(x, TABLE[:5], "same")
        vector f4,f8 np.convolve(x, TABLE[:200])
        frames f4,f8 np.correlate(x[0], y[0], "full")
        vector f4 np.correlate(x, y)
        vector f4 np.gradient(x)
        image f4 np.gradient(x, axis=1)
        vector f4 np.trapezoid(x, y)
        vector f4 np.unwrap(x * 7)
    """,
    "histograms": """
        vector u1,i8 np.bincount(x)
        vector u1 np.bincount(x, y, 256)
        vector f4,u1 np.histogram(x, 32)[0]
        image u1 np.histogram(x, 256, (0, 256), density=True)[0]
        vector f4 np.histogram(x, np.linspace(0, 1, 65) ** 2)[0]
        vector f4 np.histogram_bin_edges(x)
    """,
    "linalg": """
        square f4,f8 np.linalg.inv(x)
        square f8 np.linalg.det(x)
        square f8 np.linalg.slogdet(x)[1]
        square f8 np.linalg.solve(x, y)
        square f8 np.linalg.solve(x, y[0])
        square f8 np.linalg.cholesky(x @ x.T + np.eye(len(x)))
        square f8 np.linalg.eigh(x)[1]
        square f8 np.linalg.eigvalsh(x)
        square f8 np.linalg.svd(x)[0]
        square f4 np.linalg.pinv(x)
        square f8 np.linalg.norm(x, 2)
        matrix f4 np.linalg.norm(x, 1)
        vector f4 np.linalg.norm(x, np.inf)
    """,
    "calls": """
        vector f4 np.lexsort((x, y))
        square f8 np.linalg.qr(x)[0]
    """,
    "dates": """
        vector i8 x.astype("M8[s]").astype("M8[D]").astype(np.int64)
        vector i8 x.astype("M8[D]").astype("M8[M]").astype(np.int64)
        vector i8 (x.astype("M8[D]") - np.datetime64("2020-01-01")) / np.timedelta64(n + 1, "h")
        vector i8 t = x.astype("M8[s]") ;; np.where(t > np.datetime64(int(n), "s"), t, t.max())
        vector i8 t = x.astype("m8[s]") ;; np.diff(t) + (np.max(t) - np.min(t)) + t.min()
    """,
    "text": """
        text u1 text + b" " + text
        text u1 b"<" + text * 2 + 2 * text
        text u1 z = text ;; z += b"." ;; z *= 2 ;; z
        text u1 text[n:-1]
        text u1 b"zebra" in text
        text u1 (text < b"m") + (text <= b"n") + (text > b"o") + (text >= b"p")
        text u1 text.lower()
        text u1 text.upper().swapcase().capitalize()
        text u1 text.decode().casefold().encode()
        text u1 len(text.decode()) + ord(text.decode()[n])
        text u1 text.decode()[n:-1]
        text u1 text.count(b"e")
        text u1 text.count(b"the")
        text u1 text.find(b"zebra") + text.rfind(b"zebra")
        text u1 text.index(b" ") + text.rindex(b" ")
        text u1 text.startswith(b"the") + text.endswith(b".")
        text u1 text.isascii()
        text u1 text.isalpha() + text.isalnum() + text.isdigit() + text.isspace()
        text u1 text.islower() + text.isupper()
        text u1 z = text.decode() ;; z.isdecimal() + z.isnumeric() + z.isprintable()
        text u1 (b" " + text).strip().lstrip(b"the").rstrip(b".")
        text u1 text.removeprefix(text[:3]).removesuffix(text[-2:])
        text u1 w = len(text) ;; text.center(w + 4).ljust(w + 8).rjust(w + 12).zfill(w + 16)
        text u1 text.replace(b"e", b"E")
        text u1 text.replace(b"the", b"a")
        text u1 text.translate(bytes(range(256))[::-1], b".,")
        text u1 len(text.split())
        text u1 b"_".join(text.split(b" "))
        text u1 text.rsplit(b" ", 1)[-1] + text.splitlines()[0]
        text u1 text.partition(b" ")[0] + text.rpartition(b" ")[2]
        text u1 first, rest = text.split(b" ", 1) ;; rest
        text u1 f"{n:03d}: {text.decode()}"
        text u1 int(str(n)) + float(str(n)) + len(bytes(text))
        text u1 np.array([WORDS.get(word, 0) for word in text.split()])
        text u1 sum(word in WORDS for word in text.split())
        text u1 re.sub(r"[,.]", " ", text.decode())
        text u1 len(re.findall(rb"\\w+", text)) + bool(re.search(b"zebra", text))
    """,
    "lists": """
        text u1 z = text.split() ;; z.append(b"a") ;; z.insert(0, b"b") ;; z.pop() ;; len(z)
        text u1 z = text.split() ;; z.extend([b"a"]) ;; z.reverse() ;; z[0] = b"b" ;; z.copy()[n]
        text u1 z = text.split() + [b"a"] ;; z.count(b"the") + z.index(b"a") + (b"of" in z)
        vector i8 z = x[n:].tolist() ;; z += [1] ;; z *= 2 ;; [0] + z if z else z
        vector i8 z = x[n:].tolist() ;; del z[0] ;; z.remove(z[2]) ;; z.sort() ;; z
        vector i8 z = x[n:].tolist() ;; (z == y.tolist()) + (z != [1]) + bool(z)
        vector i8 z = x[n:].tolist() ;; z.clear() ;; z.append(int(n)) ;; z
        vector i8 z = [1] ;; z.extend(x[n:].tolist()) ;; z
        vector i8 z = x[n:].tolist() ;; z * 2 + 2 * z
        vector i8 np.array(x[n:].tolist()) + np.sum(y[n:].tolist())
    """,
    "control": """
        vector f4 x = x.copy() ;; for i in range(n * 8): x[i : i + 4] = 0 ;; x
        vector f4 x = x.copy() ;; for i in range(n * 4): x[i] = x[i + 1] if x[i] > 0.5 else 0 ;; x
        vector f4 x = x.copy() ;; if n > 1: x[n:8] = 0 ;; if n & 1: x[-n:] = 1 ;; x
        vector f4 x = x + 1 ;; while x[0] < 9: x *= 1.5 ;; x
        vector f4 z = x[0] ;; for i in range(n, len(x) // 16): z = 0.9 * z + x[i] ;; z
        text u1 z = [] ;; for word in text.split(): z.append(word.upper()) ;; b" ".join(z)
        text u1 z = [] ;; for c in text.decode(): z.append(ord(c) if c.isalpha() else 0) ;; z
        text u1 z = "" ;; for c in text.decode()[:200]: z += c if c != " " else "_" ;; z
    """,
    "python": """
        vector f8 math.exp(x[0]) + max(float(x[1]), 0.5) + round(x[2]) + divmod(int(n), 2)[0]
        vector f8 math.trunc(x[0]) + math.isclose(x[1], x[2]) + math.hypot(x[3], x[4])
        vector f8 math.gamma(x[0]) + math.lgamma(x[1]) + math.remainder(x[2], x[3])
        vector f8 math.dist(x[:2], y[:2]) + math.fsum(x[:4]) + float(x[5]).is_integer()
        vector i8 math.gcd(x[0], x[1]) + math.isqrt(x[2]) + int(x[3]).bit_length()
        vector i8 math.comb(9, n) + math.factorial(n)
        vector f4 x * 2 if n > 1 else x - y
        vector f4 [x, y, x, y][n] + 1
        text u1 len(text) + (text == b"1")
        vector f8 math.log(x[0]) + math.log2(x[1]) + math.log10(x[2]) + math.log1p(x[3])
        vector f8 math.sin(x[0]) + math.cos(x[1]) + math.tan(x[2]) + math.atan2(x[3], x[4])
        vector f8 math.asin(x[0]) + math.acos(x[1]) + math.atan(x[2]) + math.atanh(x[3])
        vector f8 math.sinh(x[0]) + math.cosh(x[1]) + math.tanh(x[2]) + math.asinh(x[3])
        vector f8 math.acosh(x[0] + 1) + math.erf(x[1]) + math.erfc(x[2]) + math.expm1(x[3])
        vector f8 math.sqrt(x[0]) + math.cbrt(x[1]) + math.pow(x[2], x[3]) + math.exp2(x[4])
        vector f8 math.floor(x[0]) + math.ceil(x[1]) + math.fabs(x[2]) + math.fmod(x[3], x[4])
        vector f8 math.degrees(x[0]) + math.radians(x[1]) + math.copysign(x[2], x[3])
        vector f8 math.isnan(x[0]) + math.isinf(x[1]) + math.isfinite(x[2]) + bool(x[3])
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
            "FEW": lambda: generator.choice(shape[0], 8, replace=False),
            "MEAN": lambda: np.float32([0.485, 0.456, 0.406]),
            "ORDER": lambda: generator.permutation(shape[0]),
            "SORTED": lambda: np.sort(sample(4, shape[0])),
            "TABLE": lambda: sample(50_000),
            "WEIGHTS": lambda: sample(shape[-1], shape[-1]),
            "WORDS": lambda: {word: at for at, word in enumerate(SENTENCE.split()[::2])},
        }
        words = set(re.findall(r"\w+", self.name))
        scope = {name: make() for name, make in constants.items() if name in words}
        *statements, result = self.name.split(" ;; ")
        header = f"def function({', '.join(sorted(words & {'x', 'y', 'n', 'text'}))}):"
        scope |= {"np": np, "math": math, "re": re}
        source, name = "\n    ".join([header, *statements, f"return {result}\n"]), f"{id(self)}.py"
        # The compiler reads the source of a function that has branches or loops.
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
        exec(compile(source, name, "exec"), scope)
        return scope["function"]


CASES = [
    Case(family, shape, dtypes.split(","), code)
    for family, table in _FAMILIES.items()
    for shape, dtypes, code in (line.split(maxsplit=2) for line in table.strip().splitlines())
]
