#include "fp8_mlp/family.h"
#include "fp8_mlp/tuned.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

enum class Flaw {
  none,
  hidden_through_bf16,
  relu,
  no_up_bias,
  no_down_bias,
  swapped_scales,
  lost_k_tile,
  lost_hidden_tile
};

// The MLP written apart from the oracle, so that each checks the other.
void run_mlp(const Call& call, Flaw flaw) {
  const auto [m, k, h, n] = fp8_mlp::sizes_of(call.dims());
  const auto scalar = [&](const char* name) { return call.in(name)[0]; };
  const double s_x = scalar(flaw == Flaw::swapped_scales ? "s_hidden" : "s_x");
  const double s_hidden = scalar(flaw == Flaw::swapped_scales ? "s_x" : "s_hidden");
  const Input x = call.in("x");
  const Input w_up = call.in("w_up");
  const Input w_down = call.in("w_down");
  for (int token = 0; token < m; ++token) {
    Samples hidden;
    for (int unit = 0; unit < h; ++unit) {
      double v = 0;
      for (int i = flaw == Flaw::lost_k_tile ? 32 : 0; i < k; ++i) v += x[token * k + i] * w_up[unit * k + i];
      v *= s_x * scalar("s_up");
      if (flaw == Flaw::hidden_through_bf16) v = round_to(DType::bf16, v);
      if (flaw != Flaw::no_up_bias) v += call.in("b_up")[unit];
      const double gelu = 0.5 * v * (1 + std::tanh(std::sqrt(2 / M_PI) * (v + 0.044715 * v * v * v)));
      hidden.push_back(round_to(DType::e4m3, (flaw == Flaw::relu ? std::max(v, 0.0) : gelu) / s_hidden));
    }
    for (int column = 0; column < n; ++column) {
      double v = 0;
      for (int i = flaw == Flaw::lost_hidden_tile ? 32 : 0; i < h; ++i)
        v += hidden[i] * w_down[column * h + i];
      const double bias = flaw == Flaw::no_down_bias ? 0 : call.in("b_down")[column];
      call.out("out").set(token * n + column, v * s_hidden * scalar("s_down") + bias);
    }
  }
}

Row check_flaw(Flaw flaw, const std::string& more_dims = "") {
  return check_host_kernel(built_in("fp8_mlp"), "M=3 K=256 H=4096 N=64 " + more_dims,
                           [=](const Call& call) { run_mlp(call, flaw); });
}

TEST(Fp8Mlp, LimitPassesRightKernels) {
  EXPECT_TRUE(is_ok(check_flaw(Flaw::none)));
  EXPECT_TRUE(is_ok(check_flaw(Flaw::none, "s_hidden=0.002")));
  EXPECT_TRUE(is_ok(check_flaw(Flaw::hidden_through_bf16)));
}

TEST(Fp8Mlp, LimitFailsSubtlyWrongKernels) {
  for (const Flaw flaw : {Flaw::relu, Flaw::no_up_bias, Flaw::no_down_bias, Flaw::swapped_scales,
                          Flaw::lost_k_tile, Flaw::lost_hidden_tile}) {
    EXPECT_TRUE(is_wrong(check_flaw(flaw), "out")) << "flaw " << static_cast<int>(flaw);
  }
}

TEST(Fp8Mlp, SaysWhyASizeOrCardIsUnsupported) {
  const Family family = built_in("fp8_mlp");
  const auto reason = [&](const std::string& dims, int major) {
    try {
      family.implementation("tuned").needs(Call({.dims = dims_of(family, dims), .capability = 10 * major}));
      return std::string();
    } catch (const Unsupported& why) {
      return std::string(why.what());
    }
  };
  EXPECT_EQ(reason("M=512 K=16 H=16 N=16", 9), "");
  EXPECT_TRUE(mentions(reason("M=1 K=16 H=24 N=16", 9), "H=24 is not a multiple of 16"));
  EXPECT_TRUE(mentions(reason("M=1 K=16 H=16 N=16", 8), "needs a Hopper GPU"));
}

void expect_runnable(const fp8_mlp::LayerPlan& plan, const fp8_mlp::LayerSizes& sizes) {
  const int steps_at_once = std::min(fp8_mlp::steps_per_block(sizes, plan), plan.overlaps_steps ? 2 : 1);
  EXPECT_LE(plan.shared_bytes(), hopper::kMaxSharedBytes);
  EXPECT_GE(plan.stages * plan.depth, 2 * steps_at_once);
  EXPECT_LE(plan.stages, fp8_mlp::kMaxStages);
  EXPECT_LE(plan.splits, sizes.steps());
  EXPECT_LE(plan.splits * plan.multicast_size, 8);
  EXPECT_EQ(plan.tokens() % (8 * plan.multicast_size), 0);
  EXPECT_EQ(plan.rows % 16, 0);
}

void expect_runnable_with_the_same_sums(const fp8_mlp::Sizes& sizes, int multiprocessors) {
  const auto firsts = fp8_mlp::first_plans(sizes, multiprocessors);
  ASSERT_FALSE(firsts.empty());
  const fp8_mlp::TunedPlan& first = firsts.front();
  fp8_mlp::TunedPlan base = firsts[sizes.m / 2 % firsts.size()];
  for (const fp8_mlp::Aspect aspect : fp8_mlp::kTuningOrder) {
    const auto plans = fp8_mlp::variations(sizes, multiprocessors, base, aspect);
    for (const fp8_mlp::TunedPlan& plan : plans) {
      expect_runnable(plan.up, fp8_mlp::up_sizes(sizes));
      expect_runnable(plan.down, fp8_mlp::down_sizes(sizes));
      EXPECT_EQ(std::pair(plan.up.splits, plan.down.splits), std::pair(first.up.splits, first.down.splits));
    }
    base = plans[sizes.m % plans.size()];
  }
}

TEST(Fp8MlpPlan, IsRunnableForEveryTokenCount) {
  for (int m = 1; m <= fp8_mlp::kMaxTokens; ++m) {
    for (const int narrow : {16, 1040, 8192}) {
      for (const int h : {16, 4096, 28672})
        expect_runnable_with_the_same_sums({m, narrow, h, narrow}, m % 2 == 0 ? 132 : 114);
    }
  }
}

TEST(Fp8MlpPlan, FillsTheCardAndLeavesRoomForBothLayers) {
  for (const fp8_mlp::Sizes sizes :
       {fp8_mlp::Sizes{10, 1024, 4096, 1024}, {41, 1536, 6144, 1536}, {128, 1024, 4096, 1024}}) {
    const fp8_mlp::TunedPlan plan = fp8_mlp::first_plans(sizes, 132).back();
    const auto [up, down] = std::pair(plan.up, plan.down);
    EXPECT_LE(up.shared_bytes() + down.shared_bytes() + 2048, hopper::kSharedBytesPerSm);
    const int blocks = ceil_div(sizes.n, down.rows) * ceil_div(sizes.m, down.tokens()) * down.splits;
    EXPECT_GE(blocks, 64);
    EXPECT_LE(blocks, 132);
  }
}

}  // namespace
}  // namespace kbench::testing
