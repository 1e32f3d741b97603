import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps

EDGE = [[0, -1, 0], [-1, 4, -1], [0, -1, 0]]


def pixels(name):
    with Image.open(name) as image:
        return np.atleast_3d(image)


def as_tensor(image):
    return np.atleast_3d(image).transpose(2, 0, 1)[None]


def edges(image):
    x = np.pad(image.astype(int), [(1, 1), (1, 1), (0, 0)])
    return 4 * x[1:-1, 1:-1] - x[:-2, 1:-1] - x[2:, 1:-1] - x[1:-1, :-2] - x[1:-1, 2:]


@pytest.fixture
def save_picture(random):
    def save(name, mode, **options):
        Image.frombytes(mode, (12, 9), random.bytes(12 * 9 * 4)).save(name, **options)
        return pixels(name)

    return save


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
@pytest.mark.parametrize("pads", ["1,2,3,4", "0,0,0,0,1,2,3,4"])
def test_pad_is_lossless(command, save_picture, mode, pads):
    x = save_picture("x.png", mode)
    command.run(f"pad x.png --pads {pads} --mode reflect -o y.PNG")
    assert_array_equal(pixels("y.PNG"), np.pad(x, [(1, 2), (3, 4), (0, 0)], "reflect"), strict=True)


def test_one_pad_leaves_the_channels_alone(command, save_picture):
    x = save_picture("named-wrongly.npy", "RGB", format="PNG")
    y = command.result("pad named-wrongly.npy --pads 2")
    assert_array_equal(y, as_tensor(np.pad(x, [(2, 2), (2, 2), (0, 0)])), strict=True)


@pytest.mark.parametrize(
    ("mode", "options", "expanded"),
    [("1", {}, "L"), ("P", {}, "RGB"), ("P", {"transparency": 0}, "RGBA")],
)
def test_palettes_and_bits_expand(command, save_picture, mode, options, expanded):
    save_picture("rgb.png", "RGB")
    with Image.open("rgb.png") as image:
        image.convert(mode).save("x.png", **options)
    with Image.open("x.png") as image:
        assert_array_equal(command.result("pad x.png --pads 0"), as_tensor(image.convert(expanded)))


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_16_bit_colour(command, random, channels):
    x = random.integers(0, 2**16, (1, channels, 5, 6), np.uint16)
    np.save("x.npy", x)
    command.run("pad x.npy --pads 0 -o y.png")
    assert_array_equal(command.result("pad y.png --pads 0"), x, strict=True)

    # Pillow keeps only the high bytes, and widens grey with alpha to RGBA.
    order = [0, 0, 0, 1] if channels == 2 else slice(None)
    assert_array_equal(as_tensor(pixels("y.png")), x[:, order] >> 8)


def test_a_huge_claimed_size_is_refused(command, save_picture):
    save_picture("x.png", "RGB")
    file = bytearray(Path("x.png").read_bytes())
    file[16:24] = (1_000_000).to_bytes(4, "big") * 2
    file[29:33] = zlib.crc32(file[12:29]).to_bytes(4, "big")
    Path("x.png").write_bytes(file)
    assert "too large" in command.error("pad x.png --pads 0 -o y.png")


@pytest.mark.parametrize("name", ["x.jpg", "x.png"])
@pytest.mark.parametrize("byte_order", ["<", ">"])
@pytest.mark.parametrize("orientation", range(10))
def test_pictures_are_turned_upright(command, save_picture, orientation, byte_order, name):
    exif = Image.Exif()
    exif.endian = byte_order
    exif[ExifTags.Base.Make] = "An entry before the orientation"
    exif[ExifTags.Base.Orientation] = orientation
    save_picture(name, "RGB", exif=exif, subsampling=0)

    with Image.open(name) as image:
        upright = as_tensor(ImageOps.exif_transpose(image))
    assert_array_equal(command.result(f"pad {name} --pads 0"), upright)


def drop_segments(name, marker):
    """Removes those of a kind that come before a JPEG's pixels."""
    file = Path(name).read_bytes()
    kept, start = file[:2], 2
    while file[start + 1] != 0xDA:
        end = start + 2 + int.from_bytes(file[start + 2 : start + 4], "big")
        kept += file[start:end] if file[start + 1] != marker else b""
        start = end
    assert len(kept) < start
    Path(name).write_bytes(kept + file[start:])


def test_a_webcams_jpeg_uses_the_standard_huffman_tables(command, save_picture):
    x = save_picture("x.jpg", "RGB", subsampling="4:2:2")
    drop_segments("x.jpg", 0xC4)
    assert_array_equal(command.result("pad x.jpg --pads 0"), as_tensor(x))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_without_quantisation_tables_is_refused(command, save_picture, progressive):
    save_picture("x.jpg", "RGB", progressive=progressive)
    drop_segments("x.jpg", 0xDB)
    assert "Quantization table" in command.error("pad x.jpg --pads 0 -o y.png")


