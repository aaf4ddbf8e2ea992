"""OpenCV's and SciPy's pure functions leave a function native, and give the library's bits."""

import sys
import threading
import warnings
from functools import wraps

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import (
    assert_same,
    configured,
    counting_python,
    is_native,
    natively,
    rows_of,
    run_script,
)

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
SECTIONS = signal.butter(4, 0.2, output="sos")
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


def draws(image):
    canvas, x = np.zeros((12, 10), np.uint8), int(image[0, 0, 0]) % 10
    cv2.circle(canvas, (x, 4), 3, 255, -1)
    cv2.fillPoly(canvas, [image[:3, 0, :2].astype(np.int32) % 10], (128,))
    cv2.rectangle(image[2:, 3:], (0, 0), (x, 2), (1, 2, 3))[0, 0] = 9
    return canvas, cv2.add(image, image, dst=image, mask=canvas)


def draws_a_constant(image):
    canvas = np.zeros((12, 10, 3), np.uint8)
    cv2.line(canvas, (0, 0), (9, 9), (7, 8, 9))
    return image + canvas


def writes_outputs(x):
    before, labels = x.copy(), np.empty(x.shape, np.int32)
    level, _ = cv2.threshold(x, 0.5, 1, cv2.THRESH_TOZERO, dst=x)
    count = ndimage.label(x, output=labels)
    ndimage.gaussian_filter(x, 1, output=x)
    ndimage.sobel(before[:6], 0, x[6:])
    special.gammaln(before, before)
    unused = np.zeros((2, 2), np.float32)  # of the wrong size, so OpenCV makes another
    return x, before, labels, level, count, cv2.blur(x, (3, 3), unused), unused


def by_channel(function):
    @wraps(function)
    def wrapper(image, *args):
        return np.dstack([function(image[..., i], *args) for i in range(image.shape[2])])

    return wrapper


def draws_in_a_loop(image):
    before = image.copy()
    for i in range(image[0, 0, 0] % 5):
        cv2.circle(image, (2 * i, i), 2, (i, 0, 0), -1)
        if image[i, 0, 1] > 99:
            image = cv2.flip(image, 0)
    return before, image


def large(image):
    return cv2.resize(image, (80, 60), interpolation=cv2.INTER_CUBIC)


def lowpass(x):
    numerator, denominator = signal.butter(3, 0.2)
    return signal.filtfilt(numerator, denominator, x) * 2


