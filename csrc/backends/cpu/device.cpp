#include <fstream>

#include "backends/backends.h"
#include "backends/cpu/blas.h"
#include "backends/cpu/kernel_table.h"
#include "backends/cpu/thread_pool.h"
#include "backends/sim/kernel.h"
#include "backends/support/host_device.h"
#include "core/errors.h"
#include "core/hooks.h"
#include "core/streams/devices.h"
#include "core/system.h"

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

namespace tinsmith::cpu {
namespace {

constexpr int64_t max_cached_bytes = int64_t{1} << 30;

struct InstructionSet {
  const char* name;
  KernelTable (*kernels)();
};

std::vector<InstructionSet> usable_instruction_sets() {
#ifdef __x86_64__
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  std::vector<InstructionSet> sets;
  if (has_avx512) sets.push_back({"avx512", avx512::kernel_table});
  if (has_avx2) sets.push_back({"avx2", avx2::kernel_table});
  sets.push_back({"sse2", baseline::kernel_table});
  return sets;
#else
  return {{"neon", baseline::kernel_table}};
#endif
}

std::string processor_name() {
#ifdef __APPLE__
  std::array<char, 128> name{};
  size_t length = name.size() - 1;
  if (sysctlbyname("machdep.cpu.brand_string", name.data(), &length, nullptr, 0) == 0)
    return name.data();
#else
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
#endif
  return "CPU";
}

struct Function final : Pipeline {
  std::atomic<Kernel> kernel = nullptr;
};

class CpuStream final : public HostStream {
 public:
  explicit CpuStream(Device& device) : HostStream(device, Mode::immediate) {}

 private:
  void encode(const Command& command) override {
    if (command.pipeline.max_threads == 0)
      return static_cast<const Function&>(command.pipeline).kernel.load()(command.bindings);
    const Blocking blocking;
    static_cast<const sim::Kernel&>(command.pipeline).run(command, device().limits());
  }
};

void blas_gemm(Bindings bindings) {
  if (!try_blas_gemm(bindings))
    static_cast<const Function&>(cpu_device().host_kernel(Op::matmul)).kernel.load()(bindings);
}

class CpuDevice final : public HostDevice {
 public:
  CpuDevice()
      : HostDevice(DeviceKind::cpu, 0, processor_name(),
                   std::min(physical_memory() / 8, max_cached_bytes)),
        stream_(*this) {
    limits().vendor_gemm = true;
    blas_.kernel = blas_gemm;
    blas_.name = "BLAS gemm";
    for (size_t op = 0; op < functions_.size(); ++op) functions_[op].name = op_table[op].name;
    use(environment("TINSMITH_CPU_ISA").value_or(instruction_sets().front()));
  }

  void use(std::string_view name) {
    std::string usable;
    for (const InstructionSet& set : usable_instruction_sets()) {
      usable += text(usable.empty() ? "" : ", ", set.name);
      if (name != set.name) continue;
      KernelTable table = set.kernels();
#ifdef __x86_64__
      if (name == "avx512" && !__builtin_cpu_supports("avx512vnni"))
        table[Op::quantized_linear] = avx2::kernel_table()[Op::quantized_linear];
#endif
      for (size_t op = 0; op < functions_.size(); ++op)
        functions_[op].kernel = table[static_cast<Op>(op)];
      instruction_set_ = set.name;
      return;
    }
    fail(ErrorKind::value, "TINSMITH_CPU_ISA is '", name, "', but this CPU runs only ", usable);
  }

  Stream& own_stream() override { return stream_; }

  Facts facts() override {
    return {{"instruction set", instruction_set_},
            {"threads", text(thread_count())},
            {"matrix library", blas_description()}};
  }

  std::unique_ptr<Pipeline> compile(const ShaderSource& shader) override {
    return std::make_unique<sim::Kernel>(shader, sim::Checks::off);
  }
  const Pipeline& host_kernel(Op op) override { return functions_[static_cast<size_t>(op)]; }
  const Pipeline* vendor_gemm(Bindings bindings) override {
    return blas_takes(bindings) ? &blas_ : nullptr;
  }

 private:
  CpuStream stream_;
  std::array<Function, op_table.size()> functions_;
  Function blas_;
  const char* instruction_set_ = nullptr;
};

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet& set : usable_instruction_sets()) names.emplace_back(set.name);
  return names;
}

void use_instruction_set(std::string_view name) { static_cast<CpuDevice&>(cpu_device()).use(name); }

}  // namespace tinsmith::cpu

tinsmith::Discovery tinsmith::discover_cpu() { return {{new cpu::CpuDevice}, {}}; }
