#include "norm/persistent.h"

namespace kb::norm {

std::optional<rowwise::Plan> persistent_plan(const rowwise::Rows& rows, int multiprocessors) {
  // An aligned gain and bias cost less to load for every row, so keeping them pays only on wider rows.
  const int least_words = rows.are_aligned() ? 20'480 : 4096;
  constexpr int kLeastTurns = 16;
  if (rows.dtype == DType::f32 || rows.words() <= least_words) return std::nullopt;
  for (int cluster = 1; cluster <= rowwise::kMostCluster; cluster *= 2) {
    const int lanes = round_up(ceil_div(rows.words(), cluster * kPersistentWords), kWarp);
    if (lanes > kMostPersistentLanes) continue;
    if (int64_t{rows.count} * cluster < int64_t{kLeastTurns} * multiprocessors) break;
    return rowwise::Plan{.words = kPersistentWords,
                         .lanes = lanes,
                         .cluster = cluster,
                         .persistent_clusters = ceil_div(multiprocessors, cluster)};
  }
  return std::nullopt;
}

}  // namespace kb::norm
