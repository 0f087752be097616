// Chooses a GEMM's plan by timing, one aspect after another. Every candidate gives the same bits.
#pragma once

#include "gemm/tiles.h"
#include "kbench/call.h"

namespace kb::gemm {

template <class BindFor>
TilePlan race_tilings(const Call& row, const Sizes& sizes, const KernelTraits& traits,
                      const BindFor& bind_for) {
  constexpr double kFlopsThatReachThePowerCap = 2e10;
  const int multiprocessors = row.multiprocessors();
  const auto refine = [&](const TilePlan& tiling) {
    const TilePlan plan = row.fastest(vary_traffic(sizes, traits, multiprocessors, tiling), bind_for);
    return row.fastest(vary_pace(sizes, traits, plan), bind_for);
  };
  std::vector<TilePlan> tilings = rank_tilings(sizes, traits, multiprocessors);
  const TilePlan winner = row.fastest(tilings, bind_for);
  const TilePlan plan = refine(winner);
  if (2.0 * sizes.batch * sizes.m * sizes.n * sizes.k < kFlopsThatReachThePowerCap) return plan;

  // The first race met a cool GPU, where loads count for more than they do at the power cap.
  std::ranges::replace(tilings, winner, plan);
  const TilePlan when_hot = row.fastest(tilings, bind_for);
  return when_hot == plan ? plan : refine(when_hot);
}

}  // namespace kb::gemm
