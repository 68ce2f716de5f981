// Samplers, for textures of one level.
#pragma once

#include "abi.h"
#include "lanes.h"

namespace metal {

enum class coord { normalized, pixel };
enum class filter { nearest, linear };
enum class mag_filter { nearest, linear };
enum class min_filter { nearest, linear };
enum class mip_filter { none, nearest, linear };
#define MSL_ADDRESS_MODES(name) \
  enum class name { clamp_to_edge, clamp_to_zero, clamp_to_border, repeat, mirrored_repeat };
MSL_ADDRESS_MODES(address)
MSL_ADDRESS_MODES(s_address)
MSL_ADDRESS_MODES(t_address)
MSL_ADDRESS_MODES(r_address)
enum class border_color { transparent_black, opaque_black, opaque_white };
enum class reduction { weighted_average, minimum, maximum };
enum class component { x, y, z, w };

struct level {
  constexpr explicit level(float) {}
};
struct max_anisotropy {
  constexpr explicit max_anisotropy(int) {}
};
struct lod_clamp {
  constexpr lod_clamp(float, float) {}
};

struct sampler {
  msl_abi::Sampler msl_state = {};

  template <typename... Options>
  constexpr explicit sampler(Options... options) {
    (msl_set(options), ...);
  }

  constexpr void msl_set(msl_abi::Sampler state) { msl_state = state; }
  constexpr void msl_set(coord value) { msl_state.coord = uchar(value); }
  constexpr void msl_set(filter value) { msl_state.filter = uchar(value); }
  constexpr void msl_set(mag_filter value) { msl_state.filter = uchar(value); }
  constexpr void msl_set(s_address value) { msl_state.address[0] = uchar(value); }
  constexpr void msl_set(t_address value) { msl_state.address[1] = uchar(value); }
  constexpr void msl_set(address value) { msl_set(s_address(value)), msl_set(t_address(value)); }
  constexpr void msl_set(border_color value) { msl_state.border_color = uchar(value); }
  constexpr void msl_set(reduction value) { msl_state.reduction = uchar(value); }
  // These choose among levels, or concern an axis or a minification that a kernel never has.
  constexpr void msl_set(min_filter) {}
  constexpr void msl_set(mip_filter) {}
  constexpr void msl_set(r_address) {}
  constexpr void msl_set(max_anisotropy) {}
  constexpr void msl_set(lod_clamp) {}
};

}  // namespace metal

namespace msl_detail {

// The texel that a place along one axis stands for, or -1 for the border.
inline int addressed(int place, int size, metal::address mode) {
  if (mode == metal::address::clamp_to_edge) return place < 0 ? 0 : place < size ? place : size - 1;
  if (mode < metal::address::repeat) return place < 0 || place >= size ? -1 : place;
  const int period = mode == metal::address::repeat ? size : 2 * size;
  const int turn = (place % period + period) % period;
  return turn < size ? turn : period - 1 - turn;
}

// Along one axis: the first of the two texels that a sample lies between, and the second's share.
struct Footprint {
  int first;
  float share;
};

inline Footprint footprint(msl_abi::Sampler state, float at, uint size, int offset, bool blends) {
  constexpr float reach = 1 << 30;
  const bool is_normalized = metal::coord(state.coord) == metal::coord::normalized;
  const float texels = (is_normalized ? at * float(size) : at) - (blends ? 0.5f : 0.0f);
  const float near = MSL_LIBM(fminf)(MSL_LIBM(fmaxf)(texels, -reach), reach);
  const float whole = MSL_LIBM(floorf)(near);
  return {int(whole) + offset, near - whole};
}

}  // namespace msl_detail
