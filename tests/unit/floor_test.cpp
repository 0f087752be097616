#include "harness/floor.h"

#include "support/fake_device.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

TEST(Floor, AProblemWithNoUnitGetsTheFastestThatItsNarrowestInputCouldUse) {
  for (const auto& [narrowest, unit] :
       {std::pair{DType::f32, DType::bf16}, {DType::i8, DType::e4m3}, {DType::i4, DType::e2m1}}) {
    const Problem problem{.tensors = {kb::input("a", DType::f32, {64}), kb::input("b", narrowest, {64})},
                          .flops = 1e9};
    FakeDevice device;
    EXPECT_TRUE(PeakRate::for_problem(device, problem));
    EXPECT_EQ(device.latest_unit.dtype, unit);
  }
}

// Its clock is a tenth low for the first calls of a load, as after an overshoot of the power cap.
class DeviceInTrough : public FakeDevice {
 public:
  static constexpr int kSlowCalls = 20;

  double time_load() {
    ++calls;
    return 100 * slowness();
  }

  std::optional<PeakLoad> peak_load(Unit /*unit*/) override {
    return PeakLoad{[this] { spend_us(slowness()); }, kTensorCoreFlopsPerUs};
  }

  int calls = 0;

 private:
  double slowness() const { return calls <= kSlowCalls ? 1.1 : 1; }
};

TEST(Floor, ThePeakIsMeasuredAtTheClockThatTheRowHad) {
  for (const auto& [row_us, slowness] : {std::pair{100.0, 1.0}, {110.0, 1.1}}) {
    DeviceInTrough device;
    const PeakRate peak = PeakRate::of(device, tensor_cores(DType::bf16)).value();
    EXPECT_DOUBLE_EQ(peak.under([&] { return device.time_load(); }, row_us),
                     FakeDevice::kTensorCoreFlopsPerUs / slowness);
    EXPECT_LE(device.calls, DeviceInTrough::kSlowCalls + 1);
  }
}

}  // namespace
}  // namespace kbench::testing
