#include "kernels/arguments.h"

#include <cstring>

#include "core/errors.h"
#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/transfer.h"
#include "ops/map.h"

namespace tinsmith {
namespace {

// Metal's rules.
constexpr int64_t threadgroup_memory_step = 16;
constexpr int64_t constant_alignment = 4;
constexpr int64_t max_texture_side = 16384;
constexpr int64_t max_texture_layers = 2048;

constexpr msl_abi::TextureLayout no_texture = {0, 0, 0, 1, msl_abi::float32};
constexpr msl_abi::Sampler usual_sampler = {};
// The simulator gives each an address range of its own.
constexpr size_t max_pointed_tensors = 128;

bool is_aligned_to(const Tensor& tensor, int64_t alignment) {
  return read(tensor).address() % static_cast<uintptr_t>(alignment) == 0;
}

// Whether a texture that gives the kernel `element`s may be stored so.
bool can_store(DType element, DType stored) {
  if (stored == DType::float16 || stored == DType::float32) return is_float(element);
  if (kind_of(stored) != Kind::integer) return false;
  return is_float(element)
             ? size_of(stored) <= 2
             : size_of(stored) <= 4 && traits(stored).is_signed == traits(element).is_signed;
}

}  // namespace

BoundArguments::BoundArguments(Device& device, const Pipeline& pipeline)
    : device_(device),
      pipeline_(pipeline),
      bindings_(pipeline.slots.size()),
      threadgroup_bytes_(round_up(pipeline.threadgroup_memory, threadgroup_memory_step)) {
  for (size_t slot = 0; slot < bindings_.size(); ++slot) {
    if (pipeline.slots[slot].has_layout()) bindings_[slot] = by_value(no_texture);
    if (pipeline.slots[slot].kind == SlotKind::sampler) bindings_[slot] = by_value(usual_sampler);
  }
}

template <typename... Parts>
void BoundArguments::refuse(ErrorKind kind, const Slot& slot, const Parts&... parts) const {
  fail(kind, pipeline_.name, ": the argument for '", slot.name, "' (", slot.type, ") ", parts...);
}

void BoundArguments::refuse_size(const Slot& slot, int64_t bytes) const {
  refuse(ErrorKind::value, slot, "has ", bytes, " bytes, but that type takes ", slot.size);
}

void BoundArguments::refuse_on_metal(const Slot& slot, const char* what) const {
  if (device_.kind() == DeviceKind::metal)
    refuse(ErrorKind::device, slot, "is ", what,
           ", which tinsmith binds only on cuda, sim and cpu");
}

void BoundArguments::check_dtype(const Slot& slot, DType dtype) const {
  if (slot.element && !slot.is_raw && dtype != *slot.element)
    refuse(ErrorKind::type, slot, "is ", dtype, ", but must be ", *slot.element);
}

void BoundArguments::check_size(const Slot& slot, int64_t bytes) const {
  if (bytes < slot.size && (slot.is_reference || bytes > 0)) refuse_size(slot, bytes);
}

void BoundArguments::check_writable(const Slot& slot, const Tensor& tensor) const {
  if (!slot.is_writable) return;
  if (tensor.source == Source::literal)
    refuse(ErrorKind::type, slot, "is a list, but the kernel may write to it");
  if (tensor.read_only || repeating_axis(tensor.shape, tensor.strides)) {
    refuse(ErrorKind::value, slot, tensor.read_only ? "is read-only" : "repeats its elements",
           ", but the kernel may write to it; declare it const if it does not");
  }
  if (tensor.source != Source::tensor) refuse_during_capture("write to a host array");
}

void BoundArguments::bind(size_t slot, const KernelArgument& argument) {
  const Slot& wanted = pipeline_.slots[slot];
  if (wanted.kind == SlotKind::sampler) {
    refuse_on_metal(wanted, "a sampler");
    if (argument.bytes.size() != sizeof(usual_sampler) || argument.bytes_dtype)
      refuse(ErrorKind::type, wanted, "must come from ts.sampler");
    bindings_[slot] = {.bytes = keep(argument.bytes)};
    return;
  }
  if (argument.tensor != nullptr) {
    const Tensor& tensor = *argument.tensor;
    check_writable(wanted, tensor);
    bindings_[slot] = wanted.is_tensor      ? bind_tensor(wanted, tensor)
                      : wanted.has_layout() ? bind_texture(wanted, tensor)
                                            : bind_buffer(wanted, tensor, argument.is_strided);
    return;
  }
  if (!argument.pointed.empty() && !wanted.has_layout()) {
    const Binding table = bind_argument_buffer(slot, argument);
    bindings_[slot] = table;
    return;
  }
  if (wanted.has_layout() || wanted.is_writable) {
    refuse(ErrorKind::type, wanted,
           argument.scalar || argument.bytes_dtype ? "is a number" : "is bytes",
           ", but must be a tensor or array");
  }
  if (argument.bytes_dtype) check_dtype(wanted, *argument.bytes_dtype);
  // Such as a double's, for a float.
  if (wanted.is_reference && wanted.element && std::ssize(argument.bytes) > wanted.size)
    refuse_size(wanted, std::ssize(argument.bytes));
  bindings_[slot] =
      argument.scalar ? bind_scalar(wanted, *argument.scalar) : bind_bytes(wanted, argument.bytes);
}

void BoundArguments::bind_threadgroup_memory(size_t slot, int64_t bytes) {
  const Slot& wanted = pipeline_.slots[slot];
  const int64_t room = device_.limits().threadgroup_memory - threadgroup_bytes_;
  if (bytes < 0 || bytes > room) {
    refuse(ErrorKind::value, wanted, "is ", bytes, " bytes of threadgroup memory, but ", device_,
           " has room for 0 to ", std::max<int64_t>(room, 0), " more");
  }
  check_size(wanted, bytes);
  bindings_[slot] = {.length = bytes};
  threadgroup_bytes_ += round_up(bytes, threadgroup_memory_step);
}

std::span<const std::byte> BoundArguments::keep(std::span<const std::byte> bytes) {
  return values_.emplace_front(bytes.begin(), bytes.end());
}

Binding BoundArguments::bind_scalar(const Slot& slot, const Scalar& scalar) {
  if (!slot.element || slot.size != size_of(*slot.element))
    refuse(ErrorKind::type, slot, "is a number, but must be an array or bytes");
  const DType dtype = *slot.element;
  if (scalar.kind > kind_of(dtype))
    refuse(ErrorKind::type, slot, "is ", scalar, ", but must be ", dtype);
  if (!scalar.fits(dtype))
    refuse(ErrorKind::overflow, slot, "is ", scalar, ", which is no ", dtype);
  const uint64_t bits = scalar.bits(dtype);
  return bind_bytes(slot, by_value(bits).bytes.first(static_cast<size_t>(slot.size)));
}

// CUDA passes only a value of a size that it knows when it compiles.
Binding BoundArguments::bind_bytes(const Slot& slot, std::span<const std::byte> bytes) {
  const int64_t size = std::ssize(bytes);
  check_size(slot, size);
  const bool suits_device =
      device_.kind() != DeviceKind::cuda || (slot.is_reference && size == slot.size);
  if (size == 0) return {};
  if (slot.is_constant && bytes.size() <= max_inline_bytes && suits_device)
    return {.bytes = keep(bytes)};
  const Unrecorded frozen;
  return read(held_.emplace_front(upload(bytes.data(), {size}, DType::uint8, device_)));
}

const Tensor& BoundArguments::adapt_list(const Slot& slot, const Tensor& list) {
  if (!slot.element)
    refuse(ErrorKind::type, slot, "is a list, but must be a structured array, a tensor or bytes");
  const DType dtype = *slot.element;
  if (list.size() > 0 && kind_of(list.dtype) > kind_of(dtype))
    refuse(ErrorKind::type, slot, "is a list of ", list.dtype, ", but must be ", dtype);
  const Unrecorded on_the_host;
  check_literal_fits(pipeline_.name, list, dtype);
  Tensor& adapted = held_.emplace_front(cast(list, dtype));
  adapted.source = Source::host_array;
  return adapted;
}

// A vector of three takes the room of four.
const Tensor& BoundArguments::pad_triples(const Tensor& triples) {
  const Unrecorded on_the_host(triples.source != Source::tensor);
  Dims shape = triples.shape;
  shape[shape.rank() - 1] = 4;
  Tensor& padded = held_.emplace_front(full(shape, {}, triples.dtype, triples.device()));
  copy_into(triples, as_strided(padded, triples.shape, padded.strides, 0));
  padded.source = triples.source;
  return padded;
}

Binding BoundArguments::bind_buffer(const Slot& slot, const Tensor& given, bool is_strided) {
  const bool is_list = given.source == Source::literal;
  const Tensor& typed = is_list ? adapt_list(slot, given) : given;
  check_dtype(slot, typed.dtype);
  const bool needs_padding = slot.is_padded_triple && !slot.is_writable && !is_strided &&
                             typed.rank() > 0 && typed.shape.back() == 3 &&
                             (is_list || slot.is_reference);
  const Tensor& tensor = needs_padding ? pad_triples(typed) : typed;
  if (slot.is_reference) check_size(slot, tensor.bytes());
  const bool is_plain_value = tensor.source != Source::tensor && tensor.is_contiguous();
  if (slot.is_constant && is_plain_value)
    return bind_bytes(slot, {tensor.host_data(), static_cast<size_t>(tensor.bytes())});
  const bool is_seen_in_place = is_strided || tensor.is_contiguous();
  if (tensor.source == Source::tensor && is_seen_in_place &&
      !is_aligned_to(tensor, slot.alignment)) {
    refuse(ErrorKind::value, slot, "is misaligned: it must start at a multiple of ", slot.alignment,
           " bytes; pass a ts.copy of it");
  }
  return bind_memory(slot, tensor, is_strided,
                     std::max(slot.alignment, slot.is_constant ? constant_alignment : 1));
}

msl_abi::TextureLayout BoundArguments::layout_of(const Slot& slot, const Tensor& tensor) const {
  if (slot.element && !can_store(*slot.element, tensor.dtype))
    refuse(ErrorKind::type, slot, "is ", tensor.dtype, ", which such a texture can't be stored in");
  const int rows = slot.is_layered ? 1 : 0;
  const auto size = [&](int axis) {
    return axis >= 0 && axis < tensor.rank() ? tensor.shape[axis] : 1;
  };
  const int64_t channels = size(rows + 2);
  if (tensor.rank() < rows + 2 || tensor.rank() > rows + 3 || tensor.size() == 0 || channels == 3 ||
      channels > 4 || std::max(size(rows), size(rows + 1)) > max_texture_side ||
      size(rows - 1) > max_texture_layers) {
    refuse(ErrorKind::value, slot, "has shape ", tensor.shape, ", but must be (",
           slot.is_layered ? text("1 to ", max_texture_layers, " layers, ") : "",
           "height, width) with sides of 1 to ", max_texture_side,
           ", and may then have an axis of 1, 2 or 4 channels");
  }
  return {static_cast<unsigned>(size(rows + 1)), static_cast<unsigned>(size(rows)),
          static_cast<unsigned>(size(rows - 1)), static_cast<unsigned>(channels),
          static_cast<msl_abi::Element>(tensor.dtype)};
}

Binding BoundArguments::bind_texture(const Slot& slot, const Tensor& tensor) {
  const msl_abi::TextureLayout layout = layout_of(slot, tensor);
  Binding binding = bind_memory(slot, tensor, false, layout.channels * tensor.itemsize());
  binding.bytes = keep(by_value(layout).bytes);
  return binding;
}

Binding BoundArguments::bind_tensor(const Slot& slot, const Tensor& tensor) {
  refuse_on_metal(slot, "for a tensor parameter");
  check_dtype(slot, tensor.dtype);
  if (tensor.rank() != slot.rank || tensor.size() > INT32_MAX) {
    refuse(ErrorKind::value, slot, "has shape ", tensor.shape, ", but must have ", slot.rank,
           " axes and fewer than 2^31 elements");
  }
  const auto extent = [&](int axis) {
    return static_cast<unsigned>(axis < tensor.rank() ? tensor.shape[tensor.rank() - 1 - axis] : 1);
  };
  const msl_abi::TextureLayout layout = {extent(0), extent(1), extent(2), extent(3),
                                         static_cast<msl_abi::Element>(tensor.dtype)};
  Binding binding = bind_memory(slot, tensor, false, slot.alignment);
  binding.bytes = keep(by_value(layout).bytes);
  return binding;
}

// Nothing tells which of its pointers are const, so each tensor that can be counts as written.
Binding BoundArguments::bind_argument_buffer(size_t slot, const KernelArgument& argument) {
  const Slot& wanted = pipeline_.slots[slot];
  refuse_on_metal(wanted, "an argument buffer");
  refuse_during_capture("pass an argument buffer");
  if (bindings_.size() - pipeline_.slots.size() + argument.pointed.size() > max_pointed_tensors)
    refuse(ErrorKind::value, wanted, "points to more than ", max_pointed_tensors, " tensors");
  check_size(wanted, std::ssize(argument.bytes));
  std::vector<std::byte> table(argument.bytes.begin(), argument.bytes.end());
  for (const auto& [offset, tensor] : argument.pointed) {
    const Slot member = {.is_writable =
                             !tensor.read_only && !repeating_axis(tensor.shape, tensor.strides)};
    Binding binding = bind_memory(member, tensor, false, 1);
    const uintptr_t address = binding.address();
    std::memcpy(&table[offset], &address, sizeof(address));
    const Pointer pointer = {slot, offset};
    binding.bytes = keep(by_value(pointer).bytes);
    bindings_.push_back(binding);
  }
  const Tensor& uploaded =
      held_.emplace_front(upload(table.data(), {std::ssize(table)}, DType::uint8, device_));
  return wanted.is_writable ? update(uploaded) : read(uploaded);
}

Binding BoundArguments::bind_memory(const Slot& slot, const Tensor& tensor, bool is_strided,
                                    int64_t alignment) {
  const bool freezes = tensor.source != Source::tensor && Recorder::current() != nullptr;
  Copy* copy = nullptr;
  if (freezes || &tensor.device() != &device_ || !(is_strided || tensor.is_contiguous()) ||
      !is_aligned_to(tensor, alignment)) {
    const Unrecorded at_once(freezes);
    copy = &copy_of(tensor, is_strided);
  }
  const Tensor& seen = copy != nullptr ? copy->view : tensor;
  if (!slot.is_writable) return read(seen);
  note_written({&tensor, copy});
  return update(seen);
}

// Many kernels leave `const` off their inputs. Copied back whole, one would undo an output.
void BoundArguments::note_written(const Written& written) {
  if (written.copy != nullptr) written.copy->is_written = true;
  for (const Written& other : written_) {
    if (other.copy == written.copy || !may_overlap(*other.tensor, *written.tensor)) continue;
    for (Copy* copy : {other.copy, written.copy}) {
      if (copy != nullptr && !copy->before) copy->before = clone(copy->view, copy->view.dtype);
    }
  }
  written_.push_back(written);
}

// One that is passed twice is copied once, so that the kernel still works in place.
BoundArguments::Copy& BoundArguments::copy_of(const Tensor& tensor, bool is_strided) {
  for (Copy& copy : copies_) {
    if (copy.is_strided == is_strided && copy.original->dtype == tensor.dtype &&
        &copy.original->device() == &tensor.device() && same_elements(*copy.original, tensor))
      return copy;
  }
  const bool keeps_gaps = is_strided && tensor.size() > 0;
  const Tensor source = keeps_gaps ? with_gaps(tensor) : tensor;
  Tensor view =
      &source.device() == &device_ ? clone(source, source.dtype) : to_device(source, device_);
  if (keeps_gaps) view = as_strided(view, tensor.shape, tensor.strides, tensor.origin());
  return copies_.emplace_front(Copy{&tensor, is_strided, std::move(view)});
}

uint64_t BoundArguments::references_to_memory() const {
  uint64_t mask = 0;
  for (size_t index = 0; device_.kind() == DeviceKind::cuda && index < pipeline_.slots.size();
       ++index) {
    const Slot& slot = pipeline_.slots[index];
    if (slot.is_constant && slot.is_reference && bindings_[index].bytes.empty())
      mask |= uint64_t{1} << index;
  }
  return mask;
}

void BoundArguments::write_back() const {
  for (const Copy& copy : copies_) {
    if (!copy.is_written || copy.view.size() == 0) continue;
    if (copy.before) {
      merge_changes(*copy.before, copy.view, *copy.original);
    } else if (&copy.original->device() == &device_) {
      copy_into(copy.view, *copy.original);
    } else {
      download(copy.view, *copy.original);
    }
  }
}

}  // namespace tinsmith
