#include <numeric>

#include "grouped_gemm/family.h"
#include "grouped_gemm/tuned.h"

namespace kb::grouped_gemm {

// Each token draws its experts by Zipf's law, and takes the next in rank where it has one already.
std::vector<int> routed_offsets(const Dims& dims, Routing routing) {
  const Sizes sizes = sizes_of(dims);
  std::vector<double> through_rank(sizes.experts);
  double total = 0;
  for (int rank = 0; rank < sizes.experts; ++rank)
    through_rank[rank] = total += std::pow(rank + 1, -dims.real("skew"));

  std::vector<int> offsets(sizes.experts + 1);
  std::vector<int> latest_token(sizes.experts, -1);
  for (int row = 0; row < sizes.rows(); ++row) {
    const double drawn = seeded_value(uniform(0, total), 0, row);
    auto rank = static_cast<int>(std::ranges::lower_bound(through_rank, drawn) - through_rank.begin()) %
                sizes.experts;
    while (latest_token[rank] == row / sizes.top_k) rank = (rank + 1) % sizes.experts;
    latest_token[rank] = row / sizes.top_k;
    // The favourites are in the middle, so that the first and the last expert are the first to be left empty.
    const int expert = (sizes.experts - 1) / 2 + (rank % 2 == 0 ? -rank / 2 : (rank + 1) / 2);
    ++offsets[expert + 1];
  }
  // Each expert takes the rows of the next, which differs even where the draw is certain.
  if (routing == Routing::other) std::rotate(offsets.begin() + 1, offsets.begin() + 2, offsets.end());
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return offsets;
}

gemm::Sizes planned_sizes(const Sizes& sizes) {
  const double share = 1.0 * sizes.top_k / sizes.experts;
  const double used_experts = sizes.experts * (1 - std::pow(1 - share, sizes.tokens));
  const double rows = sizes.rows() / used_experts + std::sqrt(sizes.tokens * share * (1 - share));
  return {.m = std::min(static_cast<int>(std::lround(rows)), sizes.tokens),
          .n = sizes.n,
          .k = sizes.k,
          .dtype = sizes.dtype,
          .batch = static_cast<int>(std::lround(used_experts)),
          .is_block_scaled = sizes.is_block_scaled(),
          .groups = sizes.experts,
          .max_group_rows = sizes.tokens};
}

}  // namespace kb::grouped_gemm
