"""The exceptions that are tinsmith's own."""

from numpy.exceptions import AxisError


class DeviceError(RuntimeError):
    """A device is missing or unusable, or failed while running queued work."""

    __module__ = "tinsmith"


class CompileError(RuntimeError):
    """A shader did not compile. The message holds the compiler's log."""

    __module__ = "tinsmith"


class KernelFault(RuntimeError):
    """The simulator caught a shader doing what a GPU would get wrong silently."""

    __module__ = "tinsmith"


# In the order of the native ErrorKind.
BY_KIND = (
    TypeError,
    ValueError,
    AxisError,
    IndexError,
    OverflowError,
    MemoryError,
    BufferError,
    DeviceError,
    CompileError,
    KernelFault,
    RuntimeError,
)
