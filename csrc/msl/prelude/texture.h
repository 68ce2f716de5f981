// texture2d and texture2d_array over plain memory, with one level.
#pragma once

#include "abi.h"
#include "integer.h"
#include "math.h"
#include "pack.h"
#include "sampler.h"

namespace metal {
enum class access { sample, read, write, read_write };
enum memory_coherence { memory_coherence_threadgroup, memory_coherence_device };
}  // namespace metal

namespace msl_detail {

// Calls `use` with the texels as what they are stored as. The host binds no other kind of element.
template <typename T, typename Use>
inline void with_typed_texels(const msl_abi::Texture& texture, Use use) {
  const msl_abi::Element stored = texture.layout.stored;
  if constexpr (is_real<T>) {
    if (stored == msl_abi::float32) return use(static_cast<float*>(texture.texels));
    if (stored == msl_abi::float16) return use(static_cast<half*>(texture.texels));
  } else {
    if (stored == msl_abi::int32) return use(static_cast<int*>(texture.texels));
    if (stored == msl_abi::uint32) return use(static_cast<uint*>(texture.texels));
  }
  if (stored == msl_abi::uint8) return use(static_cast<uchar*>(texture.texels));
  if (stored == msl_abi::int8) return use(static_cast<int8_t*>(texture.texels));
  if (stored == msl_abi::uint16) return use(static_cast<ushort*>(texture.texels));
  if (stored == msl_abi::int16) return use(static_cast<short*>(texture.texels));
}

// Between an integer and a real it is normalized, and between integers it saturates.
template <typename To, typename From>
inline To convert_channel(From value) {
  using Range = metal::numeric_limits<To>;
  if constexpr (is_real<To> && is_real<From>) {
    return To(float(value));
  } else if constexpr (is_real<To>) {
    return To(from_normalized(value, metal::numeric_limits<From>::max()));
  } else if constexpr (is_real<From>) {
    return To(to_normalized(value, Range::max(), Range::is_signed));
  } else {
    return To(integers::clamp<long>(value, Range::min(), Range::max()));
  }
}

template <typename T, metal::access ACCESS>
class TextureBase {
  static_assert(is_one_of<T, half, float, short, ushort, int, uint>,
                "a texture returns half, float, short, ushort, int or uint");

 public:
  using msl_element = T;
  static constexpr bool msl_is_writable =
      ACCESS == metal::access::write || ACCESS == metal::access::read_write;

  explicit TextureBase(const msl_abi::Texture& texture) : texture_(texture) {}

  uint get_width(uint level = 0) const { return level == 0 ? texture_.layout.width : 0; }
  uint get_height(uint level = 0) const { return level == 0 ? texture_.layout.height : 0; }
  uint get_num_mip_levels() const { return 1; }
  // A thread already reads what it has written.
  void fence() const {}

 protected:
  metal::vec<T, 4> read_texel(uint2 place, uint layer, uint level) const {
    static_assert(ACCESS != metal::access::write, "a texture with access::write can't be read");
    if (!has_texel("read", place, layer, level)) return 0;
    metal::vec<T, 4> colour(0, 0, 0, 1);
    each_channel(place, layer,
                 [&](int i, auto stored) { colour.msl_at(i) = convert_channel<T>(stored); });
    return colour;
  }

  void write_texel(metal::vec<T, 4> colour, uint2 place, uint layer, uint level) const {
    static_assert(msl_is_writable,
                  "only a texture with access::write or access::read_write can be written");
    if (!has_texel("write", place, layer, level)) return;
    each_channel(place, layer, [&](int i, auto& stored) {
      stored = convert_channel<metal::remove_reference_t<decltype(stored)>>(colour.msl_at(i));
    });
  }

  metal::vec<T, 4> sample_at(metal::sampler with, float2 at, uint layer, int2 offset) const {
    const msl_abi::Sampler state = with.msl_state;
    const bool blends = metal::filter(state.filter) == metal::filter::linear && is_real<T>;
    const Footprint x = footprint(state, at.x, get_width(), offset.x, blends);
    const Footprint y = footprint(state, at.y, get_height(), offset.y, blends);
    if (!blends) return sampled_texel(state, x.first, y.first, layer);
    const auto how = metal::reduction(state.reduction);
    float4 result = 0.0f;
    for (int i = 0; i < 4; ++i) {
      const float weight = (i % 2 ? x.share : 1 - x.share) * (i / 2 ? y.share : 1 - y.share);
      if (weight == 0) continue;
      const float4 texel(sampled_texel(state, x.first + i % 2, y.first + i / 2, layer));
      result = how == metal::reduction::weighted_average ? result + weight * texel
               : i == 0                                  ? texel
               : how == metal::reduction::minimum        ? metal::fmin(result, texel)
                                                         : metal::fmax(result, texel);
    }
    return metal::vec<T, 4>(result);
  }

