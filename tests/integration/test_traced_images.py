"""Functions that use Pillow, torchvision's transforms or timm's compile, and give their results."""

import io
import os
import random
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from pipeline import Dataset
from pipeline.torch import DataLoader
from tests.helpers import assert_same, is_native, natively, picture, pillow_pixels, rows_of
from tests.integration.beside_torch import import_module

v1, v2, tv_tensors, datasets = (
    import_module(f"torchvision.{name}")
    for name in ("transforms", "transforms.v2", "tv_tensors", "datasets")
)
timm_data = import_module("timm.data")

SIZES = [(40, 52), (57, 33), (24, 24), (15, 61)]
PICTURES = [picture(*size, seed=seed) for seed, size in enumerate(SIZES)]
MASKS = [each[..., 0] // 64 for each in PICTURES]
BOXES = np.float32([[2, 3, 20, 12], [0, 0, 9, 14]])
SQUARE, SKEWED = [[0, 0], [20, 0], [20, 14], [0, 14]], [[2, 1], [17, 3], [21, 13], [1, 12]]
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BICUBIC, BILINEAR = v1.InterpolationMode.BICUBIC, v1.InterpolationMode.BILINEAR


def as_arrays(result):
    if isinstance(result, tuple | list):
        return tuple(map(as_arrays, result))
    return result.numpy() if isinstance(result, torch.Tensor) else np.array(result)


def compiled_and_plain(function, count=4):
    ours = natively(Dataset.range(count).map(lambda i: as_arrays(function(int(i)))))
    return ours, [as_arrays(function(i)) for i in range(count)]


def photo(i):
    return Image.fromarray(PICTURES[i])


def tensor(i):
    return torch.from_numpy(PICTURES[i]).permute(2, 0, 1)


def pastes(image, i):
    canvas = Image.new("RGB", (70, 70), (1, 2, 3))
    canvas.paste(image, (i, 5))
    return canvas


PILLOW = [
    pastes,
    lambda im, i: im.convert("L").convert("RGB"),
    lambda im, i: im.convert("HSV").convert("RGB"),
    lambda im, i: Image.merge("RGB", im.split()[::-1]).getchannel("G"),
    lambda im, i: im.crop((3, 2.5, 20.5 + i, im.height - 1)),
    lambda im, i: im.crop((i - 2, -3, 45, 30)),
    lambda im, i: im.crop((70, 70, 75, 75 + i)),
    lambda im, i: im.resize((31, 17 + i)),
    lambda im, i: im.resize((20, 70), i, box=(1.5, 2, 19, 13)),
    lambda im, i: [im.transpose(each) for each in Image.Transpose],
    lambda im, i: im.rotate(30.5 * i, Image.BICUBIC, fillcolor=(9, 8, 7)),
    lambda im, i: im.rotate(90 * i, Image.BILINEAR),
    lambda im, i: im.rotate(45 * i, expand=True),
    lambda im, i: im.rotate(-20, center=(3, 4), translate=(i, 1)),
    lambda im, i: im.transform((30, 20), Image.AFFINE, (1.3, 0, i, 0, 0.7, -2)),
    lambda im, i: im.transform(im.size, Image.PERSPECTIVE, (1, 0.1, 0, 0, 1, i, 1e-3, 2e-3), 2),
    lambda im, i: im.transform((9, 9), Image.QUAD, (0, i, 2, 14, 20, 12, 22, 1), Image.BILINEAR),
    lambda im, i: im.filter(ImageFilter.GaussianBlur(0.3 + i)),
    lambda im, i: im.filter(ImageFilter.MedianFilter(3)).filter(ImageFilter.SHARPEN),
    lambda im, i: [x.filter(ImageFilter.SMOOTH) for x in (im, im.convert("L"), im.resize((2, 5)))],
    lambda im, i: im.point(lambda level: level * 1.5 - 20),
    lambda im, i: im.point([level * 7 % 251 for level in range(768)]),
    lambda im, i: Image.blend(im, ImageOps.mirror(im), 0.6 * i - 0.3),
    lambda im, i: ImageOps.expand(ImageOps.flip(im), (1, i), (4, 5, 6)),
    lambda im, i: ImageOps.solarize(ImageOps.posterize(ImageOps.invert(im), 2 + i), 60 * i),
    lambda im, i: [ImageOps.autocontrast(im.point(lambda x: x // 3 + 9)), ImageOps.equalize(im)],
    lambda im, i: ImageEnhance.Sharpness(im).enhance(0.7 * i),
    lambda im, i: ImageEnhance.Color(ImageEnhance.Contrast(im).enhance(0.6 * i)).enhance(1.4),
    lambda im, i: ImageEnhance.Brightness(ImageOps.grayscale(im)).enhance(0.55 * i),
    lambda im, i: np.asarray(im, dtype=np.float32) / 255,
]


@pytest.mark.parametrize("function", PILLOW)
def test_pillows_pixels(function):
    assert_same(*compiled_and_plain(lambda i: function(photo(i), i)))


def test_a_crop_rounds_its_edges_as_pillow_does():
    def crops(i):
        edge, below = i / 4 - 4, i - 16.500000000000004
        return photo(0).crop((edge, below, edge + 9, 20.5)), photo(1).crop((-1.5, 2.5, 4.5, 9))

    assert_same(*compiled_and_plain(crops, 32))


@pytest.mark.parametrize("kind", [np.int64, np.float32, np.float64])
def test_a_crop_takes_the_numbers_that_pillow_takes(kind):
    def crop(i):
        return np.array(photo(0).crop((0, 0, kind(i + 2.5), 3)))

    try:
        expected = [crop(i) for i in range(4)]
    except TypeError:
        with pytest.raises(TypeError, match="Decimal"):
            list(Dataset.range(4).map(crop))
    else:
        assert_same(natively(Dataset.range(4).map(crop)), expected)


def test_autocontrast_of_every_range():
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)

    def stretches(i):
        low = i * 7 % (256 - i)
        return ImageOps.autocontrast(Image.fromarray(np.clip(levels, low, low + i)))

    assert_same(*compiled_and_plain(stretches, 256))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L"])
def test_a_png_with_a_transparent_colour(tmp_path, mode):
    kinds, paths = ["RGB", "L", "P", "1"], []
    for at, kind in enumerate(kinds):
        paths.append(tmp_path / f"{at}.png")
        image = photo(at).convert(kind)
        image.save(paths[-1], transparency=image.getpixel((3, 3)))
    assert_same(*compiled_and_plain(lambda i: Image.open(paths[i]).convert(mode)))


@pytest.mark.parametrize(("version", "compiles"), [("10.0.0", True), ("13.2.0", False)])
@pytest.mark.parametrize("make", [photo, lambda i: v1.ToPILImage()(tensor(i))])
def test_a_newer_pillow_is_left_to_python(monkeypatch, make, version, compiles):
    monkeypatch.setattr("PIL.__version__", version)
    dataset = Dataset.range(4).map(lambda i: np.array(make(i).crop((0, 0, 9, 7))))
    assert is_native(dataset) is compiles
    assert_same(dataset, [each[:7, :9] for each in PICTURES])


def deterministic(T):
    return [
        T.Compose([T.Resize(20, BICUBIC), T.CenterCrop(17), T.PILToTensor()]),
        T.Compose([T.CenterCrop((29, 36)), T.Pad((1, 2), 7), T.Grayscale(3)]),
        T.Compose([T.Resize((24, 24)), T.Pad(3, padding_mode="reflect"), T.FiveCrop(9)]),
        T.Compose([T.RandomVerticalFlip(1), T.RandomRotation((25, 25), BILINEAR, fill=9)]),
        T.Compose([T.ColorJitter(hue=(0.2, 0.2)), T.RandomAdjustSharpness(2, 1)]),
        T.Compose([T.PILToTensor(), T.CenterCrop(30), T.RandomHorizontalFlip(1), T.ToPILImage()]),
        T.Compose([T.PILToTensor(), T.Resize(19, T.InterpolationMode.NEAREST), T.Pad(2)]),
        T.Compose([T.PILToTensor(), T.ConvertImageDtype(torch.float32), T.Normalize(MEAN, STD)]),
    ]


@pytest.mark.parametrize(
    "transform",
    [
        *deterministic(v1),
        *deterministic(v2),
        v1.Compose([v1.ToTensor(), v1.Normalize(MEAN, STD), v1.Lambda(lambda x: x.view(-1))]),
        v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, True), v2.Normalize(MEAN, STD)]),
        timm_data.create_transform(20, interpolation="bicubic"),
    ],
)
def test_a_transform_gives_torchvisions_bits(transform):
    assert_same(*compiled_and_plain(lambda i: transform(photo(i))))


