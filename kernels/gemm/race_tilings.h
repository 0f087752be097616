// Chooses a product's plan by timing, one aspect after another. Every candidate gives the same bits.
#pragma once

#include "gemm/tiles.h"
#include "kbench/call.h"

namespace kb::gemm {

template <class BindFor>
TilePlan race_tilings(const Call& row, const Sizes& sizes, const Repertoire& repertoire,
                      const BindFor& bind_for) {
  const int multiprocessors = row.multiprocessors();
  TilePlan plan = row.fastest(rank_tilings(sizes, repertoire, multiprocessors), bind_for);
  plan = row.fastest(vary_traffic(sizes, repertoire, multiprocessors, plan), bind_for);
  return row.fastest(vary_pace(sizes, repertoire, plan), bind_for);
}

}  // namespace kb::gemm
