import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("name", ["y.npy", "y.png"])
def test_a_failed_write_keeps_the_old_file(command, random, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    np.save("x.npy", random.integers(0, 256, (100, 100)))
    Path(name).write_text("old")
    message = command.error(f"pad x.npy --pads 1 -o {name}", preexec_fn=limit_file_size)
    assert f"{name}: cannot write: File too large" in message


def stop_while_writing(process):
    """Returns whether the process was caught with its temporary file in place."""
    while process.poll() is None:
        if any(Path().glob(".stridewise-*")):
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            return any(Path().glob(".stridewise-*"))
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_temporary_file(command, number):
    np.save("x.npy", np.ones(1, np.uint8))

    # A shell's background job would otherwise pass on that it ignores SIGINT.
    arguments = ["env", "--default-signal"]
    arguments += command.arguments("pad x.npy --pads 0,50000000 -o y.npy")

    for _ in range(50):
        Path("y.npy").write_text("old")
        with subprocess.Popen(arguments) as process:
            caught = stop_while_writing(process)
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
        if caught:
            break

    assert caught
    assert process.returncode == -number
    assert sorted(path.name for path in Path().iterdir()) == ["x.npy", "y.npy"]
    assert Path("y.npy").read_text() == "old"


def test_the_output_may_be_the_input(command):
    np.save("x.npy", [1])
    command.run("pad x.npy --pads 1 -o x.npy")
    assert np.load("x.npy").tolist() == [0, 1, 0]


def test_standard_output_is_appended_to_and_not_replaced(command):
    np.save("x.npy", [1])
    with Path("log").open("a+b") as log:
        command.run("pad x.npy --pads 1,0 -o /dev/stdout", stdout=log)
        command.run("pad x.npy --pads 0,1 -o /dev/stdout", stdout=log)
        log.seek(0)
        assert [np.load(log).tolist(), np.load(log).tolist()] == [[0, 1], [1, 0]]


def test_info_reports_a_failed_write(command):
    Path("log").touch()
    with Path("log").open("rb") as read_only:
        assert "standard output" in command.error("info", stdout=read_only)
