"""OpenCV's and SciPy's pure functions leave a function native, and give the library's bits."""

import threading
import warnings
from functools import wraps

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import assert_same, configured, counting_python, is_native, natively, rows_of

cv2 = pytest.importorskip("cv2")
fft, fftpack, interpolate, linalg, ndimage, signal, special = (
    pytest.importorskip(f"scipy.{name}")
    for name in ["fft", "fftpack", "interpolate", "linalg", "ndimage", "signal", "special"]
)

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(0, 256, (9, 12, 10, 3), np.uint8)
PLANES = RNG.random((9, 12, 10), np.float32)
SIGNALS = RNG.normal(size=(9, 64))
TABLE = RNG.permutation(256).astype(np.uint8)
MODES = [
    "nearest",
    "wrap",
    "reflect",
    "mirror",
    "constant",
    "grid-wrap",
    "grid-constant",
    "grid-mirror",
]


def in_place(image):
    view = image[1:]
    result = cv2.LUT(image, TABLE, dst=image)
    result[2] = 7
    return view


def lowpass(x):
    numerator, denominator = signal.butter(3, 0.2)
    return signal.filtfilt(numerator, denominator, x) * 2


ON_IMAGES = [
    lambda x: cv2.resize(x, (7, 5), interpolation=cv2.INTER_AREA).transpose(2, 0, 1) / 255,
    lambda x: cv2.resize(x[::-1, ::2], (int(x[0, 0, 0]) + 1, 4)),
    lambda x: cv2.GaussianBlur(x, (int(x[0, 0, 0]) % 3 * 2 + 1, 3), float(x[0, 0, 1]) / 100),
    lambda x: cv2.merge(cv2.split(cv2.cvtColor(x, cv2.COLOR_RGB2HSV))[::-1]),
    lambda x: cv2.threshold(x[..., 0], 0, 255, cv2.THRESH_OTSU),
    lambda x: cv2.warpAffine(x, cv2.getRotationMatrix2D((5, 6), float(x[0, 0, 0]), 1), (10, 12)),
    lambda x: cv2.erode(x, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))),
    lambda x: cv2.rotate(x, int(x[0, 0, 0]) % 3),
    lambda x: cv2.flip(x, 1) if x[0, 0, 0] > 128 else cv2.blur(x, (3, 3)),
    lambda x: cv2.imdecode(cv2.imencode(".png", x)[1], cv2.IMREAD_COLOR),
    lambda x: cv2.createCLAHE(2.0, (2, 2)).apply(x[..., 0]),
    lambda x: cv2.normalize(x, None, 0, 1, cv2.NORM_MINMAX, dtype=cv2.CV_32F),
    lambda x: cv2.minMaxLoc(x[..., 1]),
    lambda x: cv2.blur(x[: x[0, 0, 0] % 9 + 1], (3, 3)) + 1,
    lambda x: ndimage.gaussian_filter(x, (1.5, float(x[0, 0, 0]) / 99 + 0.1, 0), mode="mirror"),
    lambda x: ndimage.zoom(x, (1.5, 0.7, 1), order=1),
    lambda x: ndimage.label(x[..., 0] > 128),
    in_place,
]
ON_PLANES = [
    lambda x: ndimage.gaussian_filter(x, 0.8),
    lambda x: ndimage.gaussian_filter(x, 0.8, order=1, output=np.float64),
    lambda x: ndimage.gaussian_filter1d(x.T, float(x[0, 0]) + 0.2, axis=0, truncate=2),
    lambda x: ndimage.correlate1d(x, x[0, :4], 0, mode="constant", cval=2),
    lambda x: ndimage.uniform_filter(x, (3, 2)),
    lambda x: ndimage.median_filter(x, size=3),
    lambda x: ndimage.rotate(x, x[0, 0] * 90),
    lambda x: ndimage.zoom(x, 0.5, order=0, mode="reflect", grid_mode=True),
    lambda x: ndimage.map_coordinates(x, (x[:4] * 12, x[4:8] * 10), order=1),
    lambda x: ndimage.affine_transform(x, x[:2, :2], x[2, :2], (5, 6), order=1),
    *(lambda x, m=m: ndimage.affine_transform(x, x[:2, :2], 3, mode=m, cval=1) for m in MODES),
    *(lambda x, m=m: ndimage.shift(x, (x[0, 0] * 4, -2), order=2, mode=m) for m in MODES),
    *(lambda x, m=m: ndimage.zoom(x, (1.3, 0.1), mode=m) for m in MODES),
    lambda x: linalg.expm(x[:3, :3]),
    lambda x: linalg.svd(x, full_matrices=False),
    lambda x: special.softmax(x, axis=0),
    lambda x: (fftpack.dct(x, axis=0, norm="ortho"), fft.dst(x, 3), fft.idct(x, norm="ortho")),
    lambda x: (fftpack.idct(x), fft.idct(x), fft.dct(x, 1), fftpack.idst(x, 3, norm="ortho")),
]
ON_SIGNALS = [
    lowpass,
    lambda x: signal.resample_poly(x, 2, 3),
    lambda x: np.abs(signal.stft(x, nperseg=16)[2]),
    lambda x: np.abs(fft.rfft(x, n=128)),
    lambda x: signal.find_peaks(x, height=0.5),
    lambda x: interpolate.CubicSpline(np.arange(64), x)(np.linspace(0, 63, 20)),
    lambda x: special.expit(x) * special.erf(x.astype(np.float32)) + special.xlogy(2, x * x),
    lambda x: (special.gammaln(x), special.jv(x[:3, None], np.abs(x)), special.betainc(2, 3, x[0])),
    lambda x: special.airy(x),
    lambda x: special.erf(fft.rfft(x)),
]
CASES = [
    (function, data)
    for functions, data in [(ON_IMAGES, IMAGES), (ON_PLANES, PLANES), (ON_SIGNALS, SIGNALS)]
    for function in functions
]


