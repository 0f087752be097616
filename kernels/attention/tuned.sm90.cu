// Attention for Hopper: persistent and warp-specialised. One thread streams Q, K and V through TMA. Each
// consumer warpgroup has 64 queries, and keeps their weights in registers as the operand of the second MMA.
// A key block's softmax overlaps the previous block's second MMA, and the other warpgroups' MMAs.
//
// The softmax bounds the kernel, so only the first key block looks for its maximum. Later ones subtract the
// same value, which is as exact as any other, and a warp looks again only if its weights come out too large.
#include "attention/running_max.cuh"
#include "attention/schedule.h"
#include "common/launch.cuh"
#include "tile/pipeline.cuh"
#include "tile/register_tile.cuh"

namespace kb::attention {
namespace {

struct Params {
  CUtensorMap q;
  CUtensorMap k;
  CUtensorMap v;
  Sizes sizes;
  Tiling tiling;
  float scale;
  const WorkItem* items;
  void* out;
  float* lse;
};

// A block's shared memory.
template <class T, int kQueries, int kHeadDim>
struct Block {
  using Element = T;
  using QueryTile = tile::SharedTile<T, kQueries, kHeadDim>;
  using KeyTile = tile::SharedTile<T, kBlockKeys, kHeadDim>;
  using QueryStream = tile::TileStream<QueryTile, 2>;
  using KeyStream = tile::TileStream<KeyTile, kHeadDim == 64 ? 3 : 2>;
  using Staging = tile::StagingTile<T>;

  static constexpr int kWarpgroups = kQueries / hopper::kWarpgroupRows;
  static constexpr int kConsumerWarps = kWarpgroups * hopper::kWarpgroupThreads / kWarp;
  static constexpr int kThreads = (kWarpgroups + 1) * hopper::kWarpgroupThreads;
  static constexpr int kStagingOffset = QueryStream::kTileBytes + 2 * KeyStream::kTileBytes;
  static constexpr int kBarrierOffset = kStagingOffset + kConsumerWarps * Staging::kBytes;
  static constexpr int kSharedBytes =
      hopper::kSwizzleAlignment + kBarrierOffset +
      (QueryStream::kBarriers + 2 * KeyStream::kBarriers) * hopper::Barrier::kBytes;
  static_assert(kSharedBytes <= hopper::kMaxSharedBytes);

  uint32_t start;
  hopper::Barrier barriers{start + kBarrierOffset};
  QueryStream queries{start, barriers};
  KeyStream keys{start + QueryStream::kTileBytes, barriers[QueryStream::kBarriers]};
  KeyStream values{start + QueryStream::kTileBytes + KeyStream::kTileBytes,
                   barriers[QueryStream::kBarriers + KeyStream::kBarriers]};

  __device__ Staging staging(int warp) const { return {start + kStagingOffset + warp * Staging::kBytes}; }

  // Calls use(item, key blocks) for each of the block's items.
  template <class Use>
  __device__ __forceinline__ static void for_items(const Params& params, const Use& use) {
    for (WorkItem item = params.items[blockIdx.x];;) {
      // Asked for early, so that the next tile does not start with a wait for memory.
      const WorkItem next = params.items[max(item.next, 0)];
      use(item, key_blocks_of(params.sizes, params.tiling, item.first_query));
      if (item.next == WorkItem::kNone) return;
      item = next;
    }
  }
};

// In the order that the consumers need them: the next keys come before the current values.
template <class Shared>
__device__ __forceinline__ void produce(const Params& params, Shared& block) {
  Shared::for_items(params, [&](const WorkItem& item, KeyBlocks key_blocks) {
    const int kv_head = params.sizes.kv_head_of(item.head);
    const auto corner = [&](int key_block) -> tile::HeadCorner {
      return {item.sequence, key_blocks.first_key + key_block * Shared::KeyTile::kRows, kv_head};
    };
    block.queries.load(params.q, {item.sequence, item.first_query, item.head});
    block.keys.load(params.k, corner(0));
#pragma unroll 1
    for (int key_block = 0; key_block < key_blocks.count; ++key_block) {
      if (key_block + 1 < key_blocks.count) block.keys.load(params.k, corner(key_block + 1));
      block.values.load(params.v, corner(key_block));
    }
  });
}

// A warpgroup's work on one item.
template <class Shared>
class Consumer {
 public:
  __device__ Consumer(const Params& params, Shared& block, const WorkItem& item, int warp)
      : params_(params),
        block_(block),
        item_(item),
        warp_(warp),
        first_row_(warp / 4 * hopper::kWarpgroupRows),
        first_query_(item.first_query + first_row_),
        end_query_(min(item.first_query + params.tiling.queries_from(item.first_query), params.sizes.seq)),
        seen_by_all_{params.sizes.keys_of(first_query_ + hopper::kWarpgroupRows - 1).begin,
                     params.sizes.keys_of(first_query_).end} {}

