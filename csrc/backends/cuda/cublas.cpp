#include "backends/cuda/cublas.h"

#include <algorithm>
#include <bit>

#include "backends/support/blas_layout.h"
#include "core/errors.h"

namespace tinsmith::cuda {
namespace {

// From cublasLt.h and library_types.h.
constexpr int compute_32f = 68;
constexpr int real_32f = 0;
constexpr int real_16f = 2;
constexpr int real_16bf = 14;
constexpr int description_transpose_a = 3;
constexpr int description_transpose_b = 4;
constexpr int description_epilogue = 7;
constexpr int description_bias = 8;
constexpr uint32_t epilogue_bias = 4;
constexpr int layout_batch_count = 5;
constexpr int layout_batch_stride = 6;
constexpr int preference_workspace = 1;
constexpr int preference_reduction_schemes = 3;
constexpr std::array<int, matrix_operands> preference_alignments = {8, 5, 6, 7};  // D, A, B, C
constexpr uint32_t reduce_in_compute_type = 2;

constexpr size_t max_plans = 1024;
constexpr int64_t max_batches = 65535;

int data_type(DType dtype) {
  if (dtype == DType::float32) return real_32f;
  return dtype == DType::float16 ? real_16f : real_16bf;
}

void check_status(int status, const char* doing) {
  if (status != 0)
    fail(ErrorKind::device, "cuBLASLt failed while ", doing, " (status ", status, ")");
}

template <typename Setter, typename Value>
void set(Setter* setter, Handle object, int attribute, Value value) {
  check_status(setter(object, attribute, &value, sizeof(value)), "describing a product");
}

uint32_t alignment_of(uint64_t offsets) { return 1U << std::countr_zero(offsets | 256); }

// Whether `c` is one row that is added to each of a row-major output's, as in a linear layer.
bool adds_a_bias(const MatmulArgs& args, Bindings bindings) {
  const MatrixStrides& c = args.strides[matrix_c];
  const auto out = blas_layout(args.strides[matrix_out], args.m, args.n);
  return args.beta.real == 1 && c.row == 0 && c.column == 1 && out && out->by_rows &&
         args.batch.axes[0].strides[matrix_c] == 0 &&
         bindings[matrix_c].dtype == bindings[matrix_out].dtype;
}

using Owned = std::unique_ptr<void, int (*)(Handle)>;

}  // namespace

// From cublasLt.h. In the unnamed namespace, it would crash GCC 13 below.
struct Heuristic {
  std::array<uint64_t, 8> algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

struct CublasGemm::Api {
  SharedLibrary library;
  int (*create)(Handle* handle) = library.find("cublasLtCreate");
  int (*create_description)(Handle* description, int compute_type,
                            int scale_type) = library.find("cublasLtMatmulDescCreate");
  int (*set_description)(Handle description, int attribute, const void* value,
                         size_t bytes) = library.find("cublasLtMatmulDescSetAttribute");
  int (*destroy_description)(Handle description) = library.find("cublasLtMatmulDescDestroy");
  int (*create_layout)(Handle* layout, int type, uint64_t rows, uint64_t columns,
                       int64_t pitch) = library.find("cublasLtMatrixLayoutCreate");
  int (*set_layout)(Handle layout, int attribute, const void* value,
                    size_t bytes) = library.find("cublasLtMatrixLayoutSetAttribute");
  int (*destroy_layout)(Handle layout) = library.find("cublasLtMatrixLayoutDestroy");
  int (*create_preference)(Handle* preference) = library.find("cublasLtMatmulPreferenceCreate");
  int (*set_preference)(Handle preference, int attribute, const void* value,
                        size_t bytes) = library.find("cublasLtMatmulPreferenceSetAttribute");
  int (*destroy_preference)(Handle preference) = library.find("cublasLtMatmulPreferenceDestroy");
  int (*heuristic)(Handle handle, Handle description, Handle a, Handle b, Handle c, Handle d,
                   Handle preference, int wanted, Heuristic* results,
                   int* found) = library.find("cublasLtMatmulAlgoGetHeuristic");
  int (*matmul)(Handle handle, Handle description, const float* alpha, uintptr_t a, Handle a_layout,
                uintptr_t b, Handle b_layout, const float* beta, uintptr_t c, Handle c_layout,
                uintptr_t d, Handle d_layout, const void* algorithm, uintptr_t workspace,
                size_t workspace_bytes, Handle stream) = library.find("cublasLtMatmul");
};

// The product as cuBLAS sees it, column-major. A row-major output makes it the transposed one.
struct CublasGemm::Problem {
  struct Matrix {
    uintptr_t address;
    int64_t pitch;
    int64_t batch_stride;
    bool transposed;
    uint32_t alignment;
  };

