#include "harness/rotation.h"

#include <algorithm>

namespace kbench {

int64_t rotation_length(const DeviceInfo& device, Cache cache, size_t touched_bytes, int64_t calls) {
  constexpr size_t kCacheSizesBetweenUses = 3;
  if (cache == Cache::warm) return 1;
  const size_t between_uses = kCacheSizesBetweenUses * device.l2_bytes;
  return std::min(calls,
                  static_cast<int64_t>(ceil_div(between_uses, std::max<size_t>(touched_bytes, 1))) + 1);
}

Rotation::Rotation(Device& device, const Problem& problem, int64_t length, const Settings& settings)
    : device_(&device),
      length_(length),
      seed_(settings.seed),
      supplied_(settings.input_files, settings.input_mappings) {
  for (const TensorSpec& spec : problem.tensors) {
    const GuardedBuffer::Layout layout{spec.bytes(), settings.guard_bytes, length};
    tensors_.push_back(
        {spec, GuardedBuffer(device, spec.name, layout, spec.is_written() ? kWrittenGuardByte : kPoisonByte),
         spec.is_read() ? device.allocate(spec.bytes()) : nullptr});
  }
  draw_values();
  reset();
}

size_t Rotation::bytes_needed(const Problem& problem, int64_t length, const Settings& settings) {
  size_t total = problem.bytes_read();
  for (const TensorSpec& spec : problem.tensors) {
    total += GuardedBuffer::Layout{spec.bytes(), settings.guard_bytes, length}.total_bytes();
  }
  return total;
}

Call Rotation::call(const Dims& dims, int64_t copy) const {
  Call call{dims, device_->info(), device_->stream()};
  for (const Tensor& tensor : tensors_) call.tensors[tensor.spec.name] = tensor.copies.data(copy);
  return call;
}

void Rotation::draw_values() {
  for (const auto& [spec, copies, original] : tensors_) {
    if (!spec.is_read() || (spec.role == Role::weight && draws_ > 0)) continue;
    if (const auto bytes = supplied_.find(spec)) {
      // New values for a user's tensor are its own, moved along, so that they keep their distribution.
      const size_t shift = draws_ * size_of(spec.dtype) % bytes->size();
      device_->copy(original.get(), bytes->data() + shift, bytes->size() - shift);
      device_->copy(original.get() + bytes->size() - shift, bytes->data(), shift);
      continue;
    }
    const uint64_t seed = hash_text(spec.name, mix_bits(seed_) + draws_);
    device_->seed({original.get(), spec.dtype}, spec.count(), spec.distribution, seed);
  }
  ++draws_;
}

void Rotation::reset() {
  for (auto& [spec, copies, original] : tensors_) {
    copies.poison();
    if (spec.is_read()) device_->replicate(copies.all(), original.get(), spec.bytes());
  }
}

void Rotation::restore_state() {
  for (const auto& [spec, copies, original] : tensors_) {
    if (spec.role == Role::state) device_->replicate(copies.all(), original.get(), spec.bytes());
  }
}

}  // namespace kbench
