"""MSL names for Python's."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator

from . import support

_KEYWORDS = """
    alignas alignof and_eq asm auto bitand bitor case catch char8_t char16_t char32_t co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit decltype default
    delete do dynamic_cast enum explicit export extern false friend goto inline mutable namespace
    new noexcept not_eq nullptr operator or_eq private protected public register reinterpret_cast
    requires restrict signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true typedef typeid typename typeof union unsigned using virtual void
    volatile wchar_t xor xor_eq
    compute constant coherent device fragment kernel metal object_data patch_control_point precise
    ray_data stage_in thread threadgroup threadgroup_imageblock uniform vertex visible
    acceleration_structure command_buffer compute_command ext_vector_type imageblock os_log_default
    raytracing sampler vector_size visible_function_table
    args as_type atomic_float atomic_int atomic_uint popcount tile_pages tinsmith tensor
    atomic_fetch_max_explicit atomic_fetch_min_explicit buffer mem_flags memory_order_relaxed unroll
    abs atomic_fetch_add_explicit isfinite isinf isnan simd_shuffle threadgroup_barrier
    defined errno i386 linux main offsetof stderr stdin stdout unix
"""
_RESERVED = frozenset(_KEYWORDS.split()) | support.DEFINED
# Types, and names that end as those of the generated functions do.
_RESERVED_SHAPE = re.compile(
    r"(packed_)?(bool|u?char|u?short|u?int|u?long|half|b?float|double)(\d+(x\d)?)?"
    r"|.*_(t|kernel|helper\d*)|(simd|msl|sim)_.*|(texture|depth)(\dd|cube|_buffer).*"
)


def ascii_name(name: str) -> str:
    """Without what C++ reserves: leading and doubled underscores."""
    spelled = "".join(each if each.isascii() else f"u{ord(each):04x}" for each in name[:64])
    spelled = re.sub("_+", "_", spelled).strip("_")
    return spelled if spelled[:1].isalpha() else f"unnamed{spelled}"


class Names:
    """Hands out names that neither MSL nor an enclosing block has."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._scopes: list[list[str]] = [[]]
        self._counts: dict[str, int] = {}

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Of a block, after which its names are free again."""
        self._scopes.append([])
        yield
        self.taken.difference_update(self._scopes.pop())

    def new(self, wish: str, *, is_function_wide: bool = False) -> str:
        stem = ascii_name(wish)
        # A name with a capital may be a macro.
        is_plain = stem.islower() and not (stem in _RESERVED or _RESERVED_SHAPE.fullmatch(stem))
        name = stem if is_plain else f"{stem}_"
        while name in self.taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self.taken.add(name)
        self._scopes[0 if is_function_wide else -1].append(name)
        return name