  std::array<Matrix, matrix_operands> matrices;
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t batches;
  DType in_dtype;
  DType out_dtype;
  uintptr_t bias;  // zero for none

  static std::optional<Problem> from(Bindings bindings) {
    const auto& args = bindings.back().as<MatmulArgs>();
    if (args.batch.rank > 1 || args.batch.count > max_batches) return std::nullopt;
    // cuBLASLt would round the product, and then add it to the output.
    if (args.beta.real == 1 && size_of(bindings[matrix_out].dtype) == 2 &&
        bindings[matrix_c].address() == bindings[matrix_out].address())
      return std::nullopt;
    Problem problem{{},
                    args.m,
                    args.n,
                    args.k,
                    args.batch.count,
                    bindings[matrix_a].dtype,
                    bindings[matrix_out].dtype,
                    adds_a_bias(args, bindings) ? bindings[matrix_c].address() : 0};
    const bool reads_c = args.beta.is_zero == 0 && problem.bias == 0;
    bool out_by_rows = false;
    for (size_t i = 0; i < matrix_operands; ++i) {
      const size_t operand = i == matrix_c && !reads_c ? size_t{matrix_out} : i;
      const auto layout = blas_layout(args.strides[operand], operand == matrix_b ? args.k : args.m,
                                      operand == matrix_a ? args.k : args.n);
      const int64_t batch_stride = args.batch.axes[0].strides[operand];
      if (!layout || batch_stride < 0) return std::nullopt;
      if (i == matrix_out) out_by_rows = layout->by_rows;
      const int64_t size = size_of(bindings[operand].dtype);
      const uintptr_t address = bindings[operand].address();
      const uint64_t offsets =
          address | static_cast<uint64_t>((layout->pitch | batch_stride) * size);
      problem.matrices[i] = {address, layout->pitch, batch_stride, layout->by_rows != out_by_rows,
                             alignment_of(offsets)};
      if (i == matrix_c &&
          (problem.matrices[i].transposed || bindings[operand].dtype != problem.out_dtype)) {
        return std::nullopt;
      }
    }
    // With less alignment, cuBLASLt may round the product before it adds a bias.
    const auto is_aligned = [](const Matrix& matrix) { return matrix.alignment >= pack_bytes; };
    if (problem.bias != 0 &&
        (alignment_of(problem.bias) < pack_bytes ||
         !std::ranges::all_of(problem.matrices, is_aligned) || (args.n | args.k) % 8 != 0))
      return std::nullopt;
    if (out_by_rows) {
      std::swap(problem.matrices[matrix_a], problem.matrices[matrix_b]);
      std::swap(problem.m, problem.n);
    }
    return problem;
  }

