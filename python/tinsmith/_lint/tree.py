"""Has clang compile one line of C++, and reads the syntax tree that it prints.

The printed form is a tenth of the size of the JSON one, which matters for a thousand instances.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence

from .compiler import clang

# A declaration has its name's column after its range.
PLACE = re.compile(r"<(?:col|line:1|<stdin>:1):(\d+)[^>]*>(?: col:(\d+))?")
TYPE = re.compile(r"'([^']*)'(?::'([^']*)')?")
BRANCHES = " |`-"


class Node:
    __slots__ = ("children", "kind", "parent", "text")

    def __init__(self, text: str, parent: "Node | None") -> None:
        self.text = text
        self.kind = text.partition(" ")[0]
        self.parent = parent
        self.children: list[Node] = []

    @property
    def column(self) -> int:
        """Of a declaration's name, or of an expression's start."""
        place = PLACE.search(self.text)
        return int(place[2] or place[1]) if place else self.parent.column if self.parent else 0

    @property
    def type(self) -> str:
        """With the outermost aliases resolved."""
        match = TYPE.search(self.text)
        return (match[2] or match[1]) if match else ""

    @property
    def name(self) -> str:
        head = self.text.partition(" '")[0].partition(" definition")[0]
        return head.rpartition(" ")[2]

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node is not None:
            yield node
            node = node.parent

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)


def read_roots(lines: Iterable[str]) -> Iterator[Node]:
    path: list[Node] = []
    for line in lines:
        text = line.lstrip(BRANCHES)
        depth = (len(line) - len(text)) // 2 - 1
        if depth < 0:
            continue
        if depth == 0 and path:
            yield path[0]
        del path[depth:]
        node = Node(text.rstrip(), path[-1] if path else None)
        if path:
            path[-1].children.append(node)
        path.append(node)
    yield from path[:1]


def parse(text: str, flags: Sequence[str]) -> tuple[Iterator[Node], str]:
    """The top-level declarations, read one at a time, and clang's errors."""
    command = [clang(), "-x", "c++", *flags, "-fsyntax-only", "-w", "-ferror-limit=0", "-undef"]
    command += ["-fno-caret-diagnostics", "-fno-elide-type", "-Xclang", "-ast-dump", "-"]
    dump = tempfile.TemporaryFile("w+")  # noqa: SIM115 (the iterator closes it)
    # Without a line's end, clang finds each column by scanning back to the line's start.
    text += "\n"
    done = subprocess.run(command, input=text, stdout=dump, stderr=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1) or "frontend command failed" in done.stderr:
        dump.close()
        raise RuntimeError(f"clang failed:\n{done.stderr}")

    def roots() -> Iterator[Node]:
        with dump:
            dump.seek(0)
            yield from read_roots(dump)

    return roots(), done.stderr
