// A consumer warp of the persistent product: for each tile it multiplies, adds up any splits of K, and
// stores.
#pragma once

#include "gemm/cluster_split_k.cuh"
#include "gemm/main_loop.cuh"

namespace kb::gemm {

// Whatever a register holds, at no cost.
template <class Sum>
__device__ Sum unused() {
  Sum value;
  if constexpr (std::is_same_v<Sum, int>) {
    asm volatile("" : "=r"(value));
  } else {
    asm volatile("" : "=f"(value));
  }
  return value;
}

template <class Kind, int kRows, bool kPingPong, class Transform>
class Consumer {
  static constexpr Frame kFrame{kRows, kPingPong};
  static constexpr int kStrips = kFrame.own_strips();
  static constexpr bool kAnyWidth = Kind::kOnlyColumns == 0;
  static constexpr int kLeastColumns =
      kAnyWidth ? kFrame.least_columns(Kind::kRepertoire) : Kind::kOnlyColumns;
  static constexpr int kMostColumns = kAnyWidth ? kFrame.most_columns(Kind::kRepertoire) : Kind::kOnlyColumns;
  static constexpr int kChunks = ceil_div(kMostColumns, kChunkColumns);
  static constexpr bool kSplits = Kind::kRepertoire.splits && !kPingPong;
  static constexpr bool kStaggers = kFrame.can_stagger(Kind::kRepertoire);
  static constexpr bool kSwaps = Kind::kRepertoire.swaps;

  using Totals = typename Kind::Sum[kStrips][kMostColumns / 2];
  using Loaded = typename Transform::Loaded[std::max(kChunks, kStrips)];

 public:
  __device__ Consumer(const Product<Kind, Transform>& product, const Pipeline& pipeline, const TileWalk& walk,
                      int warp)
      : product_(product),
        walk_(walk),
        warpgroup_(warp / kConsumerWarps),
        first_strip_(kPingPong ? 0 : warpgroup_ * kStrips),
        first_row_(first_strip_ * hopper::kWarpgroupRows + warp % kConsumerWarps * kChunkRows),
        loop_(product.plan, product.stage_bytes, pipeline, first_strip_,
              (2 * Kind::kPlanes - 1) * product.own_slices(walk).count),
        split_sums_(product.plan, product.grid.cluster, pipeline, walk.rank(), warp),
        writer_(product.out, product.plan, pipeline.stages, warp) {}

  __device__ __forceinline__ void run() {
    if (kPingPong && warpgroup_ == 1) leave_tile_to_the_other();
    while (!walk_.done()) {
      const Corner position = walk_.position();
      Corner corner = walk_.corner(position);
      corner.row += first_row_;
      writer_.start_tile(position, corner.row);
      Loaded loaded;
      load_for_transform(corner, loaded);
      Totals totals;
      multiply(totals);
      finish(totals, corner, loaded);
      if (kPingPong) leave_tile_to_the_other();
    }
    writer_.finish();
  }

 private:
  __device__ void leave_tile_to_the_other() {
    walk_.advance();
    loop_.skip_tile();
  }

  // For each chunk, or with swapped operands for each strip. The epilogue then waits for no load.
  __device__ __forceinline__ void load_for_transform(Corner corner, Loaded& loaded) const {
#pragma unroll
    for (int i = 0; i < int{std::extent_v<Loaded>}; ++i) {
      if constexpr (kSwaps) {
        if (product_.plan.swaps) {
          loaded[i] = product_.transform.load_for_rows(corner.row + i * hopper::kWarpgroupRows);
          continue;
        }
      }
      loaded[i] = product_.transform.load(corner.column + i * kChunkColumns);
    }
  }

