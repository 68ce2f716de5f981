// What the host must know of the tile primitives to plan a launch.
#pragma once

namespace tinsmith {
namespace tiles {

// What multiplies, slowest first. A GPU that lacks one uses the best that it has.
enum Unit : int {
  arithmetic,   // each lane's own multiply-adds
  simdgroup,    // simdgroup_matrix
  cooperative,  // Metal 4's matmul2d, on cooperative tensors
  mma,          // NVIDIA's mma.sync
  wgmma         // and its wgmma, which goes on in the background
};

enum : int { page_bytes = 1024 };

// A stage is cut into panels, each this many bytes wide.
constexpr int panel_width(int row_bytes) { return row_bytes > 64 ? 128 : row_bytes > 32 ? 64 : 32; }

constexpr int stage_pages(int rows, int row_bytes) {
  const int width = panel_width(row_bytes);
  return (rows * ((row_bytes + width - 1) / width * width) + page_bytes - 1) / page_bytes;
}

}  // namespace tiles
}  // namespace tinsmith
