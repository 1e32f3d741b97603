import json

import numpy as np
import pytest

from models import save_model


@pytest.fixture(autouse=True)
def model(command):
    nodes = [("Conv", ["x", "w"], ["sums"]), ("Softmax", ["sums"], ["y"])]
    save_model(nodes, {"x": ["n", 8, "h", "w"], "w": [16, 8, 3, 3]}, ["y"])


def bench(command, flags):
    """The rows of the table by their first column, and the facts below it."""
    result = command.run(f"bench model.onnx {flags}")
    assert not result.stderr

    table, facts = result.stdout.decode().split("\n\n")
    header, *lines = table.splitlines()
    assert header.split() == ["layer", "type", "output", "algorithm", "ms", "share", "GFLOP/s"]
    rows = {line.split()[0]: line.split()[1:] for line in lines}
    return rows, dict(line.split(": ") for line in facts.splitlines())


def test_the_table_adds_up(command):
    rows, facts = bench(command, "--shape 2,8,130,130 --runs 3 --threads 1")
    assert (facts["runs"], facts["threads"]) == ("3", "1")
    assert rows["node1"][:2] == ["Softmax", "2x16x128x128"]

    kind, _, algorithm, *_, milliseconds, _, speed = rows["node0"]
    assert kind == "Conv"
    assert algorithm != "-"
    operations = 2 * (2 * 16 * 128 * 128) * (8 * 3 * 3)
    assert float(speed) == pytest.approx(operations / float(milliseconds) / 1e6, rel=0.02, abs=0.06)

    total = rows.pop("total")
    assert sum(float(row[-3]) for row in rows.values()) == pytest.approx(float(total[-3]), abs=0.01)
    assert sum(float(row[-2].rstrip("%")) for row in rows.values()) == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize(
    "flags",
    [
        "--shape x=1x8x5x6",
        "--shape '[1, 8, 5, 6]'",
        "--shape w=16,8,3,3 --shape 1,8,5,6",
        "--shape 16,8,3,3 x.npy",
        "x=x.npy",
    ],
)
def test_shapes_come_from_flags_or_files(command, flags):
    np.save("x.npy", np.ones((1, 8, 5, 6), np.float32))
    assert bench(command, f"{flags} --runs 1")[0]["node0"][1] == "1x16x3x4"


@pytest.mark.parametrize("flag", ["", "--strict"])
def test_winograd_is_used_unless_strict(command, flag):
    w = np.random.default_rng(0).standard_normal((64, 64, 3, 3), np.float32)
    save_model([("Conv", ["x", "w"], ["y"])], {"x": [1, 64, 50, 50]}, ["y"], w=w)
    rows, _ = bench(command, f"--runs 1 {flag}")
    assert rows["node0"][2].startswith("winograd") == (not flag)


def test_json_is_one_line(command):
    [line] = command.run("bench model.onnx --shape 2,8,9,9 --runs 3 --json").stdout.splitlines()
    facts = json.loads(line)
    assert facts["runs"] == 3
    assert 0 < facts["fastest_seconds"] <= facts["seconds"]

    conv, softmax = (step for step in facts["steps"] if step["type"] != "Copy")
    assert (conv["name"], conv["type"], softmax["type"]) == ("node0", "Conv", "Softmax")
    assert (conv["output_shape"], conv["operations"]) == ([2, 16, 7, 7], 2 * 2 * 16 * 49 * 72)
    assert conv["seconds"] > 0


def test_a_dynamic_batch_is_1(command):
    save_model([("Relu", ["x"], ["y"])], {"x": ["n", 5]}, ["y"])
    assert bench(command, "")[0]["node0"][1] == "1x5"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "x: float32[n, 8, h, w] is dynamic; give it with --shape x=LIST"),
        ("--shape 1,3,9,9", "float32[n, 8, h, w]"),
        ("--shape z=1,8,9,9", "no input 'z'"),
        ("--shape 1,8,-9,9", "-9"),
        ("--shape big", "'big'"),
    ],
)
def test_refusals(command, flags, cause):
    assert cause in command.error(f"bench model.onnx {flags}")
