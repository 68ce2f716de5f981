"""Runs the examples."""

import contextlib
import io
import os
import runpy
import sys
from unittest.mock import patch

from support.installs import ROOT

EXAMPLES = ROOT / "examples"
LLAMA = os.environ.get("TINSMITH_TEST_LLAMA", "HuggingFaceTB/SmolLM2-135M-Instruct")


def printed_by(script, *arguments):
    """Runs it in this process, which has already imported what it needs."""
    with (
        patch.multiple(sys, argv=["", *map(str, arguments)], path=sys.path[:]),
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        runpy.run_path(str(script), run_name="__main__")
    return printed.getvalue()
