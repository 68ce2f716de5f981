"""What tests set and see of the double."""

import ctypes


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
