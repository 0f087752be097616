#include "conv1d/conv1d.h"

namespace kb::conv1d {
namespace {

std::vector<TilePlan> decode_tiles(const Sizes& sizes) {
  std::vector<TilePlan> plans;
  const bool fits_grid = sizes.batch <= kMaxAlongY && int64_t{sizes.batch} * sizes.channels <= kMaxSize;
  if (!sizes.in_place || sizes.head_channels > 0 || !fits_grid) return plans;
  for (const int channels : {2, 4, 1}) {
    for (const int threads : {64, 128, 32}) {
      if (sizes.channels % (channels * threads) == 0)
        plans.push_back({channels, 1, {threads, 1}, Kernel::decode});
    }
  }
  return plans;
}

// That kernel's indices have 32 bits, and its blocks have whole rows of channels.
std::vector<TilePlan> short_tiles(const Sizes& sizes) {
  constexpr int64_t kMaxOutputs = 1 << 22;
  std::vector<TilePlan> plans;
  if (sizes.steps < sizes.taps - 1 || sizes.head_channels % kShortChannels != 0 ||
      std::max(sizes.batch, sizes.steps) > kMaxAlongY ||
      int64_t{sizes.batch} * sizes.steps * sizes.channels > kMaxOutputs)
    return plans;
  for (const int steps : {1, 4, 8}) {
    for (const BlockShape block : {BlockShape{32, 4}, {64, 4}, {16, 8}}) {
      if (sizes.channels % (kShortChannels * block.columns) == 0 &&
          steps * block.rows <= std::max(2 * sizes.steps, 8))
        plans.push_back({kShortChannels, steps, block, Kernel::short_rows});
    }
  }
  return plans;
}

}  // namespace

// Small shapes want many short threads, for latency, and large ones long threads, for fewer instructions.
std::vector<TilePlan> rank_tiles(const Sizes& sizes, int multiprocessors) {
  const int64_t outputs_per_sm = int64_t{sizes.batch} * sizes.steps * sizes.channels / multiprocessors;
  const bool is_small = outputs_per_sm < 8192;
  const std::vector spans = sizes.steps == 1 ? std::vector{1}
                            : is_small       ? std::vector{4, 8}
                                             : std::vector{8, 4, 12, 16, 20};
  std::vector<TilePlan> plans = sizes.steps == 1 ? decode_tiles(sizes) : short_tiles(sizes);
  for (const int wanted : is_small ? std::array{2, 4, 1} : std::array{4, 2, 8}) {
    const int channels = widest_dividing(sizes.channels | sizes.head_channels, wanted);
    for (const int steps : spans) {
      for (const int threads : {128, 64}) {
        const TilePlan plan{
            channels, steps,
            block_for(sizes.channels / channels, threads, sizes.steps <= steps ? threads : threads / 2)};
        if (std::ranges::find(plans, plan) == plans.end()) plans.push_back(plan);
      }
    }
  }
  return plans;
}

}  // namespace kb::conv1d