  // Counter-clockwise, from the lower left.
  metal::vec<T, 4> gather_at(metal::sampler with, float2 at, uint layer, int2 offset,
                             metal::component channel) const {
    const int x = footprint(with.msl_state, at.x, get_width(), offset.x, true).first;
    const int y = footprint(with.msl_state, at.y, get_height(), offset.y, true).first;
    const auto of = [&](int right, int down) {
      return T(sampled_texel(with.msl_state, x + right, y + down, layer)[int(channel)]);
    };
    return {of(0, 1), of(1, 1), of(1, 0), of(0, 0)};
  }

  msl_abi::Texture texture_;

 private:
  metal::vec<T, 4> sampled_texel(msl_abi::Sampler state, int x, int y, uint layer) const {
    static_assert(ACCESS == metal::access::sample,
                  "only a texture with access::sample can be sampled");
    const metal::address across = metal::address(state.address[0]);
    const metal::address down = metal::address(state.address[1]);
    x = addressed(x, get_width(), across);
    y = addressed(y, get_height(), down);
    const uint layers = texture_.layout.layers;
    if (x >= 0 && y >= 0) return read_texel(uint2(x, y), layer < layers ? layer : layers - 1, 0);
    if ((x < 0 ? across : down) == metal::address::clamp_to_zero)
      return {0, 0, 0, texture_.layout.channels < 4};
    const auto colour = metal::border_color(state.border_color);
    const bool is_white = colour == metal::border_color::opaque_white;
    return {is_white, is_white, is_white, colour != metal::border_color::transparent_black};
  }

  bool has_texel(const char* action, uint2 place, uint layer, uint level) const {
    const bool inside =
        place.x < get_width(level) && place.y < get_height(level) && layer < texture_.layout.layers;
    if (!inside) report_missing_texel(texture_, action, place.x, place.y, layer, level);
    return inside;
  }

  template <typename Visit>
  void each_channel(uint2 place, uint layer, Visit visit) const {
    const msl_abi::TextureLayout& layout = texture_.layout;
    const ulong texel = (ulong(layer) * layout.height + place.y) * layout.width + place.x;
    with_typed_texels<T>(texture_, [&](auto* texels) {
#pragma unroll
      for (uint i = 0; i < 4; ++i) {
        if (i < layout.channels) visit(i, texels[texel * layout.channels + i]);
      }
    });
  }
};

}  // namespace msl_detail

namespace metal {

template <typename T, access ACCESS = access::sample,
          memory_coherence = memory_coherence_threadgroup>
struct texture2d : msl_detail::TextureBase<T, ACCESS> {
  using msl_detail::TextureBase<T, ACCESS>::TextureBase;

  vec<T, 4> sample(sampler with, float2 at, int2 offset = 0) const {
    return this->sample_at(with, at, 0, offset);
  }
  vec<T, 4> sample(sampler with, float2 at, level, int2 offset = 0) const {
    return sample(with, at, offset);
  }
  vec<T, 4> gather(sampler with, float2 at, int2 offset = 0,
                   component channel = component::x) const {
    return this->gather_at(with, at, 0, offset, channel);
  }
  vec<T, 4> read(uint2 place, uint level = 0) const { return this->read_texel(place, 0, level); }
  vec<T, 4> read(ushort2 place, ushort level = 0) const { return read(uint2(place), level); }
  void write(vec<T, 4> colour, uint2 place, uint level = 0) const {
    this->write_texel(colour, place, 0, level);
  }
  void write(vec<T, 4> colour, ushort2 place, ushort level = 0) const {
    write(colour, uint2(place), level);
  }
};

template <typename T, access ACCESS = access::sample,
          memory_coherence = memory_coherence_threadgroup>
struct texture2d_array : msl_detail::TextureBase<T, ACCESS> {
  using msl_detail::TextureBase<T, ACCESS>::TextureBase;

  uint get_array_size() const { return this->texture_.layout.layers; }

  vec<T, 4> sample(sampler with, float2 at, uint layer, int2 offset = 0) const {
    return this->sample_at(with, at, layer, offset);
  }
  vec<T, 4> sample(sampler with, float2 at, uint layer, level, int2 offset = 0) const {
    return sample(with, at, layer, offset);
  }
  vec<T, 4> gather(sampler with, float2 at, uint layer, int2 offset = 0,
                   component channel = component::x) const {
    return this->gather_at(with, at, layer, offset, channel);
  }
  vec<T, 4> read(uint2 place, uint layer, uint level = 0) const {
    return this->read_texel(place, layer, level);
  }
  vec<T, 4> read(ushort2 place, ushort layer, ushort level = 0) const {
    return read(uint2(place), layer, level);
  }
  void write(vec<T, 4> colour, uint2 place, uint layer, uint level = 0) const {
    this->write_texel(colour, place, layer, level);
  }
  void write(vec<T, 4> colour, ushort2 place, ushort layer, ushort level = 0) const {
    write(colour, uint2(place), layer, level);
  }
};

}  // namespace metal