  __device__ __forceinline__ void run(KeyBlocks key_blocks,
                                      const tile::PingPong<Shared::kWarpgroups>& turns) {
    const auto queries = block_.queries.wait();
    tile::start_multiply(scores_, queries, first_row_, block_.keys.wait());
    hopper::wait_for_wgmma<0>();
    block_.keys.release();
    exponentiate_from_maximum(key_blocks.first_key);
    if (key_blocks.count > 1) block_.keys.wait();
    auto weights = take_weights();
#pragma unroll 1
    for (int key_block = 1; key_block < key_blocks.count; ++key_block) {
      const int first_key = key_blocks.first_key + key_block * kBlockKeys;
      const auto move_to_next_keys = [&] {
        block_.keys.release();
        if (key_block + 1 < key_blocks.count) block_.keys.wait();
      };
      turns.wait_for_turn();
      tile::start_multiply(scores_, queries, first_row_, block_.keys.tile());
      tile::start_multiply_add(out_, weights, block_.values.wait());
      turns.pass_turn();
      hopper::wait_for_wgmma<1>();
      mask(first_key);
      exponentiate();
      // This branch also keeps ptxas from hoisting the wait below over the softmax, which would undo the
      // overlap.
      const bool is_redone = needs_new_maximum();
      if (!is_redone) move_to_next_keys();
      hopper::wait_for_wgmma<0>();
      block_.values.release();
      if (is_redone) {
        tile::multiply_in_warp(scores_, queries, first_row_, block_.keys.tile());
        exponentiate_from_maximum(first_key);
        rescale_out();
        move_to_next_keys();
      }
      weights = take_weights();
    }
    block_.queries.release();
    tile::start_multiply_add(out_, weights, block_.values.wait());
    hopper::wait_for_wgmma<0>();
    block_.values.release();
    store();
  }

 private:
  using T = typename Shared::Element;

  __device__ int query(int own_row) const { return first_query_ + scores_.row(own_row); }
  __device__ KeyRange keys_of_row(int own_row) const { return params_.sizes.keys_of(query(own_row)); }

  __device__ __forceinline__ void mask(int first_key) {
    scores_.pin();
    if (first_key < seen_by_all_.begin)
      scores_.fill_before({keys_of_row(0).begin - first_key, keys_of_row(1).begin - first_key}, -INFINITY);
    if (first_key + kBlockKeys > seen_by_all_.end)
      scores_.fill_from({keys_of_row(0).end - first_key, keys_of_row(1).end - first_key}, -INFINITY);
  }

  // Leaves in `rescale_` what the earlier weights have shrunk by.
  __device__ __forceinline__ void exponentiate_from_maximum(int first_key) {
    mask(first_key);
    tile::RowValues tops = {-INFINITY, -INFINITY};
    scores_.for_values([&](float score, int row) { tops[row] = fmaxf(tops[row], score); });
#pragma unroll
    for (int row = 0; row < tile::kRowsPerThread; ++row) {
      const float top = tile::reduce_row(tops[row], [](float a, float b) { return fmaxf(a, b); });
      rescale_[row] = running_[row].raise_to(top * params_.scale);
      sums_[row] *= rescale_[row];
    }
    exponentiate();
  }

  // Turns the scores into weights.
  __device__ __forceinline__ void exponentiate() {
    block_sums_[0] = block_sums_[1] = 0;
    scores_.for_values([&](float& score, int row) {
      score = fast_exp2(fmaf(score, params_.scale, -running_[row].offset()));
      block_sums_[row] += score;
    });
    scores_.pin();
  }

  // If a weight may not fit T, or a row has seen no key before.
  __device__ __forceinline__ bool needs_new_maximum() const {
    constexpr float kMaxWeight = std::is_same_v<T, f16> ? 0x1p15F : 0x1p30F;
    return !__all_sync(~0U, block_sums_[0] + block_sums_[1] <= kMaxWeight &&
                                fminf(running_[0].top, running_[1].top) > -INFINITY);
  }

  __device__ __forceinline__ tile::RegisterOperand<T, kBlockKeys> take_weights() {
    sums_[0] += block_sums_[0], sums_[1] += block_sums_[1];
    return scores_.template rounded<T>();
  }

  __device__ __forceinline__ void rescale_out() {
    out_.pin();
    out_.for_values([&](float& value, int row) { value *= rescale_[row]; });
  }