def test_missing_pixels_are_not_made_up(command, save_picture):
    save_picture("x.jpg", "RGB")
    Path("x.jpg").write_bytes(Path("x.jpg").read_bytes()[:-40] + b"\xff\xd9")
    assert "damaged" in command.error("pad x.jpg --pads 0 -o y.png")


def test_cmyk_becomes_rgb(command, save_picture):
    save_picture("x.jpg", "CMYK")
    with Image.open("x.jpg") as image:
        expected = as_tensor(image.convert("RGB")).astype(int)
    assert_allclose(command.result("pad x.jpg --pads 0"), expected, atol=1)


def test_a_jpeg_is_written_only_if_it_can_hold_the_result(command, save_picture):
    x = save_picture("x.png", "L")
    command.run("pad x.png --pads 0 -o y.jpeg")
    assert_allclose(pixels("y.jpeg"), x.astype(int), atol=8)

    for mode in ["RGBA", "I;16"]:
        save_picture("x.png", mode)
        assert "write a .png" in command.error("pad x.png --pads 0 -o y.jpg")


def test_a_damaged_png_chunk_matters_only_if_it_changes_the_picture(command, save_picture):
    def damage(chunk):
        file = bytearray(Path("x.png").read_bytes())
        file[file.index(chunk) + 4] ^= 1
        Path("x.png").write_bytes(file)

    x = save_picture("x.png", "RGB", dpi=(72, 72))
    damage(b"pHYs")
    assert_array_equal(command.result("pad x.png --pads 0"), as_tensor(x))

    save_picture("x.png", "RGB", transparency=(1, 2, 3))
    damage(b"tRNS")
    assert "tRNS" in command.error("pad x.png --pads 0 -o y.png")


@pytest.mark.parametrize("options", [{"progressive": True}, {"restart_marker_blocks": 1}])
def test_grey_jpeg_in_several_pieces(command, save_picture, options):
    x = save_picture("x.jpg", "L", **options)
    assert_allclose(command.result("pad x.jpg --pads 0"), as_tensor(x).astype(int), atol=1)


@pytest.mark.parametrize("find", [bytearray.index, bytearray.rindex])
def test_damaged_huffman_tables(command, save_picture, find):
    save_picture("x.jpg", "L", progressive=True)
    file = bytearray(Path("x.jpg").read_bytes())
    counts = find(file, b"\xff\xc4") + 5
    file[counts + 14 : counts + 16] = [255, 255]
    Path("x.jpg").write_bytes(file)
    assert "Huffman table" in command.error("pad x.jpg --pads 0 -o y.png")


@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
@pytest.mark.parametrize("size", [10, 100, -20])
def test_truncated_images(command, save_picture, name, size):
    save_picture(name, "RGB")
    Path(name).write_bytes(Path(name).read_bytes()[:size])
    assert "truncated" in command.error(f"pad {name} --pads 0 -o y.png")


@pytest.mark.parametrize("shape", [(3, 3), (1, 1, 3, 3)])
@pytest.mark.parametrize(
    ("mode", "colours"), [("L", 1), ("LA", 1), ("RGB", 3), ("RGBA", 3), ("I;16", 1)]
)
def test_one_kernel_filters_each_colour_and_keeps_alpha(
    command, save_picture, shape, mode, colours
):
    x = save_picture("x.png", mode)
    np.save("w.npy", np.reshape(EDGE, shape))
    np.save("b.npy", 128.0)
    command.run("conv x.png w.npy --bias b.npy --pads 1 -o y.png")

    expected = x.copy()
    expected[..., :colours] = np.clip(edges(x[..., :colours]) + 128, 0, np.iinfo(x.dtype).max)
    assert_array_equal(pixels("y.png"), expected, strict=True)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_layer_for_three_channels_ignores_alpha(command, save_picture, mode):
    x = save_picture("x.png", mode)
    y = command.result("conv x.png w.npy --pads same", w=[[EDGE, EDGE, EDGE]])
    assert_array_equal(y, as_tensor(edges(x[..., :3]).sum(axis=2)).astype(np.float32), strict=True)


def test_image_refusals(command, save_picture):
    save_picture("x.png", "RGB")
    np.save("w.npy", np.ones((8, 3, 1, 1)))
    np.save("edge.npy", EDGE)

    assert "top,bottom,left,right" in command.error("pad x.png --pads 1,2 -o y.png")
    assert "[1, 8, 9, 12]" in command.error("conv x.png w.npy -o y.png")
    assert "bias" in command.error("conv x.png edge.npy --bias edge.npy -o y.png")