ON_IMAGES = [
    lambda x: cv2.resize(x, (7, 5), interpolation=cv2.INTER_AREA).transpose(2, 0, 1) / 255,
    lambda x: cv2.resize(x[::-1, ::2], (int(x[0, 0, 0]) + 1, 4)),
    lambda x: cv2.resize(x[..., :2], (5, 6)),
    lambda x: cv2.resize(x[..., :1], (5, 6)),
    lambda x: cv2.resize(x, (0, 0), fx=1.3, fy=0.6),
    lambda x: cv2.circle(cv2.resize(x[..., 0], (9, 9)), (4, 4), 2, 0),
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
    lambda x: ndimage.rotate(x, float(x[0, 0, 0]), reshape=False, order=1, mode="nearest"),
    lambda x: ndimage.gaussian_filter(x, float(x[0, 0, 0]) / 99 + 0.1, 0, np.float32),
    lambda x: cv2.flip(cv2.GaussianBlur(large(x), (3, 3), 0, None), 1) + large(x),
    lambda x: cv2.merge([cv2.LUT(large(x)[..., i], TABLE / np.float32(9)) for i in range(3)]),
    lambda x: cv2.calcHist([x], [0], None, [16], (0, 256)).ravel(),
    lambda x: cv2.cvtColor(x[: x[0, 0, 0] % 4 * 2 + 2], cv2.COLOR_RGB2YUV_I420),
    lambda x: cv2.cvtColor(x[: x[0, 0, 0] % 9 + 1], cv2.COLOR_RGB2GRAY),
    lambda x: cv2.imdecode(cv2.imencode(".jpg", x[..., 0])[1], cv2.IMREAD_UNCHANGED),
    lambda x: by_channel(cv2.medianBlur)(x, 3),
    in_place,
    draws,
    draws_in_a_loop,
    draws_a_constant,
]
# These reach SciPy's compiled kernels without its Python.
WITHOUT_WRAPPERS = [
    lambda x: ndimage.gaussian_filter(x, 0.8),
    lambda x: ndimage.gaussian_filter(x, np.array([0.8, 0]), order=1, output=np.float64),
    lambda x: ndimage.gaussian_filter1d(x.T, float(x[0, 0]) + 0.2, axis=0, truncate=2),
    lambda x: ndimage.correlate1d(x, x[0, :4], 0, mode="constant", cval=2),
    lambda x: (ndimage.convolve1d(x, x[0, :4]), ndimage.convolve1d(x, [1, 2, 4], 0)),
    lambda x: (ndimage.convolve(x, x[:2, :3]), ndimage.correlate(x, x[:4, :3], None, "wrap")),
    lambda x: (ndimage.uniform_filter(x, (3, 2)), ndimage.uniform_filter(x, 1)),
    lambda x: (ndimage.minimum_filter(x, 3), ndimage.maximum_filter1d(x, 4, 0)),
    lambda x: (ndimage.sobel(x), ndimage.prewitt(x, 0, mode="nearest")),
    lambda x: (ndimage.median_filter(x, 4), ndimage.median_filter(x, footprint=np.eye(3))),
    lambda x: ndimage.rotate(x, float(x[0, 0]) * 360),
    lambda x: ndimage.rotate(x[x[:, 0] < 0.8], 30, order=0),
    lambda x: ndimage.zoom(x, 0.5, order=0, mode="reflect", grid_mode=True),
    lambda x: ndimage.zoom(x[x[:, 0] < 0.8], (float(x[0, 0]) + 0.5, 2), order=1),
    lambda x: ndimage.map_coordinates(x, (x[:4] * 12, x[4:8] * 10), order=1),
    lambda x: ndimage.affine_transform(x, x[:2, :2], x[2, :2], (5, 6), order=1),
    lambda x: ndimage.affine_transform(x, np.vstack([x[:2, :3], [0, 0, 1]]), prefilter=False),
    *(lambda x, m=m: ndimage.affine_transform(x, x[:2, :2], 3, mode=m, cval=1) for m in MODES),
    *(lambda x, m=m: ndimage.shift(x, (x[0, 0] * 4, -2), order=2, mode=m) for m in MODES),
    *(lambda x, m=m: ndimage.zoom(x, (1.3, 0.1), mode=m) for m in MODES),
    lambda x: (fftpack.dct(x, axis=0, norm="ortho"), fft.dst(x, 3), fft.idct(x, norm="ortho")),
    lambda x: (fftpack.idct(x), fft.idct(x, n=7), fft.dct(x, 4), fftpack.idst(x, 3, norm="ortho")),
    lambda x: (fft.ifft2(fft.fft2(x), norm="ortho"), fft.irfft(fft.rfft(x, axis=0), 15, 0)),
    lambda x: (fft.ifft(fft.fft(x[x > 0.3], 90), norm="forward"), fft.irfft(fft.rfft(x))),
    lambda x: signal.lfilter([1, 0.5], [1, x[0, 0]], x, axis=0),
    lambda x: signal.lfilter([1, 0.5], [2, 0.1], x[0], zi=x[1, :1]),
    lambda x: signal.sosfilt(SECTIONS, x),
    lambda x: signal.sosfilt(SECTIONS.astype(np.float32), x, 0, x[:4].reshape(2, 2, 10)),
    lambda x: signal.sosfiltfilt(signal.butter(3, 0.3, output="sos"), x.reshape(-1, 2), axis=0),
    lambda x: signal.fftconvolve(x.ravel(), x[0], "same"),
    lambda x: signal.fftconvolve(x.ravel(), SIGNALS[0], "valid"),
    lambda x: lowpass(x.ravel()),
]
ON_PLANES = [
    *WITHOUT_WRAPPERS,
    lambda x: ndimage.median_filter(x, size=3, origin=1),
    lambda x: ndimage.rotate(x, x[0, 0] * 90),
    lambda x: ndimage.binary_dilation(x > 0.9, iterations=2),
    lambda x: linalg.expm(x[:3, :3]),
    lambda x: linalg.svd(x, full_matrices=False),
    lambda x: special.logsumexp(x, axis=0),
    writes_outputs,
]
ON_SIGNALS = [
    lambda x: signal.sosfilt(signal.butter(2, [0.1, 0.2 + abs(x[0]) / 9], "band", output="sos"), x),
    lambda x: signal.resample_poly(x, 2, 3),
    lambda x: np.abs(signal.stft(x, nperseg=16)[2]),
    lambda x: signal.find_peaks(x, height=0.5),
    lambda x: interpolate.CubicSpline(np.arange(64), x)(np.linspace(0, 63, 20)),
    lambda x: special.expit(x) * special.erf(x.astype(np.float32)) + special.xlogy(2, x * x),
    lambda x: (special.gammaln(x), special.jv(x[:3, None], np.abs(x)), special.betainc(2, 3, x[0])),
    lambda x: special.jv(x[x > 0][:1], x[x > 0]),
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


@pytest.mark.parametrize("function", WITHOUT_WRAPPERS)
def test_a_stand_in_runs_none_of_scipys_python(function):
    dataset, files = configured(mapped(function, PLANES), threads=1), set()
    list(dataset)
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        list(dataset)
    finally:
        sys.setprofile(None)
    assert not [file for file in files if "site-packages/scipy/" in file]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: special.softmax(x),
        lambda x: special.log_softmax(x.reshape(8, 8), axis=0),
        lambda x: signal.convolve(x, x[:5], "same"),
        lambda x: signal.lfilter([1, -0.97], 1, x),
        lambda x: signal.lfilter(x[:3], [2], x.reshape(2, 4, 8), axis=1),
        lambda x: np.concatenate(signal.lfilter(x[:4], [2], x[:2], zi=x[5:8])),
        lambda x: np.concatenate(signal.lfilter([1, 2, 3], [1], x.reshape(8, 8), 0, x[:2, None])),
        lambda x: signal.savgol_filter(x, 9, 2),
        lambda x: signal.savgol_filter(x.reshape(16, 4), 5, 2, deriv=1, delta=0.5, axis=0),
        lambda x: signal.savgol_filter(x[:7], 7, 3, 2),
        lambda x: signal.convolve(np.tile(x, 200), np.tile(x, 100)),
    ],
)
def test_sums_are_within_rounding(function):
    np.testing.assert_allclose(natively(mapped(function, SIGNALS)), plainly(function, SIGNALS))