  __device__ __forceinline__ void store() {
    const Sizes& sizes = params_.sizes;
#pragma unroll
    for (int row = 0; row < tile::kRowsPerThread; ++row) {
      const float sum = tile::reduce_row(sums_[row], [](float a, float b) { return a + b; });
      rescale_[row] = sum == 0 ? 0 : __fdividef(1, sum);
      if (threadIdx.x % 4 == 0 && query(row) < end_query_) {
        params_.lse[sizes.lse_index(item_.sequence, query(row), item_.head)] =
            (running_[row].top + __log2f(sum)) * std::numbers::ln2_v<float>;
      }
    }
    rescale_out();
    T* const first =
        static_cast<T*>(params_.out) + sizes.query_index(item_.sequence, first_query_, item_.head);
    const int64_t pitch = int64_t{sizes.heads} * sizes.head_dim;
    tile::store_by_lines(out_.template rounded<T>(), block_.staging(warp_),
                         [&](int row, int column, uint4 word) {
                           if (first_query_ + row < end_query_ && column < sizes.head_dim)
                             *reinterpret_cast<uint4*>(first + row * pitch + column) = word;
                         });
  }

  const Params& params_;
  Shared& block_;
  WorkItem item_;
  int warp_;
  int first_row_;  // of the block's tile
  int first_query_;
  int end_query_;         // of the item
  KeyRange seen_by_all_;  // of the warpgroup's queries, so a block of these keys needs no mask
  tile::RegisterTile<kBlockKeys> scores_{};
  tile::RegisterTile<Shared::KeyTile::kColumns> out_{};
  RunningMax running_[tile::kRowsPerThread];
  tile::RowValues sums_ = {};  // of the thread's own columns
  tile::RowValues block_sums_ = {};
  tile::RowValues rescale_ = {};
};

template <class Shared>
__global__ void __launch_bounds__(Shared::kThreads, 1)
    flash_attention(const __grid_constant__ Params params) {
  extern __shared__ uint4 shared[];
  Shared block{round_up(hopper::shared_address(shared), hopper::kSwizzleAlignment)};
  const int warp = hopper::uniform_warp();
  if (threadIdx.x == 0) {
    for (const CUtensorMap* map : {&params.q, &params.k, &params.v}) hopper::prefetch_map(*map);
    block.queries.init(Shared::kConsumerWarps);
    block.keys.init(Shared::kConsumerWarps);
    block.values.init(Shared::kConsumerWarps);
    hopper::publish_barriers();
  }
  __syncthreads();
  if (warp >= Shared::kConsumerWarps) {
    if constexpr (Shared::kWarpgroups > 1) hopper::lower_registers<Shared::kWarpgroups == 2 ? 40 : 32>();
    if (warp == Shared::kConsumerWarps && hopper::elect_one()) produce(params, block);
  } else {
    if constexpr (Shared::kWarpgroups > 1) hopper::raise_registers<Shared::kWarpgroups == 2 ? 232 : 160>();
    const tile::PingPong<Shared::kWarpgroups> turns(warp / 4);
    Shared::for_items(params, [&](const WorkItem& item, KeyBlocks key_blocks) {
      Consumer<Shared>(params, block, item, warp).run(key_blocks, turns);
    });
  }
}

template <class Shared>
Launch bind_tiling(const Sizes& sizes, const Tensors& tensors, const Tiling& tiling, const WorkItem* items,
                   int blocks, Stream stream) {
  const auto map_of_keys = [&](const void* data) {
    return Shared::KeyTile::map_of(data, sizes.batch, sizes.kv_seq, sizes.kv_heads, sizes.head_dim);
  };
  const Params params{
      Shared::QueryTile::map_of(tensors.q, sizes.batch, sizes.seq, sizes.heads, sizes.head_dim),
      map_of_keys(tensors.k),
      map_of_keys(tensors.v),
      sizes,
      tiling,
      base_2_scale(sizes.head_dim),
      items,
      tensors.out,
      tensors.lse};
  allow_shared_bytes(flash_attention<Shared>, Shared::kSharedBytes);
  return [=] {
    launch_kernel(flash_attention<Shared>,
                  {static_cast<unsigned>(blocks), Shared::kThreads, Shared::kSharedBytes}, stream, params);
  };
}

}  // namespace

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, const Tiling& tiling, const WorkItem* items,
                  int blocks, Stream stream) {
  Launch launch;
  with_16_bit_type(sizes.dtype, [&](auto element) {
    with_constant<64, 128, 192>(tiling.queries, [&](auto queries) {
      using T = decltype(element);
      constexpr int kQueries = decltype(queries)::value;
      const auto bind = tiling.head_dim == 64 ? bind_tiling<Block<T, kQueries, 64>>
                                              : bind_tiling<Block<T, std::min(kQueries, 128), 128>>;
      launch = bind(sizes, tensors, tiling, items, blocks, stream);
    });
  });
  return launch;
}

}  // namespace kb::attention
