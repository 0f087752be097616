#include "support/fake_device.h"

namespace kbench::testing {
namespace {

double now_us = 0;

class FakeRegion : public Region {
 public:
  FakeRegion(std::unique_ptr<Region> calls, int64_t count) : calls_(std::move(calls)), count_(count) {}

  double run() override {
    now_us = 0;
    calls_->run();
    return now_us / static_cast<double>(count_);
  }

 private:
  std::unique_ptr<Region> calls_;
  int64_t count_;
};

}  // namespace

void spend_us(double microseconds) { now_us += microseconds; }

Buffer FakeDevice::allocate(size_t bytes) {
  bytes_allocated += bytes;
  return HostDevice::allocate(bytes);
}

std::unique_ptr<Region> FakeDevice::record(Timer timer, const std::vector<Launch>& launches, int64_t calls) {
  return std::make_unique<FakeRegion>(HostDevice::record(timer, launches, calls), calls);
}

std::vector<Launch> FakeDevice::streaming_kernels(const Traffic& traffic) {
  const auto bytes = static_cast<double>(traffic.read_bytes + traffic.written_bytes);
  return {[bytes] { spend_us(kLaunchUs + bytes / kBytesPerUs); }};
}

}  // namespace kbench::testing
