"""Scripts that measure how much memory their process has used."""

import textwrap

from support import run_python

PEAK = """
import resource, sys
def peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
"""
# On Linux a program starts with its parent's peak, so a small shell stands between the two.
SMALL_PARENT = ["sh", "-c", '"$@"; exit $?', "sh"]


def run_with_peak(source, *arguments, **options):
    """As run_python, and the script's `peak()` gives the most bytes that have been resident."""
    return run_python(PEAK + textwrap.dedent(source), *arguments, under=SMALL_PARENT, **options)
