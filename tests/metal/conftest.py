"""These tests need the library that `make test-metal` builds, with the double of Metal in it."""

import tinsmith as ts

on_double = any("test double" in device.name for device in ts.devices())
collect_ignore_glob = [] if on_double else ["test_*.py"]
