"""Images as a texture array holds them, and the check of their product."""

import numpy as np

from support import assert_close
from tinsmith.bench.definitions import exact


def to_texels(images, padding=np.nan):
    """From (images, channels, rows, columns) to (slices, rows, columns, 4)."""
    _, channels, rows, columns = images.shape
    padded = np.pad(images, [(0, 0), (0, -channels % 4), (0, 0), (0, 0)], constant_values=padding)
    return np.ascontiguousarray(padded.reshape(-1, 4, rows, columns).transpose(0, 2, 3, 1))


def assert_texels_hold_product(texels, a, b):
    """Padding channels must be zero."""
    a, b = exact(a), exact(b)
    expected, scale = (
        to_texels(each, 0)[..., : texels.shape[-1]] for each in (a @ b, abs(a) @ abs(b))
    )
    assert_close(texels, expected, scale=scale)
