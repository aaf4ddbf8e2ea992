"""Image ops, on `(height, width, channels)` arrays or batches of them.

Each works in a mapped function, and also on its own. A random one draws from `pipeline.random`, for
each image of a batch. Calls with the same `seed` draw alike for an element, so an image and its
mask stay in line. TensorFlow's `name` argument is accepted and ignored.
"""

from ._ops.image.blurring import gaussian_blur
from ._ops.image.colour import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    convert_image_dtype,
    grayscale_to_rgb,
    per_image_standardization,
    random_brightness,
    random_contrast,
    random_hue,
    random_saturation,
    rgb_to_grayscale,
)
from ._ops.image.cropping import (
    center_crop,
    central_crop,
    crop_to_bounding_box,
    pad_to_bounding_box,
    random_crop,
    resize_with_crop_or_pad,
    sample_distorted_bounding_box,
)
from ._ops.image.enhancing import (
    autocontrast,
    enhance_brightness,
    enhance_color,
    enhance_contrast,
    enhance_sharpness,
    equalize,
    invert,
    posterize,
    solarize,
)
from ._ops.image.jitter import adjust_colors, color_jitter, grayscale
from ._ops.image.matrix_warp import warp
from ._ops.image.policies import rand_augment, random_erasing, trivial_augment
from ._ops.image.resizing import random_resized_crop, resize, resize_shorter, resize_with_pad
from ._ops.image.warping import (
    affine,
    flip_left_right,
    flip_up_down,
    random_flip_left_right,
    random_flip_up_down,
    random_rotation,
    rot90,
    transpose,
)

__all__ = [
    "adjust_brightness",
    "adjust_colors",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "autocontrast",
    "center_crop",
    "central_crop",
    "color_jitter",
    "convert_image_dtype",
    "crop_to_bounding_box",
    "enhance_brightness",
    "enhance_color",
    "enhance_contrast",
    "enhance_sharpness",
    "equalize",
    "flip_left_right",
    "flip_up_down",
    "gaussian_blur",
    "grayscale",
    "grayscale_to_rgb",
    "invert",
    "pad_to_bounding_box",
    "per_image_standardization",
    "posterize",
    "rand_augment",
    "random_brightness",
    "random_contrast",
    "random_crop",
    "random_erasing",
    "random_flip_left_right",
    "random_flip_up_down",
    "random_hue",
    "random_resized_crop",
    "random_rotation",
    "random_saturation",
    "resize",
    "resize_shorter",
    "resize_with_crop_or_pad",
    "resize_with_pad",
    "rgb_to_grayscale",
    "rot90",
    "sample_distorted_bounding_box",
    "solarize",
    "transpose",
    "trivial_augment",
    "warp",
]
