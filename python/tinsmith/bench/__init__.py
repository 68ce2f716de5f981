"""`tinsmith bench`: checks each op family against NumPy, and times both."""

from .harness import run

__all__ = ["run"]
