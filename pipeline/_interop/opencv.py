"""OpenCV's pure functions. None draws at random, or reads or writes a file."""

import math
import re
import sys
from functools import partial
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from .._compiler.frontend.copies import unproxy
from .._compiler.frontend.proxies import Proxy
from .._compiler.frontend.rules.pure_calls import (
    Output,
    array_result,
    fill_by_call,
    is_traced_array,
    pure_call,
)
from .._compiler.frontend.rules.samples import Sizes
from .._compiler.frontend.rules.views import WHOLE, Indexed, Slice
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Tracer, is_c_order, value_of
from .._compiler.frontend.translations import Translation, translator
from .._runtime.core.row_callback import TARGET

#: Unless it has a `mask`, each sets all of `dst`, which is its only result.
_FILLING = """
    GaussianBlur LUT Laplacian Scharr Sobel absdiff adaptiveThreshold add addWeighted applyColorMap
    bilateralFilter bitwise_and bitwise_not bitwise_or bitwise_xor blur boxFilter compare
    convertScaleAbs copyMakeBorder cvtColor dilate divide equalizeHist erode exp extractChannel
    filter2D flip hconcat inRange log max medianBlur merge min morphologyEx multiply normalize pow
    pyrDown pyrUp remap resize rotate sepFilter2D sqrt subtract transform transpose vconcat
    warpAffine warpPerspective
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


def _is_region_of_interest(array: Tracer) -> bool:
    """Whether it is whole pixels in rows, of an array in C order. OpenCV writes to no other."""

    def cuts_region(view: object) -> bool:
        entries = view.entries if isinstance(view, Indexed) else (None,)
        is_dense = all(isinstance(x, Slice) and x.known_step == 1 for x in entries[:2])
        return is_dense and all(entry == WHOLE for entry in entries[2:])

    views = array._traced_views
    return array._traced_storage.is_c_order and all(map(cuts_region, views))


def _is_worth_filling(result: Any) -> bool:
    shape = value_of(result).shape if is_traced_array(result) else ()
    is_image = len(shape) >= 2 and 1 not in shape and value_of(result).memory is None
    return is_image and math.prod(size or 0 for size in shape) >= _FEWEST_FILLED


def _call(function: Any, signature: re.Match[str], /, *given: Any, **keywords: Any) -> Any:
    own, parameters, results = signature[1], re.findall(r"\w+", signature[2]), signature[3]
    name, args, kwargs = f"cv2.{own}", unproxy(list(given)), unproxy(keywords)
    bound = {**dict(zip(parameters, args)), **kwargs}
    written = [bound[each] for each in results.split(", ") if each in bound]
    target, *others = [*filter(is_traced_array, written)] or [None]
    if others:
        raise Untraceable(f"`{name}` that writes to several arrays; use its results instead")
    if target is not None and not (is_c_order(target) or _is_region_of_interest(target)):
        raise Untraceable(f"`{name}` writes to an array that may not be contiguous; `.copy()` it")
    result = pure_call(function, name, args, kwargs, _FUNCTIONS[own], target=target)
    fills = own in _FILLING.split() and bound.get("dst") is bound.get("mask") is None
    if not (fills and _is_worth_filling(result)):
        return result
    if "dst" in parameters[: len(args)]:
        args[parameters.index("dst")] = TARGET
    else:
        kwargs["dst"] = TARGET
    output = Output(result.dtype, result.shape, is_returned=True)
    return fill_by_call(function, name, args, kwargs, output)


def _decode(buf: Any, flags: Any) -> Any:
    """No sample is an image, so the flags give the type of the result."""
    cv2 = sys.modules["cv2"]
    shapes = {cv2.IMREAD_GRAYSCALE: (None, None), cv2.IMREAD_COLOR: (None, None, 3)}
    if type(flags) is not int or flags not in shapes:
        raise Untraceable("`cv2.imdecode` is native only with IMREAD_COLOR or IMREAD_GRAYSCALE")
    result = array_result(np.dtype(np.uint8), shapes[flags])
    return pure_call(cv2.imdecode, "cv2.imdecode", (unproxy(buf), flags), {}, result=result)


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
        return Proxy(apply, "cv2.CLAHE.apply", call=apply)

    return Proxy(object(), "cv2.CLAHE", read=read)


@translator
def _find(function: Any) -> Translation | None:
    if type(function) is not BuiltinFunctionType or (cv2 := sys.modules.get("cv2")) is None:
        return None
    name, signature = function.__name__, _SIGNATURE.match(function.__doc__ or "")
    if vars(cv2).get(name) is not function or not signature or signature[1] != name:
        return None
    if name in _FUNCTIONS:
        return partial(_call, function, signature)
    return {"createCLAHE": _create_clahe, "imdecode": _decode}.get(name)