  // In turns, a warpgroup waits for the other to start its last slice. That keeps it from reading a stage's
  // parity a whole lap early. Warpgroups that share a tile take turns only for its staggered slices, so that
  // one stores while the next multiplies.
  __device__ __forceinline__ void multiply(Totals& totals) {
    constexpr int kTurnBarrier = 1;  // the first warpgroup's; the others have the next
    constexpr int kBothWarpgroups = 2 * hopper::kWarpgroupThreads;
    constexpr bool kPromotes = Kind::kRepertoire.promotes;
    if (kPingPong && !walk_.is_first()) hopper::sync_named(kTurnBarrier + warpgroup_, kBothWarpgroups);
    walk_.advance();
    const int staggered = product_.plan.staggered_slices;
    const auto wait_for_turn = [&, turn_at = warpgroup_ == 0 ? 0 : staggered](int slices_left) {
      if (kStaggers && slices_left == turn_at) hopper::sync_named(kTurnBarrier + warpgroup_, kBothWarpgroups);
    };
    const auto pass_turn = [&] {
      if (kStaggers && staggered > 0 && warpgroup_ + 1 < kFrame.warpgroups())
        hopper::arrive_named(kTurnBarrier + warpgroup_ + 1, kBothWarpgroups);
      if (kPingPong && !walk_.done()) hopper::arrive_named(kTurnBarrier + 1 - warpgroup_, kBothWarpgroups);
    };
    with_width<kLeastColumns, kMostColumns, Kind::kRepertoire.column_step>(
        product_.plan.columns, [&](auto columns) {
          constexpr int kCount = decltype(columns)::value / 2;
          typename Kind::Sum sums[kStrips][kCount];
          if constexpr (kPromotes) {
            loop_.multiply_and_promote(sums);
          } else {
            loop_.multiply(sums, wait_for_turn, pass_turn);
          }
#pragma unroll
          for (int i = 0; i < kStrips * kMostColumns / 2; ++i)
            totals[i % kStrips][i / kStrips] =
                i / kStrips < kCount ? sums[i % kStrips][i / kStrips] : unused<typename Kind::Sum>();
        });
  }

  __device__ __forceinline__ void finish(Totals& totals, Corner corner, const Loaded& loaded) {
    const int rows_left = product_.out.rows - corner.row;
    unsigned own_chunks = ~0U;
    if constexpr (kSplits) {
      if (product_.plan.splits > 1) own_chunks = split_sums_.exchange(totals, rows_left);
    }
    if constexpr (kSwaps) {
      if (product_.plan.swaps) {
        return for_each_chunk(totals, corner, own_chunks, [&](Chunk& values, int strip, int chunk) {
          product_.transform.apply_to_rows(values, loaded[strip]);
          writer_.write_transposed(values, strip * hopper::kWarpgroupRows, chunk * kChunkColumns);
        });
      }
    }
    for_each_chunk(totals, corner, own_chunks, [&](auto& values, int strip, int chunk) {
      product_.transform(values, corner.column + chunk * kChunkColumns, loaded[chunk]);
      writer_.write(values, strip * hopper::kWarpgroupRows, chunk * kChunkColumns);
    });
  }

  // Those that lie in the result.
  template <class Use>
  __device__ __forceinline__ void for_each_chunk(Totals& totals, Corner corner, unsigned own_chunks,
                                                 const Use& use) const {
    const int columns = min(product_.plan.columns, product_.out.columns - corner.column);
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      if (corner.row + strip * hopper::kWarpgroupRows >= product_.out.rows) break;
#pragma unroll
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        if (chunk * kChunkColumns >= columns) break;
        if ((own_chunks >> (strip * kChunks + chunk) & 1) == 0) continue;
        typename Kind::Sum values[kChunkSums];
#pragma unroll
        for (int i = 0; i < kChunkSums; ++i)
          values[i] = chunk * kChunkSums + i < kMostColumns / 2 ? totals[strip][chunk * kChunkSums + i] : 0;
        use(values, strip, chunk);
      }
    }
  }

  const Product<Kind, Transform>& product_;
  TileWalk walk_;
  int warpgroup_;
  int first_strip_;
  int first_row_;  // of this warp, in a tile
  MainLoop<Kind> loop_;
  SplitSums split_sums_;
  WarpWriter<typename Kind::Out, Kind::kOutPlanes> writer_;
};

}  // namespace kb::gemm
