"""What the lint reports."""

import enum
from dataclasses import dataclass, field


class Rule(str, enum.Enum):
    ADDRESS_SPACE = "address-space"
    PROGRAM_SCOPE = "program-scope"
    WIDE_TYPE = "wide-type"
    CPP_FEATURE = "c++-feature"
    BFLOAT_CONVERSION = "bfloat-conversion"
    VECTOR_CONVERSION = "vector-conversion"
    SIMD_TYPE = "simd-type"
    ATTRIBUTE = "attribute"
    BUFFER_INDEX = "buffer-index"
    RESERVED_WORD = "reserved-word"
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
