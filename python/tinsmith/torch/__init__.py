"""tinsmith in PyTorch: Metal kernels on its tensors, and functions of tensors as its operators."""

from ._operators import custom_op as custom_op
from ._shaders import compile_shader as compile_shader

__all__ = ["compile_shader", "custom_op"]
