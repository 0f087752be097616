#include "harness/guarded_buffer.h"

namespace kbench {

GuardedBuffer::GuardedBuffer(Device& device, std::string name, Layout layout)
    : device_(&device),
      name_(std::move(name)),
      layout_(layout),
      memory_(device.allocate(layout.total_bytes())),
      guard_(device.allocate(layout.guard_bytes)) {}

void GuardedBuffer::fill(int64_t count, uint8_t contents, uint8_t guards) {
  guard_byte_ = guards;
  device_->fill(guard_.get(), guards, layout_.guard_bytes);
  device_->fill(memory_.get(), contents, Layout{layout_.bytes, layout_.guard_bytes, count}.total_bytes());
  for (std::byte* band : {memory_.get(), data(0) + layout_.bytes})
    device_->replicate({band, layout_.stride(), count}, guard_.get(), layout_.guard_bytes);
}

void GuardedBuffer::check_guards(int64_t count) const {
  if (layout_.guard_bytes == 0) return;
  const auto damage = [&](std::byte* band) {
    return device_->find_difference({band, layout_.stride(), count}, guard_.get(), layout_.guard_bytes);
  };
  if (const auto before = damage(memory_.get())) {
    throw StrayWrite("wrote before the start of ", name_, " (guard band changed at byte -",
                     layout_.guard_bytes - before->offset, ")");
  }
  if (const auto after = damage(data(0) + layout_.bytes))
    throw StrayWrite("wrote past the end of ", name_, " (guard band changed at byte +", after->offset, ")");
}

}  // namespace kbench
