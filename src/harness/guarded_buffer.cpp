#include "harness/guarded_buffer.h"

namespace kbench {

GuardedBuffer::GuardedBuffer(Device& device, std::string name, Layout layout, uint8_t guard_byte)
    : device_(&device),
      name_(std::move(name)),
      layout_(layout),
      memory_(device.allocate(layout.total_bytes())),
      guard_(device.allocate(layout.guard_bytes)) {
  device.fill(guard_.get(), guard_byte, layout.guard_bytes);
  poison();
}

void GuardedBuffer::poison() {
  device_->fill(memory_.get(), kPoisonByte, layout_.total_bytes());
  for (std::byte* band : {memory_.get(), data(0) + layout_.bytes}) {
    device_->replicate({band, layout_.stride(), layout_.copies}, guard_.get(), layout_.guard_bytes);
  }
}

void GuardedBuffer::check_guards() const {
  const auto damage = [&](std::byte* band) {
    return device_->find_difference({band, layout_.stride(), layout_.copies}, guard_.get(),
                                    layout_.guard_bytes);
  };
  if (const auto before = damage(memory_.get())) {
    throw CheckFailure("wrote before the start of ", name_, " (guard band changed at byte -",
                       layout_.guard_bytes - before->offset, ")");
  }
  if (const auto after = damage(data(0) + layout_.bytes)) {
    throw CheckFailure("wrote past the end of ", name_, " (guard band changed at byte +", after->offset, ")");
  }
}

}  // namespace kbench
