#include "harness/rotation.h"

#include <algorithm>

namespace kbench {
namespace {

GuardedBuffer::Layout layout_of(const TensorSpec& spec, int64_t length, const Settings& settings) {
  return {span_bytes(spec), static_cast<size_t>(settings.guard_bytes), length};
}

void copy_strided(Device& device, const TensorSpec& spec, std::byte* strided, std::byte* dense,
                  bool gathers) {
  const StridedLayout layout(spec);
  device.apply(StridedCopy{layout, strided, dense, gathers}, layout.count);
}

}  // namespace

int64_t rotation_length(const DeviceInfo& device, Cache cache, size_t touched_bytes, int64_t calls) {
  constexpr size_t kCacheSizesBetweenUses = 3;
  if (cache == Cache::warm) return 1;
  const size_t between_uses = kCacheSizesBetweenUses * device.l2_bytes;
  return std::min(calls,
                  static_cast<int64_t>(ceil_div(between_uses, std::max<size_t>(touched_bytes, 1))) + 1);
}

Rotation::Rotation(Device& device, const Originals& originals, int64_t length, const Settings& settings)
    : device_(&device),
      originals_(&originals),
      length_(length),
      leaves_outputs_uninitialised_(settings.sanitize == "initcheck") {
  for (const TensorSpec& spec : originals.problem().tensors)
    tensors_.push_back({spec, GuardedBuffer(device, spec.name, layout_of(spec, length, settings))});
  reset(length, kNanPoison);
}

size_t Rotation::bytes_needed(const Problem& problem, int64_t length, const Settings& settings) {
  size_t total = 0;
  for (const TensorSpec& spec : problem.tensors) total += layout_of(spec, length, settings).total_bytes();
  return total;
}

std::vector<Tensor> Rotation::tensors_of(int64_t copy) const {
  std::vector<Tensor> tensors;
  for (const auto& [spec, buffer] : tensors_) tensors.push_back(laid_out(spec, buffer.data(copy)));
  return tensors;
}

void Rotation::reset(int64_t count, uint8_t poison) {
  for (Copies& tensor : tensors_) {
    auto& [spec, buffer] = tensor;
    if (!spec.is_read() && leaves_outputs_uninitialised_) continue;
    const uint8_t guard = spec.is_written() ? kWrittenGuard : poison;
    buffer.fill(count, is_row_major(spec) ? poison : guard, guard);
    if (!spec.is_read() && !is_row_major(spec)) fill_elements(tensor, poison, count);
  }
  load_inputs(count);
}

void Rotation::zero_outputs() {
  for (const Copies& tensor : tensors_) {
    if (!tensor.spec.is_read()) fill_elements(tensor, 0, 1);
  }
}

void Rotation::fill_elements(const Copies& tensor, uint8_t byte, int64_t count) {
  const Buffer filled = device_->allocate(tensor.spec.bytes());
  device_->fill(filled.get(), byte, tensor.spec.bytes());
  load(tensor, filled.get(), count);
  device_->synchronize();
}

void Rotation::load_inputs(int64_t count) {
  for (const Copies& tensor : tensors_) {
    if (tensor.spec.is_read()) load(tensor, originals_->data(tensor.spec), count);
  }
}

void Rotation::restore_state(int64_t count) {
  for (const Copies& tensor : tensors_) {
    if (tensor.spec.role == Role::state) load(tensor, originals_->data(tensor.spec), count);
  }
}

void Rotation::load(const Copies& tensor, std::byte* dense, int64_t count) {
  const auto& [spec, buffer] = tensor;
  if (is_row_major(spec)) return device_->replicate(buffer.copies(0, count), dense, spec.bytes());
  copy_strided(*device_, spec, buffer.data(0), dense, false);
  if (count > 1) device_->replicate(buffer.copies(1, count - 1), buffer.data(0), buffer.bytes());
}

bool Rotation::is_untouched(uint8_t poison) const {
  return std::ranges::all_of(tensors_, [&](const Copies& tensor) {
    const TensorSpec& spec = tensor.spec;
    if (!spec.is_written()) return true;
    const Buffer held = elements(tensor, 0);
    if (spec.is_read())
      return !device_->find_difference({held.get(), 0, 1}, originals_->data(spec), spec.bytes());
    return device_->holds_only(held.get(), poison, spec.bytes());
  });
}

Buffer Rotation::elements(const Copies& tensor, int64_t copy) const {
  const auto& [spec, buffer] = tensor;
  if (is_row_major(spec)) return {Buffer(), buffer.data(copy)};
  Buffer dense = device_->allocate(spec.bytes());
  copy_strided(*device_, spec, buffer.data(copy), dense.get(), true);

  const Buffer with_whole_gaps = device_->allocate(buffer.bytes());
  device_->fill(with_whole_gaps.get(), buffer.guard_byte(), buffer.bytes());
  copy_strided(*device_, spec, with_whole_gaps.get(), dense.get(), false);
  if (const auto damage =
          device_->find_difference(buffer.copies(copy, 1), with_whole_gaps.get(), buffer.bytes())) {
    throw StrayWrite("wrote into a gap of ", spec.name, ", at element ", damage->offset / size_of(spec.dtype),
                     " of its memory: its strides are ", extents_text(spec.strides));
  }
  return dense;
}

}  // namespace kbench
