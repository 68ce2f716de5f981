// What the host and a translated shader pass to each other, on both targets. Both read this header.
#pragma once

namespace msl_abi {

// The library's DType, by number.
enum Element : int {
  unknown = -1,
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32
};

// What the compiler found a slot's pointer or reference to lead to, or a texture to return.
struct SlotType {
  Element element;
  unsigned size;
  unsigned alignment;
  unsigned is_writable;
  unsigned components;  // of a vector, or the axes of a tensor, and else 1
};

// Texels lie row after row and layer after layer, with no gaps. Each has 1, 2 or 4 channels. Under
// a texture of floats, uint8 and uint16 stand for 0 to 1, and int8 and int16 for -1 to 1.
// A `tensor` parameter has its extents in the four sizes, from the innermost on.
struct TextureLayout {
  unsigned width;
  unsigned height;
  unsigned layers;
  unsigned channels;
  Element stored;
};

struct Texture {
  void* texels;
  TextureLayout layout;
};

// Each is the number of a value of MSL's enum.
struct Sampler {
  unsigned char coord;
  unsigned char address[2];
  unsigned char filter;
  unsigned char border_color;
  unsigned char reduction;
  unsigned char unused[2];
};

// One call of os_log. A vector has a value for each component.
struct LogRecord {
  enum : unsigned { max_values = 32, max_format = 232 };

  unsigned stamp;  // one more than its number, once it is whole
  unsigned member[3];
  unsigned group[3];
  unsigned count;
  unsigned reals;  // a bit for each value that has a float's bits
  char format[max_format];
  long values[max_values];
};

// A ring in the host's memory, which a GPU fills. A record that finds it full is only counted.
struct Log {
  enum : unsigned { capacity = 4096 };

  unsigned written;
  unsigned read;
  LogRecord records[capacity];
};

struct Grid {
  unsigned groups[3];
  unsigned full_members[3];  // of a threadgroup that is not at an edge
  unsigned threads[3];
};

}  // namespace msl_abi
