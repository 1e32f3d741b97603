"""Small files that must not take much memory, and long lists that must not take quadratic time."""

import numpy as np
import pytest

import stridewise as sw
from interpreter import run_alone
from onnx_models import assert_equal, counting, load, make_model, node

ONE = {"x": counting(1, 1, 1, 1)}
WIDE = 2**24


def load_alone(model, tmp_path):
    """Returns the megabytes that loading and running took, and the words of the error."""
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    script = f"""
        before, message = peak_megabytes(), ""
        try:
            sw.Model("{tmp_path}/model.onnx").run({{"x": ones(1, 1, 1, 1)}})
        except sw.Error as error:
            message = error
        print(peak_megabytes() - before, message)
    """
    megabytes, *words = run_alone(script)
    return float(megabytes), " ".join(words)


@pytest.mark.parametrize(
    "layer",
    [
        node("Resize", "x - - sizes"),
        node("Resize", "x - - sizes", mode="cubic"),
        node("MaxPool", kernel_shape=[1, 1], pads=[0, 0, WIDE, WIDE]),
        node("AveragePool", kernel_shape=[1, 1], pads=[0, 0, WIDE, WIDE]),
    ],
)
def test_an_output_that_cannot_exist_is_refused_before_its_tables_are_made(layer, tmp_path):
    model = make_model([layer], ONE, constants={"sizes": np.int64([1, 1, WIDE, WIDE])})
    megabytes, message = load_alone(model, tmp_path)
    assert "is too large" in message
    assert megabytes < 20


def test_a_long_chain_of_scales_takes_little_memory(tmp_path):
    count = 16_000
    nodes = [node("Conv", "x w", "v0")]
    nodes += [node("Mul", f"v{index} c", f"v{index + 1}") for index in range(count)]
    constants = {"w": counting(3, 1, 1, 1), "c": np.float32(-1)}
    model = make_model(nodes, ONE, {f"v{count}": np.float32}, constants)

    megabytes, message = load_alone(model, tmp_path)
    assert (message, megabytes < 50) == ("", True)
    assert_equal(load(model).run(ONE)[0], counting(1, 3, 1, 1))


@pytest.mark.parametrize("interleaved", [False, True])
def test_many_outputs(interleaved):
    """Trying every pair of these would outlast the test run."""
    count = 100_000
    x = counting(count, 2)
    names = [f"y{index}" for index in range(count)]
    split = node("Split", "x", " ".join(names), num_outputs=count)
    model = load(make_model([split], {"x": x}, dict.fromkeys(names, np.float32)))

    whole = np.zeros((2, count), np.float32).T if interleaved else np.zeros_like(x)
    out = list(whole[:, None])
    model.run({"x": x}, out=out)
    assert_equal(whole, x)

    for position, other, name in [(900, out[70], "y70"), (5, x[9:10], "x")]:
        with pytest.raises(sw.Error, match=f"output 'y{position}': out .* overlaps {name} "):
            model.run({"x": x}, out=[*out[:position], other, *out[position + 1 :]])
