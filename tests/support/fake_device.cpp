#include "support/fake_device.h"

#include "base/process.h"
#include "model/dimension.h"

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

double slowdown(const char* variable) { return parse_number(environment_variable(variable)).value_or(1); }

void spend_us(double microseconds) {
  static const double machine = slowdown("TOY_MACHINE_SLOWDOWN");
  now_us += machine * microseconds;
}

Buffer FakeDevice::allocate(size_t bytes) {
  bytes_allocated += bytes;
  return HostDevice::allocate(bytes);
}

std::unique_ptr<Region> FakeDevice::record(const RegionShape& shape, const std::vector<Launch>& launches) {
  return std::make_unique<FakeRegion>(HostDevice::record(shape, launches), shape.calls);
}

std::optional<PeakLoad> FakeDevice::peak_load(Unit unit) {
  latest_unit = unit;
  return PeakLoad{[] { spend_us(1); },
                  unit.kind == Unit::Kind::cuda_cores ? kCudaCoreFlopsPerUs : kTensorCoreFlopsPerUs};
}

std::vector<Launch> FakeDevice::streaming_kernels(const Traffic& traffic) {
  const auto bytes = static_cast<double>(traffic.read_bytes + traffic.written_bytes);
  return {[bytes] { spend_us(kLaunchUs + bytes / kBytesPerUs); }};
}

}  // namespace kbench::testing
