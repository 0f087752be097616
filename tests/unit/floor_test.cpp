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

}  // namespace
}  // namespace kbench::testing
