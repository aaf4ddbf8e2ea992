"""SciPy's pure functions, and its interpolators where one is made and called in a function."""

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from itertools import count
from types import FunctionType
from typing import Any

from ..._compiler.frontend.copies import unproxy
from ..._compiler.frontend.proxies import Proxy
from ..._compiler.frontend.rules.pure_calls import pure_call, target_of
from ..._compiler.frontend.rules.samples import Sizes, leaves_of
from ..._compiler.frontend.state import Untraceable, or_else
from ..._compiler.frontend.tracer import Tracer, lists_as_arrays, value_of
from ..._compiler.frontend.translations import Translation, translator
from ..._compiler.ir import Value
from .kernels import call_kernel

_TRANSFORMS = "dct dctn dst dstn fft fft2 fftn idct idctn idst idstn ifft ifft2 ifftn irfft rfft"
#: By module.
_FUNCTIONS = {
    "fft": f"{_TRANSFORMS} hfft ihfft irfft2 irfftn rfft2 rfftn fftfreq fftshift ifftshift "
    "rfftfreq",
    "fftpack": _TRANSFORMS,
    "interpolate": "barycentric_interpolate interpn krogh_interpolate pchip_interpolate",
    "linalg": """block_diag cho_solve cholesky circulant det eigh eigvalsh expm hadamard hankel inv
        lu norm pinv pinvh polar qr solve solve_banded solve_toeplitz solve_triangular svd svdvals
        toeplitz""",
    "ndimage": """affine_transform binary_closing binary_dilation binary_erosion binary_fill_holes
        binary_hit_or_miss binary_opening binary_propagation black_tophat center_of_mass convolve
        convolve1d correlate correlate1d distance_transform_edt fourier_gaussian fourier_shift
        gaussian_filter gaussian_filter1d gaussian_gradient_magnitude gaussian_laplace
        generate_binary_structure grey_closing grey_dilation grey_erosion grey_opening
        iterate_structure label laplace map_coordinates maximum_filter maximum_filter1d
        median_filter minimum_filter minimum_filter1d morphological_gradient percentile_filter
        fourier_uniform morphological_laplace
        prewitt rank_filter rotate shift sobel spline_filter spline_filter1d uniform_filter
        uniform_filter1d white_tophat zoom""",
    "signal": """bessel butter cheby1 cheby2 chirp coherence convolve convolve2d correlate
        correlate2d correlation_lags csd decimate detrend ellip fftconvolve filtfilt firwin firwin2
        get_window hilbert iirfilter iirnotch iirpeak istft lfilter lfilter_zi medfilt medfilt2d
        oaconvolve periodogram resample resample_poly savgol_coeffs savgol_filter sawtooth sosfilt
        sosfilt_zi sosfiltfilt spectrogram square stft upfirdn welch wiener""",
    "signal.windows": "bartlett blackman blackmanharris boxcar gaussian hamming hann kaiser tukey",
    "spatial.distance": "cdist cityblock cosine euclidean pdist sqeuclidean",
    "special": "log_softmax logsumexp sinc softmax softplus",
    "stats": "entropy gmean iqr kurtosis median_abs_deviation rankdata skew trim_mean zscore",
}
_SIZES_OF_THE_DATA = {"signal": "argrelmax argrelmin find_peaks"}
_INTERPOLATORS = {
    "interpolate": """Akima1DInterpolator CubicSpline PchipInterpolator RegularGridInterpolator
        interp1d make_interp_spline"""
}
#: What the `__getattr__` of a deprecated module, such as `ndimage.filters`, calls.
_FORWARDS = ("_sub_module_deprecation",)


@cache
def _making_and_calling(make: Any) -> Callable[..., Any]:
    return lambda args, kwargs, points, options: make(*args, **kwargs)(*points, **options)


def _values_in(arguments: Any) -> list[Value]:
    return [value_of(leaf) for leaf in leaves_of(arguments) if isinstance(leaf, Tracer)]


def _interpolator(make: Any, name: str, /, *args: Any, **kwargs: Any) -> Proxy:
    settings = unproxy((args, kwargs))
    values, calls = _values_in(settings), count()

    def call(*points: Any, **options: Any) -> Any:
        if _values_in(settings) != values:
            raise Untraceable(f"writing to an argument of `{name}` before calling its result")
        if next(calls):  # each call would make it again
            raise Untraceable(f"calling the result of `{name}` twice; give it all points at once")
        arguments = *settings, *unproxy((points, options))
        return pure_call(_making_and_calling(make), name, arguments, {})

    kind = make if isinstance(make, type) else sys.modules["scipy.interpolate"].BSpline
    return Proxy(object.__new__(kind), name, call=call, holds=(settings,))


def _sizes(function: Any, name: str, args: Any, kwargs: Any) -> Sizes:
    if name == "scipy.ndimage.rotate":  # by a few degrees, as samples are, it keeps its size
        angle, reshapes = _values_in([*args[1:2], kwargs.get("angle")]), kwargs.get("reshape", True)
        return Sizes.OF_THE_DATA if angle and reshapes else Sizes.BOUNDED
    if name.startswith("scipy.ndimage."):
        return Sizes.PROPORTIONAL
    return Sizes.OF_THE_DATA if _name_in(_SIZES_OF_THE_DATA, function) else Sizes.BOUNDED


def _call(function: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    args = lists_as_arrays(unproxy(args))
    kwargs = {keyword: lists_as_arrays(value) for keyword, value in unproxy(kwargs).items()}
    target, sizes = target_of(function, name, args, kwargs), _sizes(function, name, args, kwargs)
    whole = partial(pure_call, function, name, args, kwargs, sizes, target=target)
    return or_else(partial(call_kernel, function, name, args, kwargs), whole)


def _name_in(table: dict[str, str], function: Any) -> str | None:
    own = function.__name__
    for module, names in table.items():
        loaded = sys.modules.get(f"scipy.{module}")
        if loaded and vars(loaded).get(own) is function and own in names.split():
            return f"scipy.{module}.{own}"
    return None


def _is_from_scipy(function: Any) -> bool:
    """False for a function that has been patched, even by one that has copied its name."""
    if (scipy := sys.modules.get("scipy")) is None:
        return False
    if type(function) is FunctionType:
        return function.__code__.co_filename.startswith(scipy.__path__[0] + os.sep)
    if issubclass(type(function), type):
        return str(vars(function).get("__module__")).startswith("scipy.")
    return (type(function).__module__, type(function).__name__) == ("uarray", "_Function")


@translator
def _find(function: Any) -> Translation | None:
    if not _is_from_scipy(function):
        return None
    if type(function) is FunctionType and function.__code__.co_names[:1] == _FORWARDS:
        return function  # it warns now, and not for each row
    if name := _name_in(_INTERPOLATORS, function):
        return partial(_interpolator, function, name)
    name = _name_in(_FUNCTIONS, function) or _name_in(_SIZES_OF_THE_DATA, function)
    return partial(_call, function, name) if name else None
