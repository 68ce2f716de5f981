"""Usage: driver.py ZIG ARGUMENTS... Acts as a Mac's c++.

Zig would spend two minutes building a libc++ to link with, which is not a Mac's and so proves
nothing. A list of the library's symbols that the objects name stands in for it. Whether macOS 13
has them is for the availability checks in the headers to say.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from stand_ins import library_text

# Mangled names in std and __cxxabiv1, operators new and delete, and the C++ ABI's own functions.
LIBRARY_SYMBOL = re.compile(
    rb"(?<=\0)(?:__Z(?:T[VIST]|Th\w+?_|Tv\w+?_\w+?_)?N?K?(?:St|10__cxxabiv1)|__Z(?:n[wa]|d[la])"
    rb"|__ZTI[a-zP](?=\0)|___cxa_|___gxx_personality|___dynamic_cast)\w*(?=\0)"
)


def main(zig, *arguments):
    if "-c" in arguments or "-E" in arguments:
        return subprocess.call([zig, "c++", *arguments])
    inputs = [Path(word) for word in arguments if word.endswith((".o", ".a"))]
    symbols = {
        name.decode() for file in inputs for name in LIBRARY_SYMBOL.findall(file.read_bytes())
    }
    # Zig knows neither bundles nor -U, which names a symbol that Python will supply.
    known = []
    for word in arguments:
        if word.startswith("-Wl,@"):
            symbols.update(re.findall(r"-U (\w+)", Path(word.removeprefix("-Wl,@")).read_text()))
        elif word.startswith("-Wl,-U,"):
            symbols.add(word.removeprefix("-Wl,-U,"))
        else:
            known.append("-shared" if word == "-bundle" else word)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "libstandard.tbd")
        library.write_text(library_text("/usr/lib/libc++.1.dylib", sorted(symbols)))
        # At -O0 zig would build a UBSan runtime too.
        return subprocess.call([zig, "cc", *known, "-O2", f"-L{folder}", "-lstandard"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
