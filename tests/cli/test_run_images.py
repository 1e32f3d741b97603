"""A model that returns its input shows what an image became. Pillow is the reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from models import save_identity, save_model


@pytest.fixture
def pixels(command, random):
    pixels = random.integers(0, 256, (12, 18, 3), np.uint8)
    Image.fromarray(pixels).save("photo.png")
    return pixels


def fed(command, shape, flags="", dtype=np.float32):
    save_identity(shape, dtype)
    return command.result(f"run model.onnx photo.png {flags}")


def resized(pixels, height, width):
    planes = [Image.fromarray(np.float32(plane)) for plane in pixels.transpose(2, 0, 1)]
    return np.stack([plane.resize((width, height), Image.Resampling.BILINEAR) for plane in planes])


@pytest.mark.parametrize(
    ("shape", "flags", "size"),
    [
        ([1, 3, 12, 18], "", (12, 18)),
        ([1, 3, 5, 7], "", (5, 7)),
        ([1, 3, 31, 6], "", (31, 6)),
        ([1, 3, 1, 1], "", (1, 1)),
        (["n", 3, "h", "w"], "", (12, 18)),
        (["n", "c", "h", "w"], "", (12, 18)),
        (None, "", (12, 18)),
        (["n", 3, 8, "w"], "", (8, 12)),
        (["n", 3, "h", "w"], "--size 6x10", (6, 10)),
        (["n", 3, "h", "w"], "--size 7", (7, 7)),
    ],
)
def test_resizing(command, pixels, shape, flags, size):
    expected = resized(pixels, *size)[None] / 255
    assert_allclose(fed(command, shape, flags), expected, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("shape", "flags", "scaled", "corner", "size"),
    [
        ([1, 3, 6, 6], "--resize 8", (8, 12), (1, 3), (6, 6)),
        ([1, 3, 6, 6], "--crop 6", (6, 9), (0, 2), (6, 6)),  # 1.5 rounds up, to even,
        ([1, 3, 5, 5], "--resize 7", (7, 10), (1, 2), (5, 5)),  # and 2.5 down.
        ([1, 3, 6, 6], "--resize 10x8", (10, 8), (2, 1), (6, 6)),
        ([1, 3, "h", "w"], "--resize 24 --crop 20x30", (24, 36), (2, 3), (20, 30)),
        ([1, 3, "h", "w"], "--crop 2x9", (6, 9), (2, 0), (2, 9)),
        ([1, 3, "h", "w"], "--resize 5", (5, 7), (0, 0), (5, 7)),
    ],
)
def test_resizing_and_cropping(command, pixels, shape, flags, scaled, corner, size):
    top, left = corner
    expected = resized(pixels, *scaled)[None, :, top : top + size[0], left : left + size[1]] / 255
    assert_allclose(fed(command, shape, flags), expected, atol=1e-6, strict=True)

    last = [shape[axis] for axis in (2, 3, 1)]
    assert_allclose(fed(command, last, flags), expected[0].transpose(1, 2, 0), atol=1e-6)


def test_a_thin_strip_is_refused_before_it_fills_the_memory(command):
    Image.new("L", (60000, 1)).save("photo.png")
    save_identity([1, 3, 224, 224])
    assert "256x15360000" in command.error("run model.onnx photo.png --resize 256")


@pytest.mark.usefixtures("pixels")
def test_a_size_that_does_not_suit_the_model_suggests_the_option(command):
    inputs = {"x": [1, 3, "h", "w"], "other": [8, 8]}
    save_model([("Add", ["x", "other"], ["y"])], inputs, ["y"])
    np.save("other.npy", np.zeros((8, 8), np.float32))
    np.save("doubles.npy", np.zeros((8, 8)))

    message = command.error("run model.onnx photo.png other.npy")
    assert "12x18" in message
    assert "--size" in message
    assert command.result("run model.onnx photo.png other.npy --size 8").shape == (1, 3, 8, 8)
    assert "--size" not in command.error("run model.onnx photo.png doubles.npy --size 8")
    for other in "bench", "explain":
        assert "12x18 (height x width)" in command.error(f"{other} model.onnx photo.png other.npy")


@pytest.mark.parametrize("name", ["AVIF", "BMP", "GIF", "JPEG 2000", "PPM", "TIFF", "WebP"])
def test_a_format_that_is_not_read_is_named(command, pixels, name):
    Image.fromarray(pixels).save("photo.png", format=name.replace(" ", ""))
    save_identity(None)
    assert f"in {name} format" in command.error("run model.onnx photo.png")


def test_layouts(command, pixels):
    def bytes_for(shape):
        return fed(command, shape, dtype=np.uint8)

    assert_array_equal(bytes_for([1, 12, 18, 3]), pixels[None], strict=True)
    assert_array_equal(bytes_for(["n", "h", "w", 3]), pixels[None], strict=True)
    assert_array_equal(bytes_for([12, 18, 3]), pixels, strict=True)
    assert_array_equal(bytes_for([3, 12, 18]), pixels.transpose(2, 0, 1), strict=True)
    assert bytes_for(["n", 12, 18]).shape == (1, 12, 18)
    assert bytes_for([6, 9]).shape == (6, 9)


@pytest.mark.parametrize("source", ["L", "LA", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("target", ["L", "LA", "RGB", "RGBA"])
def test_channels_are_adapted(command, random, source, target):
    image = Image.fromarray(random.integers(0, 256, (6, 7, 4), np.uint8))
    image = image.convert("RGB").quantize() if source == "P" else image.convert(source)
    image.save("photo.png")

    expected = np.reshape(image.convert(target), (1, 6, 7, len(target)))
    assert_allclose(fed(command, expected.shape, "--range 255"), expected, atol=0.51)


def test_white_is_1_at_16_bits_too(command):
    Image.fromarray(np.uint16([[0, 1, 65535]])).save("photo.png")
    assert_allclose(fed(command, [1, 1, 1, 3]), [[[[0, 1 / 65535, 1]]]], rtol=1e-6)
    assert fed(command, [1, 1, 1, 3], dtype=np.uint8).tolist() == [[[[0, 0, 255]]]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("flags", "formula"),
    [
        ("--mean 0.5 --std 0.25", lambda x: (x / 255 - 0.5) / 0.25),
        ("--mean '[0.1, 0.2, 0.3]' --std 1,2,4", lambda x: (x / 255 - [0.1, 0.2, 0.3]) / [1, 2, 4]),
        ("--range 255 --mean 123,117,104", lambda x: x - np.array([123, 117, 104])),
    ],
)
def test_normalisation(command, pixels, flags, formula, dtype):
    expected = formula(pixels).transpose(2, 0, 1)[None].astype(dtype)
    actual = fed(command, expected.shape, flags, dtype)
    assert_allclose(actual, expected, rtol=max(np.finfo(dtype).eps, 1e-6), atol=1e-6, strict=True)


def test_transparent_pixels_do_not_bleed(command, random):
    rgba = random.integers(0, 256, (12, 18, 4), np.uint8)
    rgba[:, :9, 3] = 0
    Image.fromarray(rgba).save("photo.png")

    alpha = rgba[..., 3:].astype(float)
    weights = resized(alpha, 5, 7)
    colours = resized(rgba[..., :3] * alpha, 5, 7) / np.where(weights > 0, weights, 1)
    colours = np.where(weights > 0, colours, resized(rgba[..., :3].astype(float), 5, 7))
    assert_allclose(fed(command, [1, 4, 5, 7])[0], [*colours / 255, *weights / 255], atol=1e-6)
    assert_allclose(fed(command, [1, 3, 5, 7])[0], colours / 255, atol=1e-6)


def picture_from(command, flags="", name="out.png"):
    command.run(f"run model.onnx photo.png {flags} -o {name}")
    with Image.open(name) as image:
        return np.array(image)


@pytest.mark.parametrize("shape", [[1, 3, "h", "w"], [1, "h", "w", 3], [3, 12, 18]])
@pytest.mark.parametrize(
    ("dtype", "flags"),
    [
        (np.float32, ""),
        (np.float32, "--range 255"),
        (np.float32, "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"),
        (np.float16, "--mean 0.5 --std 0.5"),
        (np.uint8, ""),
    ],
)
def test_an_identity_model_returns_the_photograph(command, pixels, shape, dtype, flags):
    save_identity(shape, dtype)
    assert_array_equal(picture_from(command, flags), pixels, strict=True)


def test_a_16_bit_photograph_keeps_its_depth(command, random):
    deep = random.integers(0, 2**16, (6, 7), np.uint16)
    Image.fromarray(deep).save("photo.png")
    save_identity([1, 1, "h", "w"])
    assert_array_equal(picture_from(command), deep, strict=True)
    assert_allclose(picture_from(command, name="out.jpg"), deep / 257, atol=8)


def test_a_mask_has_the_range_but_not_the_statistics(command, pixels):
    nodes = [("Conv", ["x", "w"], ["z"]), ("Sigmoid", ["z"], ["y"])]
    save_model(nodes, {"x": [1, 3, "h", "w"]}, ["y"], w=np.full((1, 3, 1, 1), 1e4, np.float32))
    mask = picture_from(command, "--mean 0.5007 --std 0.2")
    assert_array_equal(mask, 255 * (pixels.mean(axis=2) > 0.5007 * 255))


def test_the_outputs_range_can_be_set(command, pixels):
    save_identity([1, 3, "h", "w"])
    assert_allclose(picture_from(command, "--output-range 3"), pixels / 3, atol=0.5)
    assert_array_equal(picture_from(command, "--output-range 1,0"), 255 - pixels)
    assert_allclose(picture_from(command, "--output-range -1,1"), (pixels + 255.0) / 2, atol=0.501)

    line = "run model.onnx photo.png --output-range"
    assert "applies to a picture" in command.error(f"{line} 2 -o y.npy")
    assert "black and white" in command.error(f"{line} 1,1 -o y.png", status=2)


def test_a_files_name_never_becomes_a_folder(command, pixels):
    save_identity([1, 3, "h", "w"])
    assert np.abs(picture_from(command, name="up.JPG") - pixels.astype(int)).mean() < 4
    for name in ["up.webp", "up.tiff", "up.npz"]:
        assert f"saved as {name[2:]}" in command.error(f"run model.onnx photo.png -o {name}")

    command.run("run model.onnx photo.png -o results.v2")
    assert np.load("results.v2/y.npy").shape == (1, 3, 12, 18)


@pytest.mark.usefixtures("pixels")
@pytest.mark.parametrize(
    ("shape", "dtype", "flags", "cause"),
    [
        ([1, 8, 9, 9], np.float32, "", "x: float32[1, 8, 9, 9]"),
        ([4, 3, 9, 9], np.float32, "", "x: float32[4, 3, 9, 9]"),
        ([1, 784], np.float32, "", "x: float32[1, 784]"),
        ([], np.float32, "", "x: float32[]"),
        ([1, 3, 0, 9], np.float32, "", "x: float32[1, 3, 0, 9]"),
        ([1, 3, 9, 9], np.int64, "", "floating-point or uint8"),
        ([1, 3, 9, 9], np.uint8, "--mean 0.5", "floating-point input"),
        ([1, 3, 9, 9], np.float32, "--std 1,2", "3 channels; got 2"),
        ([1, 3, 9, 9], np.float32, "--mean 123,117,104", "--range 255"),
        ([1, 3, 9, 9], np.float32, "--size 8", "[1, 3, 9, 9]"),
        ([1, 3, 9, 9], np.float32, "--resize 9 --crop 7", "--crop is 7x7, but the model"),
        ([1, 3, 9, 9], np.float32, "--resize 8", "8x12, which is too small to crop 9x9"),
    ],
)
def test_refusals(command, shape, dtype, flags, cause):
    save_identity(shape, dtype)
    assert cause in command.error(f"run model.onnx photo.png {flags} -o results")
