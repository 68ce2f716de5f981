"""What tests set and see of the double."""

import ctypes
import inspect

from support import run_python


class Double:
    """The double's settings and counters, by name."""

    def __init__(self):
        self.library = ctypes.CDLL("libtinsmith.so")
        self.library.ts_double_get.restype = ctypes.c_long
        self.library.ts_double_set.argtypes = [ctypes.c_char_p, ctypes.c_long]

    def __getitem__(self, name):
        return self.library.ts_double_get(name.encode())

    def __setitem__(self, name, value):
        self.library.ts_double_set(name.encode(), value)

    def misuse(self, name):
        self.library.ts_double_misuse.restype = ctypes.c_char_p
        return self.library.ts_double_misuse(name.encode()).decode()


double = Double()


def on_another_mac(settings, source):
    """Runs the source in a new process, with the double set up before the device opens."""
    setup = "".join(f"double[{name!r}] = {value}\n" for name, value in settings.items())
    start = f"import ctypes\n{inspect.getsource(Double)}\ndouble = Double()\n"
    script = start + setup + inspect.cleandoc(source)
    return run_python(script, check=False, TINSMITH_DEVICE="")
