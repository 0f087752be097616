#include "norm/persistent.h"

namespace kb::norm {

std::optional<rowwise::Plan> persistent_plan(const rowwise::Rows& rows, int multiprocessors) {
  // An aligned gain and bias cost less to load for every row, so keeping them pays only on wider rows.
  const int min_words = rows.are_aligned() ? 6144 : 1536;
  // With less work, filling shared memory costs more than it saves.
  constexpr int64_t kMinWordsOfAMultiprocessor = 16'384;
  // Blocks that share an SM load while others reduce.
  constexpr int kWantedLanes = 384;
  constexpr int kResidentThreads = 1024;
  if (rows.dtype == DType::f32 || rows.words() <= min_words) return std::nullopt;
  if (int64_t{rows.count} * rows.words() < kMinWordsOfAMultiprocessor * multiprocessors) return std::nullopt;

  const int threads = ceil_div(rows.words() + rows.max_skew(), kPersistentWords);
  int cluster = 2;
  while (cluster < rowwise::kMaxCluster && threads > cluster * kWantedLanes) cluster *= 2;
  const int lanes = round_up(ceil_div(threads, cluster), kWarp);
  if (lanes > kMaxPersistentLanes) return std::nullopt;
  const int blocks = multiprocessors * (kResidentThreads / (lanes + kWarp));
  return rowwise::Plan{.words = kPersistentWords,
                       .lanes = lanes,
                       .cluster = cluster,
                       .persistent_clusters = ceil_div(blocks, cluster)};
}

}  // namespace kb::norm
