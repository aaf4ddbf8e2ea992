"""SciPy's pure functions, and its interpolators where one is made and called in a function."""

import os
import sys
from functools import partial
from types import FunctionType
from typing import Any

from .._compiler.frontend.copies import unproxy
from .._compiler.frontend.proxies import Proxy
from .._compiler.frontend.rules.pure_calls import pure_call, refuse_writes
from .._compiler.frontend.state import Untraceable, or_else
from .._compiler.frontend.tracer import Tracer, value_of
from .._compiler.frontend.translations import Translation, translator
from .scipy_kernels import call_kernel

_TRANSFORMS = "dct dctn dst dstn fft fft2 fftn idct idctn idst idstn ifft ifft2 ifftn irfft rfft"
#: By module. The arguments' shapes and numbers decide the shapes of the results.
_FIXED_SIZES = {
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
    "stats": "entropy iqr kurtosis median_abs_deviation rankdata skew trim_mean zscore",
}
_VARYING_SIZES = {"signal": "argrelmax argrelmin find_peaks"}
_INTERPOLATORS = {
    "interpolate": """Akima1DInterpolator CubicSpline PchipInterpolator RegularGridInterpolator
        interp1d make_interp_spline"""
}


def _interpolate(make: Any, args: Any, kwargs: Any, points: Any, options: Any) -> Any:
    return make(*args, **kwargs)(*points, **options)


def _values_in(arguments: Any) -> list[Any]:
    if isinstance(arguments, list | tuple | dict):
        items = arguments.values() if isinstance(arguments, dict) else arguments
        return [value for item in items for value in _values_in(item)]
    return [value_of(arguments)] if isinstance(arguments, Tracer) else []


def _interpolator(make: Any, name: str, /, *args: Any, **kwargs: Any) -> Proxy:
    settings = unproxy((args, kwargs))
    values = _values_in(settings)

    def call(*points: Any, **options: Any) -> Any:
        if _values_in(settings) != values:
            raise Untraceable(f"writing to an argument of `{name}` before calling its result")
        arguments = *settings, *unproxy((points, options))
        return pure_call(partial(_interpolate, make), name, arguments, {})

    return Proxy(object(), name, call=call)


def _call(function: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = unproxy((args, kwargs))
    refuse_writes(function, name, args, kwargs)
    sizes_vary = _name_in(_VARYING_SIZES, function) is not None
    if name == "scipy.ndimage.rotate":  # by a few degrees, as samples are, it keeps its size
        angle, reshapes = _values_in([*args[1:2], kwargs.get("angle")]), kwargs.get("reshape", True)
        sizes_vary = bool(angle and reshapes)
    whole = partial(pure_call, function, name, args, kwargs, sizes_vary=sizes_vary)
    return or_else(partial(call_kernel, name, args, kwargs), whole)


def _name_in(table: dict[str, str], function: Any) -> str | None:
    own = function.__name__
    for module, names in table.items():
        loaded = sys.modules.get(f"scipy.{module}")
        if loaded and vars(loaded).get(own) is function and own in names.split():
            return f"scipy.{module}.{own}"
    return None


def is_from_scipy(function: Any) -> bool:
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
    if not is_from_scipy(function):
        return None
    if name := _name_in(_INTERPOLATORS, function):
        return partial(_interpolator, function, name)
    name = _name_in(_FIXED_SIZES, function) or _name_in(_VARYING_SIZES, function)
    return partial(_call, function, name) if name else None