@pytest.mark.parametrize(
    "function",
    [lambda x: signal.lfilter([1, -0.97], 1, x), lambda x: signal.savgol_filter(x, 5, 2)],
)
def test_a_filter_without_feedback_needs_no_call(function):
    assert "scipy" not in mapped(function, SIGNALS).explain()
    singles = SIGNALS.astype(np.float32)
    assert natively(mapped(function, singles))[0].dtype == function(singles[0]).dtype


def test_explain_names_the_calls():
    dataset = mapped(lambda x: ndimage.laplace(cv2.blur(x, (3, 3)) + 1), PLANES)
    assert "calls cv2.blur, scipy.ndimage.laplace" in dataset.explain()
    assert "calls" not in mapped(lambda x: special.gammaln(x), PLANES).explain()


def test_sizes_are_fixed_only_where_the_arguments_fix_them():
    def shape(function):
        return mapped(function, IMAGES).element_spec.shape

    assert shape(lambda x: cv2.resize(x, (7, 5))) == (5, 7, 3)
    assert shape(lambda x: cv2.resize(x, (int(x[0, 0, 0]), 5))) == (5, None, 3)
    assert shape(lambda x: cv2.resize(x, (7, 5), None, 0, 0, 2)) == (5, 7, 3)
    assert shape(lambda x: cv2.resize(x, (int(x[0, 0, 0]), 5), None, 0, 0, 2)) == (5, None, 3)
    assert shape(lambda x: cv2.rotate(x, int(x[0, 0, 0]) % 3)) == (None, None, 3)
    assert shape(lambda x: signal.find_peaks(x[0, :, 0])[0]) == (None,)
    assert shape(lambda x: signal.convolve(x[x > 9], np.ones(500), "valid")) == (None,)
    assert shape(lambda x: linalg.svdvals(x[x[:, 0, 0] > 9, :2, 0])) == (None,)


