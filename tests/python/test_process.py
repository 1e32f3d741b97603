"""How the package behaves in a process: imports, memory, threads, fork and exit."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stridewise as sw
from interpreter import run_alone


def test_no_array_package_is_imported_before_it_is_needed():
    script = """
        import sys, stridewise
        print("numpy" in sys.modules)
        import numpy
        stridewise.pad(numpy.ones(1), 1)
        print("torch" in sys.modules, "ml_dtypes" in sys.modules)
    """
    assert run_alone(script, prelude="") == ["False"] * 3


def test_inputs_are_not_copied():
    # No machine has room for a copy of this.
    x = np.broadcast_to(np.float32(3), (1, 1, 2**25, 2**25))
    assert sw.pad(x, [(0, 0), (0, 0), (0, 1 - 2**25), (1, 1 - 2**25)]).tolist() == [[[[0, 3]]]]
    assert sw.conv(x, x[..., :1, :1], strides=2**25).tolist() == [[[[9]]]]


def test_results_are_not_copied_and_are_freed():
    script = """
        before = peak_megabytes()
        for _ in range(4):
            sw.pad(ones(1), [(0, 100 * 2**20)], "edge")
        print(peak_megabytes() - before)
    """
    assert 390 < float(*run_alone(script)) < 600


def test_a_result_is_writable_and_lives_as_long_as_its_views():
    tail = sw.pad(np.arange(1000), 1)[-3:]
    tail[-1] = 5
    others = [sw.pad(np.full(1000, -1), 1) for _ in range(10)]
    assert not any(np.shares_memory(tail, other) for other in others)
    assert tail.tolist() == [998, 999, 5]


def test_no_reference_is_kept_or_lost():
    x, out, pair = np.ones((1, 1, 1), np.float32), np.ones((1, 1, 1), np.float32), [0, 0]
    counts = [sys.getrefcount(argument) for argument in (x, out, pair)]
    sw.pad(x, [pair] * 3, out=out)
    sw.Conv(x, pads=[pair])(x, out=out)
    with pytest.raises(sw.Error):
        sw.pad(x, [pair] * 2, out=out)
    assert counts == [sys.getrefcount(argument) for argument in (x, out, pair)]


def test_a_layer_does_not_grow_with_every_shape():
    script = """
        layer, x = sw.Conv(ones(1, 1, 2)), ones(1, 1, 20000)
        for lengths in (range(20000, 15000, -1), range(15000, 1, -1)):
            assert all((layer(x[..., :length]) == 2).all() for length in lengths)
            print(peak_megabytes())
    """
    early, late = map(float, run_alone(script))
    assert late - early < 4


def test_scratch_memory_stays_near_the_size_of_the_tensors():
    script = """
        before = peak_megabytes()
        y = sw.conv(ones(1, 1, 1100, 1100), ones(1, 1, 47, 47))
        assert y.shape == (1, 1, 1054, 1054) and (y == 2209).all()
        print(peak_megabytes() - before)
    """
    assert float(*run_alone(script)) < 100


IMAGE, WEIGHTS = np.ones((1, 16, 128, 128), np.float32), np.ones((16, 16, 3, 3), np.float32)


@pytest.mark.parametrize(
    "call",
    [
        lambda _: sw.pad(IMAGE, 1),
        lambda _: sw.conv(IMAGE, WEIGHTS),
        lambda layer: layer(IMAGE),
    ],
)
def test_other_threads_run_during_a_call(call):
    layer, allowed, has_run = sw.Conv(WEIGHTS), threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: allowed.wait() and has_run.set())

    # With no forced switches, the other thread gets the GIL only if a call lets go of it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        allowed.set()
        assert any(call(layer) is not None and has_run.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_many_threads_share_a_layer():
    layer = sw.Conv(WEIGHTS, strict=True)
    sizes = list(range(3, 67))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda size: layer(IMAGE[..., :size, :size] * size), sizes))
    assert [np.unique(y).tolist() for y in results] == [[144 * size] for size in sizes]


@pytest.mark.parametrize("function", [sw.pad, sw.conv, sw.set_num_threads])
def test_functions_can_be_sent_to_another_process(function):
    assert pickle.loads(pickle.dumps(function)) is function


def test_fork_after_threads_have_run():
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's, about fork with threads.
        sw.set_num_threads(2)
        assert convolves()
        if os.fork() == 0:
            raise SystemExit(0 if convolves() else 1)
        print(os.wait()[1], convolves())
    """
    assert run_alone(script) == ["0", "True"]


def test_a_process_confined_to_one_cpu():
    script = """
        os.environ.pop("STRIDEWISE_NUM_THREADS", None)
        allowed = {min(os.sched_getaffinity(0))}
        os.sched_setaffinity(0, allowed)
        print(convolves(), sw.get_num_threads(), os.sched_getaffinity(0) == allowed)
    """
    assert run_alone(script) == ["True", "1", "True"]


def test_the_interpreter_exits_while_daemon_threads_compute():
    script = """
        layer, x, started = sw.Conv(ones(4, 4, 3)), ones(1, 4, 500), threading.Barrier(4)

        def work():
            started.wait()
            while True:
                layer(sw.pad(x, 0))

        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        started.wait()
        print(convolves())
    """
    assert run_alone(script) == ["True"]
