#include "dispatch/ops.h"

namespace tinsmith {

Tensor run_op(Op op, const Arguments& arguments, const Tensor* out) {
  using Caller = Tensor (*)(const Arguments&, const Tensor*);
  static constexpr std::array<Caller, op_table.size()> callers = {
#define OP(name, function, ...) FunctionOf<Op::name>::call<function>,
#define STEP(name) nullptr,
#include "op_table.h"
  };
  return callers[static_cast<size_t>(op)](arguments, out);
}

}  // namespace tinsmith