@pytest.mark.parametrize("T", [v1, v2])
@pytest.mark.parametrize(
    "make",
    [
        lambda T: T.Resize(19),
        lambda T: T.GaussianBlur(5, (1.2, 1.2)),
        lambda T: T.ColorJitter(contrast=(1.3, 1.3)),
        lambda T: T.ColorJitter(saturation=(0.4, 0.4)),
        lambda T: T.ColorJitter(hue=(-0.3, -0.3)),
        lambda T: T.RandomAdjustSharpness(1.7, 1),
        lambda T: T.RandomRotation((25, 25), fill=1),
        lambda T: T.RandomRotation((-70, -70), BILINEAR, fill=(1, 0, 1)),
        lambda T: T.RandomAffine((9, 9), None, (1.3, 1.3), (7, 7), BILINEAR),
        lambda T: partial(T.functional.perspective, startpoints=SQUARE, endpoints=SKEWED),
    ],
)
def test_a_transform_of_a_tensor_is_within_one_level_or_rounding(T, make):
    transform = make(T)
    rows = compiled_and_plain(lambda i: (transform(tensor(i)), transform(tensor(i) / 255)))
    for ours, theirs in zip(*rows):
        assert ours[0].dtype == np.uint8
        assert np.abs(ours[0].astype(int) - theirs[0]).max() <= 1
        np.testing.assert_allclose(ours[1], theirs[1], atol=2e-5, strict=True)


