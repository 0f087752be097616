// A cost model of one layer's tiles, from timings on an H100. It only has to put the best near the front.
#include <algorithm>

#include "fp8_mlp/tuned.h"

namespace kb::fp8_mlp {
namespace {

constexpr int kMaxCluster = 8;
constexpr double kClocksPerUs = 1750;
constexpr double kSmBytesPerUs = 120e3;
constexpr double kL2BytesPerUs = 9e6;
constexpr double kMemoryBytesPerUs = 2.8e6;
constexpr double kExchangeBytesPerUs = 20e3;
constexpr double kExchangeUs = 0.1;
constexpr double kMulticastUs = 0.8;
constexpr double kOutputsPerUs = 12e3;  // of one block's epilogue

bool is_runnable(const LayerSizes& sizes, const LayerPlan& plan) {
  const int max_warpgroups = plan.group_tokens > 64 ? 2 : kMaxWarpgroups;
  return is_built(sizes.is_first, plan.group_tokens, plan.splits) && plan.warpgroups() <= max_warpgroups &&
         plan.splits * plan.multicast_size <= kMaxCluster && plan.splits <= sizes.steps() &&
         plan.tokens() <= 128 && plan.tokens() % (kFragmentTokens * plan.multicast_size) == 0;
}

double estimate_us(const LayerSizes& sizes, const LayerPlan& plan, int multiprocessors) {
  const int cluster = plan.splits * plan.multicast_size;
  const int64_t blocks =
      int64_t{row_tiles(sizes, plan)} * plan.splits * ceil_div(sizes.tokens, plan.tokens());
  // A cluster stays within one group of SMs, so large ones leave some unused.
  const int usable = cluster > 2 ? multiprocessors - multiprocessors / 11 : multiprocessors;
  const auto waves = static_cast<double>(ceil_div(blocks, std::max(usable, 1)));
  const double depth = steps_per_block(sizes, plan) * double{kStepBytes};
  // For each 32 of K a warpgroup waits for the tensor cores, or for its operands from shared memory.
  const double clocks = plan.warpgroups() * std::max(plan.group_tokens / 2, 16 + plan.group_tokens / 4);
  const std::array bounds{waves * depth / 32 * clocks / kClocksPerUs,
                          waves * depth * (plan.rows + plan.tokens()) / kSmBytesPerUs,
                          static_cast<double>(blocks) * depth *
                              (plan.rows + 1.0 * plan.tokens() / plan.multicast_size) / kL2BytesPerUs,
                          1.0 * sizes.outputs * sizes.depth / kMemoryBytesPerUs};
  // The bounds overlap, but not wholly.
  const double stream_us = 0.75 * std::ranges::max(bounds) + 0.25 * (bounds[0] + bounds[1] + bounds[2]);
  const double outputs = 1.0 * plan.row_groups() * hopper::kWarpgroupRows * plan.tokens() / plan.splits;
  const double exchange_us =
      plan.splits == 1 ? 0 : kExchangeUs + outputs * 4 * (plan.splits - 1) / kExchangeBytesPerUs;
  return stream_us + waves * (exchange_us + outputs / kOutputsPerUs) +
         (plan.multicast_size - 1) * kMulticastUs;
}

}  // namespace

std::vector<LayerPlan> rank_tiles(const LayerSizes& sizes, int multiprocessors) {
  std::vector<std::pair<double, LayerPlan>> rated;
  for (int rows = 32; rows <= 2 * hopper::kWarpgroupRows; rows += 16) {
    for (const int group_tokens : {8, 16, 24, 32, 48, 64, 128}) {
      for (const int token_groups : {1, 2, 4}) {
        for (const int splits : {1, 2, 3, 4, 6, 8}) {
          for (const int multicast_size : {1, 2}) {
            const LayerPlan plan{rows, group_tokens, token_groups, splits, multicast_size};
            if (is_runnable(sizes, plan)) rated.emplace_back(estimate_us(sizes, plan, multiprocessors), plan);
          }
        }
      }
    }
  }
  std::ranges::stable_sort(rated, {}, &std::pair<double, LayerPlan>::first);
  std::vector<LayerPlan> plans(rated.size());
  std::ranges::transform(rated, plans.begin(), &std::pair<double, LayerPlan>::second);
  return plans;
}

}  // namespace kb::fp8_mlp