def test_a_row_that_raises_costs_only_itself():
    def blur(size):
        return cv2.medianBlur(IMAGES[0], int(size))

    rows = iter(mapped(blur, [3, 4, 5]))
    assert_same([next(rows)], [blur(3)])
    with pytest.raises(cv2.error):
        next(rows)
    assert_same(list(rows), [blur(5)])


def test_a_handler_gets_the_librarys_error():
    def blur(size):
        try:
            cv2.medianBlur(IMAGES[0], int(size))
        except Exception:
            return -1
        return size

    assert list(mapped(blur, [3, 4, 5])) == [3, -1, 5]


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
        lambda x: cv2.add(x[1:], x[:-1], dst=x[1:]),
        lambda x: cv2.cartToPolar(x + 1, x + 2, x, x.copy()),
        lambda x: special.expit(x, out=x),
        lambda x: special.gammaln(x, x),
    ],
)
def test_a_write_to_an_argument_is_kept(write):
    function = writes_through(write)
    expected = plainly(function, PLANES)
    assert_same(list(mapped(function, PLANES)), expected)
    assert not np.array_equal(expected, PLANES)


def test_opencv_still_refuses_to_write_through_strides():
    with pytest.raises(cv2.error, match=r"[Ll]ayout"):
        list(mapped(lambda x: cv2.circle(x[:, ::2], (2, 2), 1, 1), PLANES))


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


@pytest.mark.parametrize("shape", [(256,), (1, 256)])
def test_stringzilla_maps_bytes_in_place(shape):
    stringzilla = pytest.importorskip("stringzilla")

    def brighten(x):
        table = np.clip(np.arange(256) + x[0, 0, 0] // 9, 0, 255).astype(np.uint8)
        stringzilla.translate(memoryview(x), memoryview(table.reshape(shape)), inplace=True)
        return x

    assert_same(natively(mapped(brighten, IMAGES)), plainly(brighten, IMAGES))


def test_imread_sees_each_file_as_it_is(tmp_path):
    folder = str(tmp_path)

    def read(name):
        image = cv2.imread(f"{folder}/{name.decode()}.png")
        return np.zeros((1, 1, 3), np.uint8) if image is None else image[..., ::-1]

    cv2.imwrite(str(tmp_path / "é.png"), IMAGES[0])
    dataset = mapped(read, ["é", "missing"])
    assert "calls cv2.imread" in dataset.explain()
    assert_same(list(dataset), [IMAGES[0][..., ::-1], read(b"missing")])
    path = str(tmp_path / "é.png")
    dataset = mapped(lambda _: cv2.imread(path), [0])
    for image in IMAGES[:2]:
        cv2.imwrite(path, image)
        assert_same(natively(dataset), [image])


def test_a_deprecated_namespace_is_followed():
    dataset = mapped(lambda x: ndimage.interpolation.shift(x, 1.5), PLANES)
    with pytest.warns(DeprecationWarning, match="namespace"):
        assert_same(natively(dataset), [ndimage.shift(x, 1.5) for x in PLANES])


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


SLOW_CALLS = """
import os, signal, warnings
import cv2, numpy as np
from pipeline import Dataset

warnings.filterwarnings("ignore", ".*fork")
IMAGE = np.random.default_rng(0).integers(0, 256, (96, 96), np.uint8)

def blur(i):
    return cv2.medianBlur(IMAGE + np.uint8(i % 9), 31)[0, 0]

def running():
    rows = iter(Dataset.range(10**9).map(blur))
    assert [next(rows) for _ in range(9)] == list(map(blur, range(9)))
    return rows
"""


def test_it_stops_for_signals_close_fork_and_exit():
    source = """
def interrupt(*_):
    raise expected

signal.signal(signal.SIGALRM, interrupt)
for expected in KeyboardInterrupt, SystemExit:
    rows = iter(Dataset.range(10**9).map(blur).filter(lambda x: x == 0))
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        next(rows)
    except expected:
        print(expected.__name__, flush=True)
    rows.close()
rows = running()
for _ in range(3):
    if not (child := os.fork()):
        running().close()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    next(rows)
"""
    code, out, err = run_script(SLOW_CALLS + source)
    assert (code, out.split(), err) == (0, ["KeyboardInterrupt", "SystemExit"], "")


def is_decodable(contents):
    return cv2.imdecode(np.frombuffer(contents, np.uint8), cv2.IMREAD_COLOR) is not None


def counts_marks(mask):
    if mask[0, 1]:
        return -1
    return 0 if cv2.findNonZero(mask) is None else 1


@pytest.mark.parametrize("optimize", [True, False])
def test_a_result_of_which_only_the_type_is_read_is_checked(tmp_path, optimize):
    def check(rows, function, wanted):
        dataset = configured(Dataset.from_tensor_slices(rows).map(function), optimize=optimize)
        assert is_native(dataset)
        assert list(dataset) == wanted

    files = [cv2.imencode(".png", IMAGES[0])[1].tobytes(), b"not an image"]
    paths = [tmp_path / "whole.png", tmp_path / "damaged.png"]
    for path, contents in zip(paths, files):
        path.write_bytes(contents)
    check(files, is_decodable, [True, False])
    check(list(map(str, paths)), lambda path: cv2.imread(path.decode()) is None, [False, True])
    check(np.uint8([[[0, 0]], [[1, 0]], [[0, 1]]]), counts_marks, [0, 1, -1])


REARRANGEMENTS = [
    *(lambda x, code=code: cv2.flip(x, code) for code in (-1, 0, 1, 2)),
    lambda x: cv2.flip(x[..., 0], flipCode=1),
    lambda x: cv2.LUT(x, TABLE),
    lambda x: cv2.LUT(x[..., 1], lut=TABLE / np.float32(3)),
    lambda x: cv2.merge(cv2.split(x)[::-1]),
    lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2BGR),
]


