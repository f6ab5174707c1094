"""A signal stops a command wherever it lands."""

import subprocess
import sys

import pytest

from tests.conftest import ROOT

SCRIPT = """
import gc, signal, sys, time
from audit_jax import cli
signal.signal(signal.SIGINT, signal.default_int_handler)
def send(*_):
    gc.callbacks.clear()
    signal.raise_signal(int(sys.argv[2]))
def collector():
    gc.callbacks.append(send)
    gc.collect()
def finalizer():
    type("Dying", (), {"__del__": send})()
def bare_except():
    try:
        send()
    except BaseException:
        pass
def converted():
    try:
        send()
    except BaseException:
        raise ImportError("initialization failed") from None
def main(argv):
    try:
        globals()[argv[1]]()
        time.sleep(20)
        print("went on")
    finally:
        time.sleep(0.25)
        print("cleared up")
cli.run(main)
"""


@pytest.mark.parametrize(
    ("place", "number"), [("collector", 2), ("finalizer", 2), ("bare_except", 2), ("converted", 2), ("bare_except", 15)]
)
def test_a_stop_that_python_or_a_library_drops_is_raised_again_and_clearing_up_is_left_alone(place, number):
    done = subprocess.run([sys.executable, "-c", SCRIPT, place, str(number)], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (128 + number, "cleared up\n")
    assert done.stderr.endswith(". Run the same command to continue.\n") and done.stderr.count("\n") == 1
