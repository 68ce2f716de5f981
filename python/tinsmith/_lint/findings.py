"""What the lint reports."""

import enum
from dataclasses import dataclass, field


class Rule(str, enum.Enum):
    """Each with its section of the specification."""

    ADDRESS_SPACE = "address-space"  # 4
    PROGRAM_SCOPE = "program-scope"  # 4.2
    WIDE_TYPE = "wide-type"  # 2.1
    CPP_FEATURE = "c++-feature"  # 1.5.4
    BFLOAT_CONVERSION = "bfloat-conversion"  # 2.24
    VECTOR_CONVERSION = "vector-conversion"  # 2.24
    SIMD_TYPE = "simd-type"  # 6.10.2
    ATTRIBUTE = "attribute"  # 5.2
    BUFFER_INDEX = "buffer-index"  # 5.2.1
    RESERVED_WORD = "reserved-word"  # 4, 5.1
    # Any other error, such as a name that Apple's library lacks.
    COMPILE = "compile"


@dataclass(frozen=True, order=True)
class Finding:
    file: str
    line: int
    rule: Rule
    # A fault in a template is one finding, however many instances have it.
    message: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message} [{self.rule.value}]"
