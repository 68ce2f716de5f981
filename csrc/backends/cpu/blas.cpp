#include "backends/cpu/blas.h"

#include <atomic>
#include <thread>

#include "backends/cpu/runs.h"
#include "backends/cpu/thin_way.h"
#include "backends/cpu/thread_pool.h"
#include "backends/support/blas_layout.h"
#include "backends/support/shared_library.h"
#include "core/hooks.h"
#include "core/system.h"
#include "core/tensor/dims.h"

namespace tinsmith::cpu {
namespace {

// From cblas.h.
constexpr int row_major = 101;
constexpr int column_major = 102;
constexpr int as_stored = 111;
constexpr int transposed = 112;

// Below this, our own kernel is as fast, and spares the library's start.
constexpr int64_t min_side = 128;
// OpenBLAS has buffers for only so many callers at once.
constexpr int64_t max_callers = 32;
// Loading it starts a thread for each CPU, up to this.
constexpr int64_t max_own_threads = 64;
// For its buffer, and for a new thread's stack and heap.
constexpr int64_t room_per_thread = int64_t{192} << 20;

struct Blas {
  void (*sgemm)(int order, int a_form, int b_form, int m, int n, int k, float alpha, const float* a,
                int a_pitch, const float* b, int b_pitch, float beta, float* c,
                int c_pitch) = nullptr;
  bool threads_itself = false;
  std::string description = "none; tinsmith's own kernel is used";
};

Blas load() {
  Blas blas;
  if (const auto accelerate =
          SharedLibrary::open({"/System/Library/Frameworks/Accelerate.framework/Accelerate"})) {
    blas.sgemm = accelerate->find("cblas_sgemm");
    blas.threads_itself = true;
    blas.description = "Accelerate";
  } else if (const auto openblas = SharedLibrary::open(
                 in_package_roots("scipy_openblas32/lib/libscipy_openblas.so"))) {
    // Our own threads call it, so that two pools don't spin against each other.
    void (*set_threads)(int) = openblas->find("scipy_openblas_set_num_threads");
    set_threads(1);
    blas.sgemm = openblas->find("scipy_cblas_sgemm");
    blas.description = openblas->path();
  }
  return blas;
}

std::atomic<bool> is_loaded = false;

const Blas& blas() {
  static const Blas* const loaded = new Blas(load());
  is_loaded = true;
  return *loaded;
}

// OpenBLAS ends the process if it can't map a buffer.
bool has_room_for(int64_t threads) {
  static std::atomic<bool> has_warned = false;
  if (can_map(threads * room_per_thread)) return true;
  if (!has_warned.exchange(true)) {
    hooks().warn(
        "too little address space is left for the matrix library, so large products on cpu use "
        "tinsmith's own kernel, which may be slower");
  }
  return false;
}

bool can_load() {
  return is_loaded ||
         has_room_for(std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, max_own_threads));
}

std::optional<std::array<BlasLayout, 3>> layouts_of(const MatmulArgs& args) {
  const auto out = blas_layout(args.strides[matrix_out], args.m, args.n);
  const auto a = blas_layout(args.strides[matrix_a], args.m, args.k);
  const auto b = blas_layout(args.strides[matrix_b], args.k, args.n);
  if (!out || !a || !b) return std::nullopt;
  return std::array{*out, *a, *b};
}

bool adds_in_place(Bindings bindings, const MatmulArgs& args) {
  const MatrixStrides& out = args.strides[matrix_out];
  const MatrixStrides& c = args.strides[matrix_c];
  bool same = bindings[matrix_c].address() == bindings[matrix_out].address() && c.row == out.row &&
              c.column == out.column;
  for (const auto& axis : args.batch.axes)
    same = same && axis.strides[matrix_c] == axis.strides[matrix_out];
  return same;
}

}  // namespace

bool blas_takes(Bindings bindings) {
  const auto& args = bindings.back().as<MatmulArgs>();
  return bindings[matrix_a].dtype == DType::float32 &&
         std::min({args.m, args.n, args.k}) >= min_side && !thin_way(args) &&
         (args.beta.is_zero != 0 || adds_in_place(bindings, args)) && layouts_of(args) &&
         can_load() && blas().sgemm != nullptr;
}

bool try_blas_gemm(Bindings bindings) {
  const auto& args = bindings.back().as<MatmulArgs>();
  const std::array<BlasLayout, 3> layouts =
      layouts_of(args).value();  // NOLINT(bugprone-unchecked-optional-access)
  const int64_t callers =
      blas().threads_itself ? 1 : std::min<int64_t>(thread_count(), max_callers);
  if (!has_room_for(callers)) return false;
  // Each caller gets a block of the output that is about square.
  int64_t down = 1;
  int64_t across = 1;
  while (down * across * args.batch.count < callers)
    (args.m / down > args.n / across ? down : across) *= 2;
  const int64_t height = round_up(ceil_div(args.m, down), 16);
  const int64_t width = round_up(ceil_div(args.n, across), 16);
  const int64_t blocks = down * across * args.batch.count;

  const auto multiply_block = [&](int64_t block) {
    const int64_t left = block % across * width;
    const int64_t top = block / across % down * height;
    if (top >= args.m || left >= args.n) return;
    const auto starts = locate(args.batch, block / across / down);
    const auto corner = [&](size_t operand, int64_t row, int64_t column) {
      return static_cast<float*>(bindings[operand].host_address()) + starts[operand] +
             row * args.strides[operand].row + column * args.strides[operand].column;
    };
    const auto form = [&](size_t operand) {
      return layouts[operand].by_rows == layouts[matrix_out].by_rows ? as_stored : transposed;
    };
    const auto pitch = [&](size_t operand) { return static_cast<int>(layouts[operand].pitch); };
    blas().sgemm(layouts[matrix_out].by_rows ? row_major : column_major, form(matrix_a),
                 form(matrix_b), static_cast<int>(std::min(height, args.m - top)),
                 static_cast<int>(std::min(width, args.n - left)), static_cast<int>(args.k),
                 args.alpha.real, corner(matrix_a, top, 0), pitch(matrix_a),
                 corner(matrix_b, 0, left), pitch(matrix_b), args.beta.real,
                 corner(matrix_out, top, left), pitch(matrix_out));
  };
  parallel_for(callers, min_parallel_work, [&](int64_t begin, int64_t end) {
    for (int64_t block = blocks * begin / callers; block < blocks * end / callers; ++block)
      multiply_block(block);
  });
  return true;
}

std::string blas_description() { return can_load() ? blas().description : Blas().description; }

}  // namespace tinsmith::cpu
