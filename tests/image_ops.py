"""One call of each image op, for tests that apply to all of them."""

import numpy as np

from pipeline import image

#: Those that TensorFlow has too: name -> the arguments after the image, for each case.
AS_TENSORFLOW = {
    "adjust_brightness": [(0.2,), (-0.7,)],
    "adjust_contrast": [(0.4,), (2.5,)],
    "adjust_hue": [(0.1,), (-0.45,), (1.0,)],
    "adjust_saturation": [(0.0,), (0.6,), (3.0,)],
    "central_crop": [(0.5,), (0.875,), (1.0,)],
    "convert_image_dtype": [
        (np.float32,),
        (np.uint8,),
        (np.uint16,),
        (np.int16, True),
        (np.float16,),
    ],
    "crop_to_bounding_box": [(2, 3, 9, 5)],
    "flip_left_right": [()],
    "flip_up_down": [()],
    "pad_to_bounding_box": [(2, 0, 40, 47)],
    "per_image_standardization": [()],
    "resize": [
        (size, method, False, antialias)
        for size in ((7, 50), (64, 13), (1, 1))
        for method in [
            "nearest",
            "bilinear",
            "bicubic",
            "area",
            "lanczos3",
            "lanczos5",
            "gaussian",
            "mitchellcubic",
        ]
        for antialias in (False, True)
    ]
    + [((20, 20), "bilinear", True)],
    "resize_with_crop_or_pad": [(10, 60), (41, 8), (33, 47)],
    "resize_with_pad": [(20, 20), (70, 50, "bicubic")],
    "rgb_to_grayscale": [()],
    "rot90": [(k,) for k in (-1, 0, 1, 2)],
    "transpose": [()],
}
OTHERS = {
    "adjust_colors": [(1.2, 0.7, 1.5, -0.1, (3, 1, 0, 2)), (None, 2.0)],
    "affine": [(30, (2, -1), 1.2, (5, 10), method, 1) for method in ("nearest", "bilinear")],
    "autocontrast": [()],
    "center_crop": [(12,), ((40, 9),)],
    "enhance_brightness": [(1.4,)],
    "enhance_color": [(0.3,)],
    "enhance_contrast": [(1.7,)],
    "enhance_sharpness": [(1.9,)],
    "equalize": [()],
    "gaussian_blur": [(5,), ((3, 23), (0.4, 2.0))],
    "grayscale": [(), (3,)],
    "invert": [()],
    "posterize": [(3,)],
    "resize_shorter": [(20,), (50, "bicubic")],
    "solarize": [(0.5,), (100,)],
    "warp": [
        (matrix, (20, 50), method, 1)
        for matrix in ([[0.9, 0.3, -2], [-0.2, 1, 4]], [[1, 0, 3], [0.1, 1, 0], [0.01, 0, 1]])
        for method in ("nearest", "bilinear", "bicubic")
    ],
}
RANDOM = {
    "color_jitter": [(0.4, 0.4, 0.2, 0.1), ((0.5, 0.6), 0, None, 0.5)],
    "rand_augment": [(), (3, 20, 31, "bilinear", (1, 0, 1))],
    "random_brightness": [(0.3,)],
    "random_contrast": [(0.2, 1.8)],
    "random_crop": [((9, 8, 3),)],
    "random_erasing": [(), (1.0, (0.1, 0.9), (0.5, 2), (1, 0, 1))],
    "random_flip_left_right": [()],
    "random_flip_up_down": [()],
    "random_hue": [(0.5,)],
    "random_resized_crop": [(12,), ((5, 9), (0.3, 0.5), (1, 2), "bicubic", True)],
    "random_rotation": [(45,), ((0, 180), "bilinear", 1)],
    "random_saturation": [(0.2, 1.8)],
    "trivial_augment": [()],
}
EVERY_OP = AS_TENSORFLOW | OTHERS | RANDOM
ONLY_BYTES = {"adjust_colors", "color_jitter", "grayscale"}


def applying(name, arguments):
    op = getattr(image, name)
    return lambda x: op(x, *arguments)
