#pragma once

#include "devices/cuda/runtime.h"
#include "harness/device.h"

namespace kbench {

// Times stretches of one stream with a pair of events.
class EventClock {
 public:
  explicit EventClock(Stream stream);

  Stream stream() const { return stream_; }
  // When `gated`, the GPU waits until everything is queued, so that the host's speed does not show.
  double microseconds(const std::function<void()>& enqueue, bool gated);

 private:
  Stream stream_;
  EventHandle start_ = make_event();
  EventHandle stop_ = make_event();
  Handle<uint64_t*, cudaFreeHost> opened_;
  uint64_t ticket_ = 0;
};

// Device::record, for a GPU.
std::unique_ptr<Region> record_region(EventClock& clock, const RegionShape& shape,
                                      const std::vector<Launch>& launches);

}  // namespace kbench
