"""Starts the `stridewise` command, which a wheel keeps inside the package, beside its library."""

import os
import signal
import sys

from stridewise import _core


def main() -> None:
    # Python ignores these signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)

    command = os.path.join(os.path.dirname(_core.__file__), "bin", "stridewise")
    os.execv(command, ["stridewise", *sys.argv[1:]])
