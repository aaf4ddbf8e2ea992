"""OpenCV's pure functions. None draws at random, draws on an image, or reads or writes a file."""

import re
import sys
from functools import partial
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from .._compiler.frontend.copies import unproxy
from .._compiler.frontend.proxies import Proxy
from .._compiler.frontend.rules.pure_calls import pure_call
from .._compiler.frontend.rules.writes import overwrite
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Tracer, is_c_order, value_of
from .._compiler.frontend.translations import Translation, translator
from .._compiler.ir import TensorType

#: Each pixel of `dst` depends only on that pixel of the arguments, so `dst` may be one of them.
_POINTWISE = [
    "LUT",
    "absdiff",
    "add",
    "addWeighted",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "convertScaleAbs",
    "cvtColor",
    "divide",
    "equalizeHist",
    "exp",
    "log",
    "max",
    "min",
    "multiply",
    "pow",
    "sqrt",
    "subtract",
]
_FIXED_SIZES = [
    "Canny",
    "GaussianBlur",
    "HuMoments",
    "Laplacian",
    "PSNR",
    "Rodrigues",
    "Scharr",
    "Sobel",
    "adaptiveThreshold",
    "applyColorMap",
    "arcLength",
    "bilateralFilter",
    "blur",
    "boundingRect",
    "boxFilter",
    "boxPoints",
    "calcBackProject",
    "calcHist",
    "cartToPolar",
    "compare",
    "compareHist",
    "connectedComponents",
    "contourArea",
    "convertMaps",
    "copyMakeBorder",
    "cornerHarris",
    "cornerMinEigenVal",
    "countNonZero",
    "dct",
    "demosaicing",
    "determinant",
    "dft",
    "dilate",
    "distanceTransform",
    "erode",
    "extractChannel",
    "fastNlMeansDenoising",
    "fastNlMeansDenoisingColored",
    "filter2D",
    "flip",
    "getAffineTransform",
    "getDerivKernels",
    "getGaborKernel",
    "getGaussianKernel",
    "getOptimalDFTSize",
    "getPerspectiveTransform",
    "getRectSubPix",
    "getRotationMatrix2D",
    "getStructuringElement",
    "hconcat",
    "idct",
    "idft",
    "inRange",
    "initUndistortRectifyMap",
    "integral",
    "invert",
    "invertAffineTransform",
    "magnitude",
    "matchTemplate",
    "mean",
    "meanStdDev",
    "medianBlur",
    "merge",
    "minAreaRect",
    "minMaxLoc",
    "moments",
    "morphologyEx",
    "norm",
    "normalize",
    "perspectiveTransform",
    "phase",
    "polarToCart",
    "pyrDown",
    "pyrUp",
    "reduce",
    "remap",
    "repeat",
    "resize",
    "rotate",
    "sepFilter2D",
    "split",
    "sqrBoxFilter",
    "sumElems",
    "threshold",
    "transform",
    "transpose",
    "undistort",
    "vconcat",
    "warpAffine",
    "warpPerspective",
]
_VARYING_SIZES = ["approxPolyDP", "connectedComponentsWithStats", "convexHull", "imencode"]
_PURE = {*_POINTWISE, *_FIXED_SIZES, *_VARYING_SIZES}
#: The only place that says which parameters are results: `blur(src, ksize[, dst]) -> dst`.
_SIGNATURE = re.compile(r"^(\w+)\((.*)\) -> (.*)")


def _call(function: Any, signature: re.Match[str], /, *given: Any, **keywords: Any) -> Any:
    own, parameters, results = signature[1], re.findall(r"\w+", signature[2]), signature[3]
    name, args, kwargs = f"cv2.{own}", unproxy(list(given)), unproxy(keywords)
    bound = {**dict(zip(parameters, args)), **kwargs}
    targets = [each for each in results.split(", ") if isinstance(bound.get(each), Tracer)]
    if not targets:
        return pure_call(function, name, args, kwargs, sizes_vary=own in _VARYING_SIZES)
    target = bound[targets[0]]
    if own not in _POINTWISE or bound.get("mask") is not None or not is_c_order(target):
        raise Untraceable(f"`{name}` with `{targets[0]}`; pass None, and use the result")
    if "dst" in kwargs:
        kwargs["dst"] = None
    else:
        args[parameters.index("dst")] = None
    old, new = value_of(target), value_of(pure_call(function, name, args, kwargs))
    if (old.dtype, old.rank) != (new.dtype, new.rank):
        raise Untraceable(f"`{name}` with a `dst` of another type; pass None, and use the result")
    overwrite(target, new)
    return target


def _decode(buf: Any, flags: Any) -> Any:
    """No sample is an image, so the flags give the type of the result."""
    cv2 = sys.modules["cv2"]
    shapes = {cv2.IMREAD_GRAYSCALE: (None, None), cv2.IMREAD_COLOR: (None, None, 3)}
    if type(flags) is not int or flags not in shapes:
        raise Untraceable("`cv2.imdecode` is native only with IMREAD_COLOR or IMREAD_GRAYSCALE")
    result = TensorType(np.dtype(np.uint8), shapes[flags])
    return pure_call(cv2.imdecode, "cv2.imdecode", (unproxy(buf), flags), {}, result=result)


def _equalize(args: Any, kwargs: Any, image: Any) -> Any:
    """A CLAHE object holds buffers, so each call makes its own."""
    return sys.modules["cv2"].createCLAHE(*args, **kwargs).apply(image)


def _create_clahe(*args: Any, **kwargs: Any) -> Proxy:
    settings = unproxy((args, kwargs))

    def apply(image: Any, /) -> Any:
        return pure_call(_equalize, "cv2.CLAHE.apply", (*settings, unproxy(image)), {})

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
    if name in _PURE:
        return partial(_call, function, signature)
    return {"createCLAHE": _create_clahe, "imdecode": _decode}.get(name)
