"""Which ops have a property."""

from support import each

COVERED = set()


def each_op(*names):
    COVERED.update(names)
    return each("name", names)