@pytest.mark.parametrize("T", [v1, v2])
def test_a_tensor_is_equalized_exactly(T):
    assert_same(*compiled_and_plain(lambda i: T.functional.equalize(tensor(i) // 2)))


def test_linspace_of_the_data_has_torchs_bits():
    assert_same(*compiled_and_plain(lambda i: torch.linspace(0, 150 / 331 * i, 31), 600))


def test_a_rotated_mask_keeps_torchvisions_labels():
    def rotated(i):
        mask = tv_tensors.Mask(MASKS[i % 4].astype(np.int64))
        return v2.functional.rotate(mask, 7.5 * i + 1, fill=255)

    ours, theirs = compiled_and_plain(rotated, 40)
    assert {own.dtype for own in ours} == {theirs[0].dtype}
    # torch's own rounding, and so its choice between two nearest pixels, depends on the CPU.
    assert sum((own != other).sum() for own, other in zip(ours, theirs)) <= 2


def with_targets(transform, i):
    boxes = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=PICTURES[i].shape[:2])
    image, target = transform(photo(i), {"mask": tv_tensors.Mask(MASKS[i]), "boxes": boxes})
    return image, target["mask"], target["boxes"], torch.tensor(target["boxes"].canvas_size)


def test_masks_and_boxes_follow_the_image():
    steps = [v2.RandomHorizontalFlip(1), v2.Resize((30, 40)), v2.Pad(2), v2.CenterCrop(26)]
    transform = v2.Compose(steps)
    assert_same(*compiled_and_plain(lambda i: with_targets(transform, i)))


def test_a_random_crop_keeps_a_mask_in_line():
    transform = v2.Compose([v2.RandomCrop(12), v2.RandomHorizontalFlip()])
    dataset = Dataset.range(4).repeat(9)
    pairs = dataset.map(lambda i: as_arrays(transform(photo(i), tv_tensors.Mask(MASKS[i]))))
    for image, mask in natively(pairs):
        assert np.array_equal(image[..., 0] // 64, mask)


RAMPS = np.stack([*np.mgrid[:240:10, :240:8], picture(24, 30)[..., 0]], 2).astype(np.uint8)


def random_transforms(T):
    return [
        T.Compose([T.RandomResizedCrop(8), T.RandomHorizontalFlip()]),
        T.RandomResizedCrop(8, scale=(0.9, 1), ratio=(0.7, 1.1)),
        T.RandomCrop(24, padding=4),
        T.Compose([T.RandomApply([T.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8), T.RandomGrayscale()]),
        T.RandomAffine(20, (0.1, 0.2), (0.8, 1.2), 10),
        T.RandomChoice([T.RandomSolarize(99), T.GaussianBlur(9), T.RandomRotation(40)]),
        T.Compose([T.PILToTensor(), T.RandomErasing()]),
    ]


def statistics(images):
    """Of each image: some means, and some single values."""
    flat = np.stack(images).reshape(len(images), -1).astype(float)
    parts = np.array_split(flat, 3, axis=1)
    some = flat.T[:: flat.shape[1] // 4]
    return np.stack([*(part.mean(1) for part in parts), flat.std(1), *some])


@pytest.mark.parametrize(
    "transform",
    [
        *random_transforms(v1),
        *random_transforms(v2),
        v1.RandomPerspective(),
        v1.AutoAugment(),
        v1.TrivialAugmentWide(),
        v1.Compose([v1.PILToTensor(), v1.RandAugment(1, 20, fill=9)]),
        v2.Compose([v2.PILToTensor(), v2.AutoAugment(v2.AutoAugmentPolicy.SVHN)]),
        v2.RandAugment(1),
        timm_data.create_transform(
            16, is_training=True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.5, re_mode="pixel"
        ),
    ],
)
def test_a_random_transform_has_torchvisions_distribution(transform):
    from scipy.stats import ks_2samp

    def sample(i):
        return as_arrays(transform(Image.fromarray(RAMPS)))

    torch.manual_seed(0), random.seed(0), np.random.seed(0)
    ours, theirs = natively(Dataset.range(2000).map(sample)), list(map(sample, range(400)))
    for own, other in zip(statistics(ours), statistics(theirs)):
        assert ks_2samp(own, other, method="asymp").pvalue > 1e-4


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    kinds = ["RGB.jpg", "L.jpg", "RGB.png", "RGBA.png", "P.png", "L.png", "LA.png", "1.png"]
    for at, kind in enumerate(kinds):
        (root / f"class{at % 2}").mkdir(exist_ok=True)
        photo(at % 4).convert(kind[:-4]).save(root / f"class{at % 2}" / f"{at}{kind}")
    return root


def test_an_image_folder_decodes_only_its_crops(folder):
    transform = v1.Compose([v1.Resize(14), v1.CenterCrop(10), v1.ToTensor()])
    photos = datasets.ImageFolder(folder, transform)
    assert_same(*compiled_and_plain(lambda i: photos[i][0], len(photos)))
    for photos.transform in (transform, v1.RandomResizedCrop(9), v2.RandomResizedCrop(9)):
        dataset = Dataset.range(8).map(lambda i: as_arrays(photos[i][0]))
        assert "decodes only the crop" in dataset.explain()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchvisions_decoders(folder):
    tv_io = import_module("torchvision.io")
    # PyPI's torchvision can load its own only beside a CUDA build of torch.
    has_decoders = "+cpu" not in torch.__version__
    paths = [str(path) for path in sorted(folder.rglob("*.*")) if path.name[1:] != "1.png"]
    jpegs = [path for path in paths if path.endswith("RGB.jpg")]
    for function, files, rows in [
        (lambda i: tv_io.decode_image(paths[i], "RGB"), paths, slice(None)),
        (lambda i: tv_io.read_image(paths[i], tv_io.ImageReadMode.RGB)[:, 2:9], paths, slice(2, 9)),
        (lambda i: tv_io.decode_jpeg(tv_io.read_file(jpegs[i])), jpegs, slice(None)),
    ]:
        expected = [np.moveaxis(pillow_pixels(Path(f).read_bytes())[rows], 2, 0) for f in files]
        assert_same(Dataset.range(len(files)).map(function), expected)
        if has_decoders:
            assert_same(*compiled_and_plain(function, len(files)))
    if has_decoders:
        everything = sorted(folder.rglob("*.*"))
        as_they_are = Dataset.range(8).map(lambda i: tv_io.decode_image(everything[i]).numpy())
        assert_same(as_they_are, [tv_io.decode_image(path).numpy() for path in everything])


def test_ways_to_open_a_file(folder):
    paths = sorted(folder.rglob("*.*"))
    names = [str(path.relative_to(folder)) for path in paths]

    def opens(i):
        with Image.open(os.path.join(folder, names[i])) as first:
            grey = first.convert("L")
        with (folder / names[i]).open("rb") as file:
            second = Image.open(io.BytesIO(file.read())).convert("RGBA")
        third = Image.open(f"{paths[i].parent}/{Path(names[i]).stem}{paths[i].suffix}")
        return grey, second, np.array(third.size)

    assert_same(*compiled_and_plain(opens, len(paths)))


def test_python_does_the_files_that_are_unlike_the_first(tmp_path):
    paths = [tmp_path / name for name in ("0.png", "1.png", "2.png", "3.png", "4.bmp", "5.jpg")]
    for path, mode in zip(paths, ("P", "P", "P", "L", "L", "CMYK")):
        photo(0).convert(mode).save(path)

    def mask(i):
        return np.array(v1.Pad(1)(Image.open(paths[i]).resize((9, 9))))

    def colours(i):
        return np.array(Image.open(paths[i]).convert("RGB"))

    for function, count in ((mask, 5), (colours, 6)):
        dataset = Dataset.range(count).map(function)
        assert is_native(dataset), dataset.explain()
        assert_same(rows_of(dataset), list(map(function, range(count))))


def test_a_bad_file_raises_what_pillow_raises(folder, tmp_path):
    good = next(folder.rglob("*RGB.jpg"))
    (tmp_path / "cut.jpg").write_bytes(good.read_bytes()[:-200])
    (tmp_path / "text.jpg").write_bytes(b"not an image")
    paths = [*[good] * 3, *(tmp_path / f"{name}.jpg" for name in ("cut", "text", "missing"))]
    rows = iter(Dataset.range(2, 6).map(lambda i: np.array(Image.open(paths[i]).convert("RGB"))))
    next(rows)
    for error in (OSError, Image.UnidentifiedImageError, FileNotFoundError):
        with pytest.raises(error):
            next(rows)


def test_an_image_is_not_read_after_its_file_is_closed(folder):
    path = next(folder.rglob("*RGB.jpg"))

    def late(i):
        with open(path, "rb") as file:
            image = Image.open(file)
        return np.array(image.convert("RGB"))

    with pytest.raises(ValueError, match="closed file"):
        list(Dataset.range(1).map(late))


@pytest.mark.parametrize(
    "transform",
    [
        v1.Compose([v1.RandomResizedCrop(8), v1.ColorJitter(0.4, 0.4), v1.ToTensor()]),
        v2.Compose([v2.ToImage(), v2.RandomCrop(9), v2.RandomErasing()]),
        timm_data.create_transform(8, is_training=True, auto_augment="rand-m9", re_prob=0.5),
    ],
)
def test_a_row_that_falls_back_makes_the_same_draws(transform, tmp_path):
    paths = [tmp_path / "same.png", tmp_path / "same.bmp"]
    for path in paths:
        photo(0).save(path)

    def rows(first_bitmap):
        torch.manual_seed(0), random.seed(0), np.random.seed(0)
        opened = lambda i: Image.open(paths[int(i >= first_bitmap)]).convert("RGB")  # noqa: E731
        dataset = Dataset.range(16).map(lambda i: as_arrays(transform(opened(i))))
        assert is_native(dataset), dataset.explain()
        return rows_of(dataset)

    assert_same(rows(5), rows(16))


def test_hooks_subclasses_and_patches_are_obeyed(monkeypatch):
    class Darker(v1.Grayscale):
        def forward(self, image):
            return super().forward(image).point(lambda level: level // 2)

    transform, seen = Darker(), []

    def function(i):
        return np.array(transform(photo(i).transpose(0)))

    dataset = Dataset.range(2).map(function)
    assert_same(natively(dataset), [function(0), function(1)])
    with transform.register_forward_hook(lambda *args: seen.append(1)):
        rows_of(dataset)
    assert len(seen) == 2
    monkeypatch.setattr(Image.Image, "transpose", lambda image, method: image)
    assert_same(rows_of(dataset), [function(0), function(1)])


class Annotated(torch.utils.data.Dataset):
    transform = v2.Compose([v2.ToImage(), v2.Resize((12, 14), v2.InterpolationMode.NEAREST)])

    def __len__(self):
        return len(PICTURES)

    def __getitem__(self, i):
        boxes = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=PICTURES[i].shape[:2])
        return self.transform(photo(i), tv_tensors.Mask(MASKS[i]), boxes)


@pytest.mark.parametrize("batch_size", [None, 2])
def test_a_loader_gives_torchvisions_classes(batch_size):
    loader = DataLoader(Annotated(), batch_size)
    assert "Annotated[index] native" in " ".join(loader.explain().split())
    for ours, theirs in zip(loader, torch.utils.data.DataLoader(Annotated(), batch_size)):
        for own, other in zip(ours, theirs, strict=True):
            assert (type(own), vars(own)) == (type(other), vars(other))
            assert torch.equal(own, other)
