"""One R process, which answers each line of JSON with another. ``r_session.R`` is its program."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

DEBIAN_PACKAGES = "r-cran-{glmnet,jsonlite,ordinal,proc,rms,sandwich,survey,survival}"


@contextmanager
def r_session(*sources):
    """A function that calls R's by name, once R has read these files. Floats keep every bit.

    R ends when its input closes, so it cannot outlive this process, even one that is killed.
    """
    if not (rscript := shutil.which("Rscript")):
        _lacking("Rscript")
    command = [rscript, "--no-init-file", Path(__file__).with_suffix(".R"), *sources]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
        if packages := process.stdout.readline().strip():
            _lacking(f"R's {packages}")

        def call(function, **arguments):
            request = json.dumps({"name": function, "arguments": arguments}, allow_nan=False)
            print(request, file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                raise RuntimeError("R has ended. Its reason is in the captured stderr.")
            reply = json.loads(line, parse_int=float)
            if "error" in reply:
                raise RuntimeError(f"R says: {reply['error'][0]}")
            return reply["value"]

        yield call


def _lacking(what):
    stop = pytest.fail if os.environ.get("REFLR_REQUIRE_R") else pytest.skip
    stop(f"The comparison with R needs {what}. On Debian: apt-get install {DEBIAN_PACKAGES}")
