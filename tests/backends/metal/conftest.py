"""These tests need the library that `make test-metal` builds, with the double of Metal in it."""

from support.variants import ON_DOUBLE

collect_ignore_glob = [] if ON_DOUBLE else ["test_*.py"]