@pytest.mark.parametrize("function", REARRANGEMENTS)
def test_moving_pixels_needs_no_call(function):
    dataset = mapped(function, IMAGES)
    assert_same(natively(dataset), plainly(function, IMAGES))
    assert "calls" not in dataset.explain()


def test_a_flip_is_a_new_array_and_an_empty_one_is_opencvs():
    def marked(x):
        cv2.flip(x, 0)[:] = 0
        return x

    def of_few_lines(x):
        return len(cv2.split(x[: x[0, 0, 0] % 2]))

    assert_same(natively(mapped(marked, IMAGES)), IMAGES)
    assert_same(rows_of(mapped(of_few_lines, IMAGES)), plainly(of_few_lines, IMAGES))


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x[::-1, ::-1], lambda x: x.swapaxes(0, 1)[..., ::-1]]
)
def test_linear_resizing_of_bytes_needs_no_call(view, channels, cpu_variant):
    def resized(image, size):
        return cv2.resize(view(image), dsize=(size[0], int(size[1])))

    generator = np.random.default_rng(0)
    sides = [generator.integers(1, most, 4) for most in (6, 40, 200) * 40]
    sides += [(40, 60, 30, 20), (40, 60, 60, 40), (40, 60, 120, 80), (900, 900, 31, 29)]
    images = [generator.integers(0, 256, (*each[:2], *channels), np.uint8) for each in sides]
    sizes = np.array(sides)[:, 2:]
    dataset = Dataset.zip(*map(Dataset.from_tensor_slices, (images, sizes))).map(resized)
    assert_same(natively(dataset), list(map(resized, images, sizes)))
    assert "cv2.resize" not in dataset.explain()


@pytest.mark.parametrize(
    "resized",
    [
        lambda x: cv2.resize(x, (int(x[0, 0, 0]) // 256, 4)),
        lambda x: cv2.resize(x, (-int(x[0, 0, 0]), 4)),
        lambda x: cv2.resize(x[: int(x[0, 0, 0]) // 256], (4, 4)),
        lambda x: cv2.resize(x, (x[0, 0, 0] / 2, 4)),
    ],
)
def test_a_resize_that_opencv_refuses_raises_its_error(resized):
    with pytest.raises(cv2.error):
        list(Dataset.from_tensor_slices(IMAGES).map(resized))
