"""OpenCV's pure functions. None draws at random or writes a file."""

import inspect
import math
import re
import sys
from functools import partial
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from ..._compiler.frontend.copies import unproxy
from ..._compiler.frontend.proxies import Proxy
from ..._compiler.frontend.rules.pure_calls import (
    Output,
    always_called,
    array_result,
    fill_by_call,
    is_traced_array,
    pure_call,
    reading_call,
)
from ..._compiler.frontend.rules.samples import Sizes, leaves_of
from ..._compiler.frontend.rules.views import WHOLE, Indexed, Slice
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import Tracer, is_c_order, value_of
from ..._compiler.frontend.translations import Translation, translator
from ..._runtime.core.row_callback import TARGET, Placeholder
from .rearranging import REARRANGING
from .resizing import resize

#: Unless it has a `mask`, each of these sets all of `dst`, which is its only result.
_KEEPING_SIZE = """
    GaussianBlur LUT Laplacian Scharr Sobel absdiff adaptiveThreshold add addWeighted applyColorMap
    bilateralFilter bitwise_and bitwise_not bitwise_or bitwise_xor blur boxFilter compare
    convertScaleAbs cvtColor dilate divide equalizeHist erode exp extractChannel filter2D flip
    inRange log max medianBlur min morphologyEx multiply normalize pow sepFilter2D sqrt subtract
    transform
"""
_FILLING = f"""{_KEEPING_SIZE}
    copyMakeBorder hconcat merge pyrDown pyrUp remap resize rotate transpose vconcat warpAffine
    warpPerspective
"""
_DRAWING = """
    arrowedLine circle drawContours drawMarker ellipse fillConvexPoly fillPoly line polylines
    putText rectangle
"""
_OTHERS = """
    Canny HuMoments PSNR Rodrigues accumulate accumulateWeighted arcLength blendLinear boundingRect
    boxPoints calcBackProject calcHist cartToPolar compareHist connectedComponents contourArea
    convertMaps copyTo cornerHarris cornerMinEigenVal countNonZero dct demosaicing determinant dft
    distanceTransform eigen fastNlMeansDenoising fastNlMeansDenoisingColored flipND gemm
    getAffineTransform getDerivKernels getGaborKernel getGaussianKernel getPerspectiveTransform
    getRectSubPix getRotationMatrix2D getStructuringElement idct idft initUndistortRectifyMap
    inpaint insertChannel integral invert invertAffineTransform magnitude matchTemplate mean
    meanStdDev minAreaRect minEnclosingCircle minMaxLoc moments mulSpectrums norm
    getOptimalDFTSize perspectiveTransform phase pointPolygonTest polarToCart
    pyrMeanShiftFiltering reduce repeat scaleAdd solve split sqrBoxFilter stackBlur sumElems
    threshold undistort warpPolar
"""
_OF_THE_DATA = "approxPolyDP connectedComponentsWithStats convexHull findNonZero imencode"
_FUNCTIONS = {
    **dict.fromkeys(f"{_FILLING} {_DRAWING} {_OTHERS}".split(), Sizes.PROPORTIONAL),
    **dict.fromkeys(_OF_THE_DATA.split(), Sizes.OF_THE_DATA),
}
#: The only place that says which parameters are results: `blur(src, ksize[, dst]) -> dst`.
_SIGNATURE = re.compile(r"^(\w+)\((.*)\) -> (.*)")
#: To copy a result with fewer values costs less than to pass `dst`.
_FEWEST_FILLED = 4096
_IMREAD_COLOR = 1
_NATIVE = {**REARRANGING, "resize": resize}


def _is_region_of_interest(array: Tracer) -> bool:
    """Whether it is whole pixels in rows, of an array in C order. OpenCV writes to no other."""

    def cuts_region(view: object) -> bool:
        entries = view.entries if isinstance(view, Indexed) else (None,)
        is_dense = all(isinstance(x, Slice) and x.known_step == 1 for x in entries[:2])
        return is_dense and all(entry == WHOLE for entry in entries[2:])

    views = array._traced_views
    return array._traced_storage.is_c_order and all(map(cuts_region, views))


def _keeps_size(own: str, bound: dict[str, Any]) -> bool:
    if own != "cvtColor":
        return own in _KEEPING_SIZE.split()
    planar = (code for name, code in vars(sys.modules["cv2"]).items() if "YUV" in name)
    return type(bound.get("code")) is int and bound["code"] not in planar


def _shape_to_fill(own: str, bound: dict[str, Any], result: Any) -> Any:
    """The shape of a `dst` that would save copying the result, or None."""
    is_filled = own in _FILLING.split() and bound.get("dst") is bound.get("mask") is None
    if not is_filled or not is_traced_array(result) or value_of(result).memory is not None:
        return None
    shape: Any = value_of(result).shape
    if len(shape) < 2 or 1 in shape or None in shape[2:]:
        return None
    if None not in shape:
        return shape if math.prod(shape) >= _FEWEST_FILLED else None
    source: Any = bound.get("src", bound.get("src1"))
    is_known = is_traced_array(source) and source.ndim >= 2 and _keeps_size(own, bound)
    return (*source.shape[:2], *shape[2:]) if is_known else None


