"""Calls of NumPy that must compile, one to a line.

`v` and `w` are vectors of one length, `M` is a matrix, `S` a square one, and `T` has three axes,
the last of size 3. `k` is a vector of bin numbers as long as `v`, `n` is 1, 2 or 3, and `z` is a
complex vector.
"""

from tests.functions import lines

EXACT = lines("""
    np.sum(a=k, axis=0, dtype=None, out=None), np.max(M, 0, None, True), np.transpose(a=T)
    np.array(object=v, subok=True), np.zeros_like(a=M, order="K"), np.reshape(M, -1, order="C")
    r = np.empty_like(v[:2]) ;; np.take(v, [0, 1], out=r) ;; r
    r = np.zeros(M.shape[1], M.dtype) ;; M.max(axis=0, out=r) ;; r
    np.maximum.accumulate(k, out=k), np.cumsum(k, out=k), np.round(v, 1, out=v)
    r = np.empty(2 * len(v), v.dtype) ;; np.concatenate([v, w], out=r) ;; r
    np.take(v, k * 7 - 9, mode="wrap"), np.vstack([v, w], dtype=float), np.atleast_2d(v, n)
    np.divide(v, w, out=np.zeros(v.shape), where=w != 0)
    np.add(M[0], 1, out=M, where=M > 0), np.negative(v[0], out=w)
    np.multiply(k, 0.6, out=np.ones(len(k), np.uint8), casting="unsafe")
    M.max(0, where=M > 0, initial=-1), np.sum(k, where=v > 0), np.any(M > 3, 1, where=M[0] > 0)
    r = np.array(v, copy=False, ndmin=2) ;; r[0, 0] = 9 ;; r, v
    r = np.array(v, copy=None) ;; r[0] = 9 ;; np.array(M.T, order="C").view(np.uint8), v
    r = np.asarray(M, order="C") ;; r[0] = 9 ;; M, M.T.copy("K"), np.copy(M.T, order="C")
    v.astype(np.float64, casting="safe", subok=True), M.astype(M.dtype, order="C", copy=False)
    r = np.require(M, M.dtype, ["C", "W"]) ;; r[0] = 9 ;; M, np.require(M.T, None, "C")
    M.ravel("F"), M.flatten(order="F"), T.reshape((3, -1), order="F")
    np.isscalar(v), np.isscalar(v[0]), np.isscalar(int(n)), np.iterable(v), np.iterable(n)
    np.iscomplexobj(v), np.iscomplexobj(z), np.isrealobj(v), np.can_cast(v, np.float32)
    np.ones(2, np.result_type(v, 1.0)), np.ones(2, np.result_type(k, np.uint8, float(n)))
    M.nbytes, M.strides, T[0].strides, M.flags.c_contiguous, M.flags["C"], v.flags.writeable
    as_strided(v, (len(v) - 3, 4), v.strides * 2), as_strided(M, (2, 2), (0, M.itemsize))
    r = as_strided(v, (2, len(v) // 2), strides=v.strides * 2, writeable=False) ;; v[1] = 7 ;; r
    sliding_window_view(v, n), sliding_window_view(T[::-1], (2, 3), (0, 1))[::2]
    sliding_window_view(M.T, (2, n)).max((-2, -1)), sliding_window_view(v, (2, 2), (0, 0))
    M.flat[3], M.T.flat[1::2], M.flat[[0, -1]], np.array(list(T[0, 0].flat))
    M.T.flat[::3] = v[:2] ;; M.flat[n] = 5 ;; M
    np.rollaxis(T, 2), np.rollaxis(T, 0, 3), np.squeeze(v[None]), np.squeeze(v[0])
    *np.hsplit(M, [n]), *np.vsplit(M, [1, 2]), *np.dsplit(T, 3), *np.hsplit(v, [2])
    *np.broadcast_arrays(v[:, None], M[0], n), np.resize(v, (n, 50)), np.resize(M, 4)
    np.block([[S, S], [S, S[::-1]]]), np.block([v, w, n]), np.identity(n), np.indices((n, 2))
    *np.meshgrid(v, k, sparse=True), *np.meshgrid(v, k, copy=False, indexing="ij")
    np.pad(v, (90, n), "reflect"), np.pad(M, 9 * n, "symmetric"), np.pad(M, (17, 30), "wrap")
    np.pad(v[:1], 3, "reflect"), np.pad(v[:n], (4, 0), "reflect"), np.pad(v[:n], (0, 9), "wrap")
    np.putmask(M, M > 0, 3) ;; np.putmask(v, w > 0, w[:3]) ;; M, v
    np.copyto(M, v[0]) ;; np.copyto(v, w, where=k > 2) ;; np.copyto(w, 1, where=k < 2) ;; M, v, w
    np.place(M.T, M.T > 0, v[:3]) ;; np.put(v, [0, -1, n], w[:2]) ;; w.put(n, 1) ;; M, v, w
    np.put_along_axis(M, M.argmax(1)[:, None], 0, 1) ;; M
    np.fill_diagonal(M, v[:2]) ;; np.fill_diagonal(S, 1) ;; M, S
    r = np.eye(3) ;; np.fill_diagonal(r, (v[0], 1, n)) ;; r
    r = np.zeros(6, v.dtype) ;; np.add.at(r, k, v) ;; np.add.at(r, k - 6, 1) ;; r
    np.maximum.at(M, (k % 2, k % 3), v) ;; np.subtract.at(S, [0, 0, 1], M[0, 0]) ;; M + False, S
    np.delete(v, n), np.delete(M, -1, 1), np.delete(M, [0, 2], 0), np.delete(v, k > 2)
    np.delete(v, slice(1, None, 2)), np.delete(M, k[:3]), np.delete(T, (0, 1), axis=-1)
    np.insert(v, n, 5), np.insert(M, 0, M[:, 1], 1), np.insert(M, [-1], M[:2], 0)
    np.insert(v, [3, 0, 3], w[:3]), np.insert(M, k[:2] % 3, 1, 1), np.insert(v, len(v), w)
    np.diagonal(M), M.diagonal(n), T.diagonal(-1, 2, 0), np.diag(M, -n), np.diag(v, n - 2)
    r = np.diag(S) ;; S[0, 0] = 9 ;; r, np.diagflat(M[:2, :2]), np.trace(np.outer(k, k), n)
    np.isclose(v, w, 0.5, 1), np.isclose(v, 0)
    np.isclose(1, v[0]), np.isclose(v, v, equal_nan=True)
    np.allclose(v, v + 1e-9), np.allclose(M, M[0]), np.isposinf(v), np.isneginf(v)
    np.array_equal(v, w), np.array_equal(v, v), np.array_equal(v, v[:n]), np.array_equal(v, M)
    np.array_equal(M, M.copy(), equal_nan=True), np.array_equal(n, 2)
    *np.unravel_index(M.argmax(), M.shape), *np.unravel_index(k, (2, n, 3))
    np.ravel_multi_index((k, k % 2), (6, 2)), np.ravel_multi_index((k, n), (3, 2), mode="clip")
    M[np.ix_(k[:2] % 3, M[0] > 0)], np.compress(k > 2, v), M.compress([0, 1, 1], 1)
    np.extract(M > 0, M), np.choose(k % 3, [v, w, 0])
    np.union1d(k, k + n), np.intersect1d(k, k * 2), np.setdiff1d(k, [1, n])
    np.packbits(v > 0), np.packbits(M > 0, 0), np.packbits(k, bitorder="little")
    r = (k * 47).astype(np.uint8) ;; np.unpackbits(r), np.unpackbits(r[None], 0, n, "little")
    np.diff(v, prepend=0), np.diff(M, 2, 0, append=M[:1]), np.diff(v, prepend=w[0], append=w)
    np.nan_to_num(v, copy=False, nan=2) ;; v
    np.linspace(v[0], w[0], 7), np.linspace(0, 1, len(v)), np.linspace(0, n, n, endpoint=False)
    np.linspace(M[0], M[1], 4, axis=1), np.linspace(0, len(v) - 1, 5, dtype=int)
    np.linspace(v[0], 3, n + 1, retstep=True), np.linspace(n, n, 3), np.linspace(0, n, n - 1)
    np.hanning(n + 5), np.hamming(len(v)), np.sinc(v)
    np.polyval([2, 0, 1], v), np.polyval(T[0, 0], 2)
    np.nanmax(v) + False, np.nanmin(M, 0) + False
    np.nanargmax(v), np.nanargmin(M, 1), np.nancumsum(v)
    np.median(v) + 0, np.median(M, 0) + 0, np.median(T, (0, 2), keepdims=True) + 0, np.median(k)
    np.nanmedian(v) + 0, np.nanmedian(M, 1) + 0, np.median([v[0], w[0], 1]) + 0
    np.percentile(v, 37) + 0, np.percentile(M, [0, 2.5, 99, 100], 1) + 0, np.quantile(k, 1)
    np.quantile(T, 0.6, (0, 1), keepdims=True) + 0
    np.quantile(v, n / 4) + 0, np.quantile(v, k / 5) + 0
    np.percentile(v, (1, 99)) + 0, np.percentile(M, int(n) * 30, keepdims=True) + 0
    tuple(np.quantile(v, [0.3, 0.5], method=m) + 0 for m in ("lower", "higher"))
    tuple(np.quantile(v, [0.3, 0.5], method=m) + 0 for m in ("nearest", "midpoint"))
    np.nanpercentile(v, 80) + 0, np.nanquantile(M, [0.1, 0.7], axis=0) + 0
    np.partition(v, n)[n] + 0, np.partition(M, -2, axis=1)[:, -2] + 0
    np.partition(T, 1)[..., 1] + 0
    np.bincount(k), np.bincount(k, minlength=n + 5), np.bincount(k, v), np.bincount(k > 2)
    *np.histogram(v), *np.histogram(M, 5, (-2, 3)), *np.histogram(k, bins=6, range=(0, 6))
    *np.histogram(v, [-9, 0, 0, 1, 2.5]), *np.histogram(k * 0, n), *np.histogram(k, np.arange(5))
    *np.histogram(v, 4, density=True), np.histogram_bin_edges(v, 3, (0, float(n)))
    np.interp(v, [-2, 0, 0, 3], [1, 5, 2, -1]), np.interp(n, np.arange(len(v)), v)
    np.interp(M, np.sort(v), w, left=-1, right=n), np.interp(v, [1], [2], 0)
    np.interp(np.linspace(0, len(v), 90), np.arange(len(v)), v)
    np.convolve(k, [1, 2, 3]), np.convolve(k[:n], k, "same"), np.convolve(k, k[:4], "valid")
    np.correlate(k, k, "full"), np.correlate(k[:4], k, "same"), np.correlate(k, k[:4], "same")
    np.correlate(k[:n], k), np.convolve(np.tile(k, 30), np.tile(k, 20)), np.convolve(k > 2, k > 3)
    np.gradient(v), *np.gradient(M, 0.5, n), np.gradient(T, 2, axis=1), np.unwrap(v * 1.0)
    np.cross(T, T[0, 0]), np.cross(v[:3], [0, 0, 1]), np.cross(T.T, M[:3, 0], axisa=0, axisc=0)
    np.kron(M, S), np.kron(v[:3], M), np.einsum("i,j", k, k), np.einsum("ii->i", S)
    r = np.einsum("ijk->kij", T) ;; r[0] = 1 ;; T, np.einsum("ji", M)
    z.real, z.imag, z.conj(), np.conj(v), v.real, v.imag, z[0].imag, np.angle(z), np.angle(v, True)
    z.real[:2] = 5 ;; z.imag[...] *= 2 ;; z, z + 1, z - v, -z, z == z[0], z.astype(np.complex64)
    r = np.empty((2, len(v)), np.complex64) ;; r[0] = z ;; r[1] = v ;; r, np.abs(r, dtype=float)
    np.where(v > 0, z, 0), np.where(v > 0, v, 1j)
    v.astype(complex), np.concatenate([z, v]), z.astype(bool)
    np.fft.fft(v), np.fft.ifft(z), np.fft.rfft(v, 16), np.fft.irfft(z), np.fft.irfft(z, 2 * n + 1)
    np.fft.rfft(M, axis=0, norm="ortho"), np.fft.fft(T, n + 4, 1, "forward"), np.fft.rfft(v, n + 7)
    np.fft.fft2(M), np.fft.ifft2(T, axes=(0, 1), norm="forward"), np.fft.fftn(T, (4, -1), (2, 0))
    np.fft.rfft2(M), np.fft.irfft2(np.fft.rfft2(M), M.shape), np.fft.irfftn(np.fft.rfftn(T))
    np.fft.hfft(z), np.fft.ihfft(v), np.fft.fftshift(M), np.fft.ifftshift(T, 1), np.fft.fftshift(z)
    np.fft.fftfreq(len(v) + n), np.fft.rfftfreq(len(v) + n, 1 / 8000)
    np.linalg.inv(S), np.linalg.det(S), *np.linalg.slogdet(S), np.linalg.det(np.stack([S, S.T]))
    np.linalg.solve(S, S[0]), np.linalg.solve(S.T, S[:, :2])
    np.linalg.solve(np.stack([S, S]), S[1])
    *np.linalg.eigh(S), np.linalg.eigvalsh(S, "U"), np.linalg.cholesky(np.eye(len(S)) * 900 + S)
    *np.linalg.svd(M), *np.linalg.svd(T, full_matrices=False), np.linalg.svd(M.T).S
    np.partition(v, 3)[:3], np.partition(v, 3)[2], v.argpartition(n), np.unique(M > 0, axis=0)
    r = M.copy() ;; r.T.strides, r[:, ::2].strides, M.T.flags.c_contiguous, M.T.flags["F"]
    M[:, :n].flags["C"]
    M[:n, ::-1].flags.c_contiguous, M[:1, 1:].flags.contiguous, T[:, None, 0].flags.fortran
    q = M.T ;; r = M * 2 ;; r.ravel()[0] = 1 ;; r.reshape(-1)[1] = 2 ;; r, q, r.flags["C"]
    r = np.ascontiguousarray(M.T) ;; r.ravel()[0] = 1 ;; r, r.flags.c_contiguous
    r = np.asfortranarray(M) ;; r, r.flags["F"], M.astype(float, "F"), np.ones((n, 2), order="F")
    np.flip(T, n - 1), np.moveaxis(T, -n, 0).max(0) + False, np.transpose(T, np.argsort([2, 0, 1]))
    a, b = M[:2] ;; a[0] = 1 ;; a + b, M, bool(v[:1] > 0), v.item(n), M.item(1, 2), v[:1].item()
    v == "auto", n == "auto", n != None, int(n) == "a", v.tobytes(), M.T.tobytes("F"), v.view()
    np.clip(k.astype(np.uint8), -1, 300)
    np.where(k > 2, k.astype(np.uint8), -1), np.round(k * 7, -1)
    np.power(2, k * 1.0), 10.0 ** np.round(v)
    np.logspace(0, n, 4), np.dot(v, 2) + 0, np.dot(2.0, M) + 0
    v[1:] = w[None, 1:] ;; S @= np.eye(len(S), dtype=bool) ;; v, S + 0
    v[1:] = w[None, 1:] ;; S @= np.eye(len(S), dtype=bool) ;; S[np.diag_indices_from(S)] + 0
    np.pad(M, (2, n), "maximum") + 0, np.pad(v, 2, "minimum") + 0
    np.pad(k, n, "mean"), np.pad(k, 2, "median")
    np.pad(M, (2, n), "linear_ramp", end_values=(1, -2))
    np.pad(v, 3, "reflect", reflect_type="even")
    np.pad(M, ((1, 2), (0, n)), constant_values=((1.0, 1.0), (1, 1))), np.pad(v, 3, "empty")[3:-3]
    np.concatenate(M), np.concatenate(T, 1), np.stack(M, 1)
    np.vstack(T), np.hstack(M), np.dstack(M)
    np.trim_zeros(k), np.trim_zeros(k * 0, "f"), np.fromiter(k.tolist(), np.int32), np.isreal(z)
    np.r_[k.astype(np.uint8), 3], np.r_[v, 0.5], np.r_[k, 0.5], np.r_[[1, 2], 0:n], np.r_[M, M]
    np.c_[v, k, np.ones(len(v))], np.c_[T, T], np.c_[n, 2], np.r_[0:1:5j, v[0]], M[np.s_[1:, :n]]
    np.mgrid[0:n], np.mgrid[0:1:4j], np.mgrid[0:1:0.3, 1 : n + 2], np.mgrid[-3:4:2, 5:0:-1]
    *np.ogrid[-1:1:5j, : len(M)], np.array([M[at] for at in np.ndindex(2, 2)])
    np.apply_along_axis(np.flip, 1, T), np.apply_along_axis(lambda a: np.outer(a, a), 0, T)
    np.apply_along_axis(np.argmax, 0, v), np.apply_along_axis(lambda a, q: [a[0], q], -1, M, n)
    np.vectorize(lambda a, b: a + b)(M, n), np.vectorize(lambda a: a if a > 0 else 0, [float])(v)
    np.piecewise(v, [v < 0], [np.abs, lambda x: x + 1])
    np.piecewise(k, [k < 2, k > 3], [0.5, 7, 2])
    round(float(v[0]) * 9, int(n)), round(v[0], 2), round(int(n) * 25, -1), round(0.125 * int(n), 2)
    round(2.675 + 0 * float(n), 2), round(-0.001 * int(n), 1), float(v[0]).is_integer()
    math.comb(9, n), math.comb(n, 1), math.factorial(n), np.ediff1d(M)
    math.gcd(n, 4), math.trunc(float(v[0])), math.isclose(v[0], 1), int(n).bit_length()
    sum(k.astype(np.uint8) * 50), sum(k > 2), sum(k.tolist()), sum(v.tolist()), sum(v, 1.5)
    sum([float(v[0]), float(v[1]), 0.1]), max(v), min(k.tolist(), default=0), any(v > 5), all(k)
    sum(M), sum(row * 2 for row in T[: n + 1])
    sorted(v.tolist(), reverse=True), np.array(sorted(k)), sorted([float(v[0]), float(w[0]), 0.5])
    sorted(range(5), key=lambda at: v[at]), sorted(k.tolist(), key=lambda x: x % 3, reverse=True)
    sorted(set(k.tolist())), len(set(k)), 3 in set(k.tolist()), len(set([n, k[0], k[1]]))
    r = k.tolist() ;; r.sort() ;; r[1:3] = [7, 8, 9] ;; del r[0], r[2:4] ;; r[5:2] = [1] ;; r
    r = k.tolist() + [3] ;; r.remove(3) ;; r == k.tolist(), r != [], r == [1, 2], r[:1] == r[:1]
    np.array(([101] + list(k) + [102])[:20] + [0] * int(n)), np.array(v.tolist() + [0] * int(n))
    np.stack([v[at : at + 3] for at in range(len(v) - 3)]), np.array([(a, 1) for a in v])
    np.array([[a, b + c, 1] for a, b, c in T[:, 0].tolist()]), M.tolist(), M.tolist()[-1][0]
    np.vstack([row for row in T.reshape(-1, 3)[:12] if row[0] > -1]), np.array(list(M))
    r = [] ;; for a, b, c in T[:, 0]: r.append([a, b, c * 2]) ;; np.array(r)
    r = [] ;; for row in T[:, 0]: r.append(row / 2) ;; np.stack(r), r[-1], len(r)
    np.interp(M.flat, [0, 1], [1, 2]), M.T.flat == M[0, 0], np.add.reduceat(k, [0, 2, 4])
    v.setflags(write=True) ;; v.dtype != object, v.dtype == np.longdouble, (n, 1) in {"a": 1}
    np.min_scalar_type(n * 100 - 150).itemsize, float(n) in {1, 2.5}, np.float32(n / 10) in {0.1}
    r = int(k.astype(np.uint8).min()) ;; 1 if r >= 0 and len(v) > -1 else open("absent"), r < 3
    max(range(5), key=lambda at: v[at]), min(k.tolist(), key=lambda x: -x % 4), max(n, 2, key=abs)
    bytes(k.tolist()), bytes(M), "".join(chr(int(x) ** 7 % 55000 + int(x) * 9) for x in k).encode()
    np.array((b"1.5, 2e3,%d" % n).split(b","), np.float32), np.array(f"1 -2 {n}".split(), np.int16)
""")
#: Sums and products of floats, whose order NumPy does not fix.
ROUNDED = lines("""
    M.mean(0, where=M != 1), np.var(v, where=k > 0), np.std(M, 1, where=M[0] < 9, ddof=1)
    np.nansum(M, 0), np.nanprod(v[:4]), np.nanmean(v), np.nanmean(T, (0, 1), keepdims=True)
    np.nanvar(M, 1), np.nanstd(v, ddof=1), np.nanstd(M, axis=0, ddof=4)
    np.average(v), np.average(v, weights=k + 1), np.average(M, 1, np.arange(1, M.shape[1] + 1))
    np.average(T, (2, 0), np.ones((3, len(T))), keepdims=True)
    np.cov(M), np.cov(v, w), np.cov(v), np.cov(M, rowvar=False, bias=True), np.cov(M, ddof=2)
    np.corrcoef(M), np.corrcoef(v, w), np.corrcoef(v), np.corrcoef(M, M[::-1], False)
    tuple(np.linalg.norm(v, order) for order in (None, 0, 1, 2, 3, 0.5, np.inf, -np.inf))
    tuple(np.linalg.norm(M, order) for order in ("fro", "nuc", 1, -1, 2, -2, np.inf))
    np.linalg.norm(T, 1, -1, True), np.linalg.norm(T, np.inf, (2, 0)), np.linalg.norm(z)
    np.linalg.pinv(M), np.linalg.svd(M, compute_uv=False), np.trace(T), np.trapezoid(M, dx=0.5)
    np.trapezoid(v, w), np.trapezoid(M, M[:, 0], axis=0)
    np.convolve(v, w), np.convolve(v, np.ones(5) / 5, "same"), np.correlate(v, w)
    np.correlate(np.tile(v, 9), np.tile(w, 8), "full"), np.correlate(np.tile(v, 9), np.tile(w, 9))
    np.histogram(v, 5, weights=k / 3)[0]
    np.einsum("ij,kj->ik", M, M), np.einsum("ij,ij->i", M, M), np.einsum("i,i", v, w)
    np.einsum("...c,dc->...d", T, S[:2, :3])
    np.einsum("ijk,ijl->ilk", T, T), np.einsum("ijk->j", T)
    np.einsum("ii", S), np.einsum("i,ij,j->", S[0], S, S[1]), np.einsum(",i->i", 2, v)
    np.einsum("ab,cb,cd->da", M, M, M, optimize=True), np.einsum("i...,i...", T, T)
    np.tensordot(T, T[0], 2), np.tensordot(T, T, ([0, 2], [0, 2])), np.tensordot(v, w, 0)
    np.inner(v, w), np.inner(T, S[:2, :3]), np.vdot(M, M), np.tensordot(v, w, 1)
    z * z, z / (1 + 2j), v * 1j, np.exp(1j * v), z**2, abs(z), z.sum(), z.mean(), z.cumsum()
    np.vecdot(M, M), np.dot(M[:, :3], T.transpose(0, 2, 1))
    np.pad(M, 2, "mean"), np.std(v, ddof=1.0)
    z *= v ;; np.fft.irfft(np.fft.rfft(v) * np.exp(-0.5j * n)), z
""")
#: No rule takes these, so a kernel calls NumPy for each row.
EXACT += lines("""
    np.argpartition(v, 3)
    np.linalg.inv(np.eye(200) * n)
    np.pad(M, n, "median"), np.pad(v, (2, n), "linear_ramp", end_values=1)
    np.lexsort((v, w)), np.ediff1d(v), np.vander(v[:4], n), np.blackman(n + 4)
    np.unique_counts(k), np.setxor1d(k, k[:2] + n)
    np.quantile(v, 0.3, method="hazen")
""")
#: Calls that must stay Python, since their result could not be NumPy's.
REFUSED = lines("""
    (M.T * 2).strides
    (M.T * 2).flags.c_contiguous
    r = M.T.reshape(-1) ;; r[0] = 1 ;; r, M
    r = list(np.tile(M, (9, 1))[:n]) ;; r[0][0] = 5 ;; np.array(r)
    r = M[:n].tolist() ;; r[0][0] = 5 ;; r
    r, q = [], [1, 2] ;; for x in k[:n]: r.append(q); q[0] = int(x) ;; np.array(r)
    np.concatenate([v[:x] for x in k[:n]])
    np.array((v[:n].tolist() + [0])[n:])
    ([1] + list(k[:n]))[0] / 0.5
    list(set(k.tolist()))
    as_strided(v, (2, 2), v.strides * 2)[0, 1] = 5 ;; v
    (1j * float(n)) * v
    (1j * np.float64(n)) * v
    np.sum(M, 0, out=np.zeros(M.shape[1], np.float64))
""")