  [[nodiscard]] Key key() const {
    Key key = {m, n, k, batches, static_cast<int64_t>(in_dtype), static_cast<int64_t>(out_dtype)};
    size_t next = 6;
    key[next++] = bias != 0 ? alignment_of(bias) : 0;
    for (const Matrix& matrix : matrices) {
      key[next++] = matrix.pitch;
      key[next++] = matrix.batch_stride;
      key[next++] = 2 * int64_t{matrix.alignment} + (matrix.transposed ? 1 : 0);
    }
    return key;
  }
};

struct CublasGemm::Plan {
  Owned description;
  std::vector<Owned> layouts;
  Heuristic heuristic;
};

CublasGemm::CublasGemm(const SharedLibrary& library, BufferRef scratch)
    : api_(new Api{library}), workspace_(std::move(scratch)) {
  name = "cuBLASLt matmul";
  workspace = workspace_.get();
  check_status(api_->create(&handle_), "starting");
}

CublasGemm::~CublasGemm() = default;

std::shared_ptr<const CublasGemm::Plan> CublasGemm::make_plan(const Problem& problem) const {
  Handle made = nullptr;
  check_status(api_->create_description(&made, compute_32f, real_32f), "describing a product");
  Plan plan{Owned(made, api_->destroy_description), {}, {}};
  set(api_->set_description, made, description_transpose_a,
      int32_t{problem.matrices[matrix_a].transposed});
  set(api_->set_description, made, description_transpose_b,
      int32_t{problem.matrices[matrix_b].transposed});
  if (problem.bias != 0) {
    set(api_->set_description, made, description_epilogue, epilogue_bias);
    set(api_->set_description, made, description_bias, problem.bias);
  }
  check_status(api_->create_preference(&made), "describing a product");
  const Owned preference(made, api_->destroy_preference);
  set(api_->set_preference, made, preference_workspace, static_cast<uint64_t>(workspace_->size));
  set(api_->set_preference, made, preference_reduction_schemes, reduce_in_compute_type);

  for (size_t i = 0; i < matrix_operands; ++i) {
    const Problem::Matrix& matrix = problem.matrices[i];
    auto rows = static_cast<uint64_t>(i == matrix_b ? problem.k : problem.m);
    auto columns = static_cast<uint64_t>(i == matrix_a ? problem.k : problem.n);
    if (matrix.transposed) std::swap(rows, columns);
    const DType dtype = i == matrix_a || i == matrix_b ? problem.in_dtype : problem.out_dtype;
    check_status(api_->create_layout(&made, data_type(dtype), rows, columns, matrix.pitch),
                 "describing a matrix");
    plan.layouts.emplace_back(made, api_->destroy_layout);
    set(api_->set_layout, made, layout_batch_count, static_cast<int32_t>(problem.batches));
    set(api_->set_layout, made, layout_batch_stride, matrix.batch_stride);
    set(api_->set_preference, preference.get(), preference_alignments[i], matrix.alignment);
  }
  int found = 0;
  const int status =
      api_->heuristic(handle_, plan.description.get(), plan.layouts[matrix_a].get(),
                      plan.layouts[matrix_b].get(), plan.layouts[matrix_c].get(),
                      plan.layouts[matrix_out].get(), preference.get(), 1, &plan.heuristic, &found);
  return status == 0 && found > 0 ? std::make_shared<const Plan>(std::move(plan)) : nullptr;
}

std::shared_ptr<const CublasGemm::Plan> CublasGemm::plan_for(const Problem& problem) const {
  const Key key = problem.key();
  const std::scoped_lock lock(mutex_);
  const auto found = plans_.find(key);
  if (found != plans_.end()) return found->second;
  if (plans_.size() >= max_plans) plans_.clear();
  return plans_.emplace(key, make_plan(problem)).first->second;
}

bool CublasGemm::takes(Bindings bindings) const {
  const std::optional<Problem> problem = Problem::from(bindings);
  return problem && plan_for(*problem) != nullptr;
}

void CublasGemm::enqueue(const Command& command, Handle stream) const {
  const std::optional<Problem> problem = Problem::from(command.bindings);
  const std::shared_ptr<const Plan> plan = problem ? plan_for(*problem) : nullptr;
  if (!problem || plan == nullptr)
    fail(ErrorKind::device, "cuBLASLt has no algorithm for this product");
  const auto& args = command.bindings.back().as<MatmulArgs>();
  const float beta = problem->bias != 0 ? 0 : args.beta.real;
  if (problem->bias != 0)
    set(api_->set_description, plan->description.get(), description_bias, problem->bias);
  const auto address = [&](size_t operand) { return problem->matrices[operand].address; };
  const auto layout = [&](size_t operand) { return plan->layouts[operand].get(); };
  check_status(
      api_->matmul(handle_, plan->description.get(), &args.alpha.real, address(matrix_a),
                   layout(matrix_a), address(matrix_b), layout(matrix_b), &beta, address(matrix_c),
                   layout(matrix_c), address(matrix_out), layout(matrix_out),
                   plan->heuristic.algorithm.data(), workspace_->memory.address,
                   static_cast<size_t>(workspace_->size), stream),
      "queueing a product");
}

}  // namespace tinsmith::cuda
