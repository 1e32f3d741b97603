"""Runs scripts in a process of their own."""

import subprocess
import sys
import textwrap

PRELUDE = """
import os, threading
import numpy as np
import stridewise as sw

def ones(*shape):
    return np.ones(shape, np.float32)

def convolves():
    return (sw.conv(ones(2, 16, 64, 64), ones(16, 16, 3, 3), strict=True) == 144).all()

def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
"""


def run_alone(script, prelude=PRELUDE):
    """The words that the script prints in a new interpreter, which must end cleanly."""
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()