def _natively(own: str, bound: dict[str, Any]) -> Any:
    """None unless our kernels can do the call."""
    if (native := _NATIVE.get(own)) is None:
        return None
    try:
        inspect.signature(native).bind(**bound)
    except TypeError:
        return None
    return native(**bound)


def _call(function: Any, signature: re.Match[str], /, *given: Any, **keywords: Any) -> Any:
    own, parameters, results = signature[1], re.findall(r"\w+", signature[2]), signature[3]
    name, args, kwargs = f"cv2.{own}", unproxy(list(given)), unproxy(keywords)
    bound = {**dict(zip(parameters, args)), **kwargs}
    if len(bound) == len(args) + len(kwargs) and (result := _natively(own, bound)) is not None:
        return result
    written = [bound[each] for each in results.split(", ") if each in bound]
    target, *others = [*filter(is_traced_array, written)] or [None]
    if others:
        raise Untraceable(f"`{name}` that writes to several arrays; use its results instead")
    if target is not None and not (is_c_order(target) or _is_region_of_interest(target)):
        raise Untraceable(f"`{name}` writes to an array that may not be contiguous; `.copy()` it")
    result = pure_call(function, name, args, kwargs, _FUNCTIONS[own], target=target, is_probe=True)
    for array in filter(is_traced_array, leaves_of(result)):
        array._traced_storage.is_c_order |= array is not target  # whatever the arguments' order
    if (shape := _shape_to_fill(own, bound, result)) is None:
        return always_called(result)
    if "dst" in parameters[: len(args)]:
        args[parameters.index("dst")] = TARGET
    else:
        kwargs["dst"] = TARGET
    output = Output(result.dtype, shape, is_returned=True)
    return always_called(fill_by_call(function, name, args, kwargs, output))


def _encoded_shape(buf: Any) -> Any:
    """If `imencode` made `buf` from grey or colour bytes, their shape."""
    node = value_of(buf).node
    if getattr(node.attrs.get("callback"), "name", None) != "cv2.imencode":
        return None
    images = (value.shape for value in node.inputs if value.rank > 1 and value.dtype == np.uint8)
    return next((shape for shape in images if shape[2:] in ((), (3,))), None)


def _decoded(name: str, flags: Any, encoded: Any = None) -> Placeholder:
    """No sample is an image, so the flags give the type of the result."""
    cv2, size = sys.modules["cv2"], encoded[:2] if encoded else (None, None)
    shapes = {
        cv2.IMREAD_GRAYSCALE: size,
        cv2.IMREAD_COLOR: (*size, 3),
        cv2.IMREAD_UNCHANGED: encoded,
    }
    if type(flags) is not int or not shapes.get(flags):
        raise Untraceable(f"`{name}` is native only with IMREAD_COLOR or IMREAD_GRAYSCALE")
    return array_result(np.dtype(np.uint8), shapes[flags])


def _decode(buf: Any, flags: Any) -> Any:
    name, buf = "cv2.imdecode", unproxy(buf)
    result = _decoded(name, flags, _encoded_shape(buf))
    image = pure_call(sys.modules["cv2"].imdecode, name, (buf, flags), {}, result=result)
    return always_called(image)


def _read(filename: Any, flags: Any = _IMREAD_COLOR) -> Any:
    name, arguments = "cv2.imread", (unproxy(filename), flags)
    return reading_call(sys.modules["cv2"].imread, name, arguments, _decoded(name, flags))


def _equalize(args: Any, kwargs: Any, image: Any) -> Any:
    """A CLAHE object holds buffers, so each call makes its own."""
    return sys.modules["cv2"].createCLAHE(*args, **kwargs).apply(image)


def _create_clahe(*args: Any, **kwargs: Any) -> Proxy:
    settings = unproxy((args, kwargs))

    def apply(image: Any, /) -> Any:
        return pure_call(
            _equalize, "cv2.CLAHE.apply", (*settings, unproxy(image)), {}, Sizes.PROPORTIONAL
        )

    def read(attribute: str) -> Proxy:
        if attribute != "apply":
            raise Untraceable(f"`cv2.CLAHE.{attribute}` is not known to be pure")
        return Proxy(apply, "cv2.CLAHE.apply", call=apply, holds=(settings,))

    return Proxy(sys.modules["cv2"].createCLAHE(), "cv2.CLAHE", read=read, holds=(settings,))


@translator
def _find(function: Any) -> Translation | None:
    if type(function) is not BuiltinFunctionType or (cv2 := sys.modules.get("cv2")) is None:
        return None
    name, signature = function.__name__, _SIGNATURE.match(function.__doc__ or "")
    if vars(cv2).get(name) is not function or not signature or signature[1] != name:
        return None
    if name in _FUNCTIONS:
        return partial(_call, function, signature)
    return {"createCLAHE": _create_clahe, "imdecode": _decode, "imread": _read}.get(name)