def mapped(function, data):
    return Dataset.from_tensor_slices(data).map(function)


def plainly(function, data):
    return rows_of(Dataset.from_generator(lambda: (function(row.copy()) for row in data)))


@pytest.mark.parametrize(("function", "data"), CASES)
def test_a_pure_call_is_native_and_exact(function, data):
    expected = plainly(function, data)
    for chunk_rows in None, 2:
        assert_same(natively(configured(mapped(function, data), chunk_rows=chunk_rows)), expected)


def test_sizes_are_fixed_only_where_the_arguments_fix_them():
    def shape(function):
        return mapped(function, IMAGES).element_spec.shape

    assert shape(lambda x: cv2.resize(x, (7, 5))) == (5, 7, 3)
    assert shape(lambda x: cv2.resize(x, (int(x[0, 0, 0]), 5))) == (5, None, 3)
    assert shape(lambda x: cv2.rotate(x, int(x[0, 0, 0]) % 3)) == (None, None, 3)
    assert shape(lambda x: signal.find_peaks(x[0, :, 0])[0]) == (None,)


def test_a_row_that_raises_costs_only_itself():
    def blur(size):
        return cv2.medianBlur(IMAGES[0], int(size))

    rows = iter(mapped(blur, [3, 4, 5]))
    assert_same([next(rows)], [blur(3)])
    with pytest.raises(cv2.error):
        next(rows)
    assert_same(list(rows), [blur(5)])


def test_a_row_of_another_rank_is_left_to_python():
    def resize(channels):
        return cv2.resize(IMAGES[0][..., :channels], (4, 4))

    dataset = mapped(resize, [3, 1, 2])
    with counting_python() as calls:
        assert_same(list(dataset), [resize(3), resize(1), resize(2)])
    assert is_native(dataset) and len(calls) == 1


def writes_through(function):
    def write(x):
        function(x)
        return x

    return write


@pytest.mark.parametrize(
    "write",
    [
        lambda x: ndimage.uniform_filter(x, 3, x),
        lambda x: ndimage.gaussian_filter(x, 1, output=x),
        lambda x: fft.dct(x, overwrite_x=True),
        lambda x: cv2.blur(x, (3, 3), x),
        lambda x: cv2.add(x, x, dst=x, mask=(x > 0.5).astype(np.uint8)),
        lambda x: cv2.circle(x, (4, 4), 3, 1),
        lambda x: special.expit(x, out=x),
        lambda x: special.gammaln(x, x),
    ],
)
def test_a_write_to_an_argument_is_kept(write):
    function = writes_through(write)
    expected = plainly(function, PLANES)
    assert_same(list(mapped(function, PLANES)), expected)
    assert not np.array_equal(expected, PLANES)


def test_a_patched_function_runs_on_the_callers_thread(monkeypatch):
    threads, sobel = [], ndimage.sobel

    @wraps(sobel)
    def patched(x):
        threads.append(threading.current_thread())
        return sobel(x)

    monkeypatch.setattr(ndimage, "sobel", patched)
    assert_same(list(mapped(lambda x: ndimage.sobel(x), PLANES)), list(map(sobel, PLANES)))
    assert threads == [threading.current_thread()] * len(PLANES)


def test_a_callable_argument_is_not_called_while_tracing():
    calls = []

    def window(frequencies):
        calls.append(1)
        return np.ones_like(frequencies)

    list(mapped(lambda x: signal.resample(x, 8, window=window), SIGNALS))
    assert len(calls) == len(SIGNALS)


def test_warnings_and_requested_errors_are_kept():
    dataset = mapped(lambda x: ndimage.zoom(x, 2, grid_mode=True), PLANES)
    with pytest.warns(UserWarning, match="grid-constant"):
        natively(dataset)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        list(dataset)
    dataset = mapped(lambda x: special.gammaln(x * 0), SIGNALS)
    assert np.isinf(list(dataset)).all()
    with special.errstate(singular="raise"), pytest.raises(special.SpecialFunctionError):
        list(dataset)
