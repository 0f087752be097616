// Attention for Hopper: persistent and warp-specialised. One thread streams Q, K and V through TMA. Each
// consumer warpgroup has 64 queries, and keeps their weights in registers as the operand of the second MMA.
// A key block's softmax overlaps the previous block's second MMA, and the other warpgroups' MMAs.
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
  float scale;
  const WorkItem* items;
  void* out;
  float* lse;
};

// A block's shared memory.
template <class T, int kQueries, int kKeys, int kHeadDim>
struct Block {
  using Element = T;
  using QueryTile = tile::SharedTile<T, kQueries, kHeadDim>;
  using KeyTile = tile::SharedTile<T, kKeys, kHeadDim>;
  using QueryPipeline = tile::TileStream<QueryTile, 1>;
  using KeyPipeline = tile::TileStream<KeyTile, 2>;
  using Staging = tile::StagingTile<T>;

  static constexpr int kWarpgroups = kQueries / hopper::kWarpgroupRows;
  static constexpr int kConsumerWarps = kWarpgroups * hopper::kWarpgroupThreads / kWarp;
  static constexpr int kThreads = (kWarpgroups + 1) * hopper::kWarpgroupThreads;
  static constexpr int kProducerRegisters = kWarpgroups == 2 ? 40 : 32;
  static constexpr int kConsumerRegisters = kWarpgroups == 2 ? 232 : 160;
  static constexpr int kStagingOffset = QueryPipeline::kTileBytes + 2 * KeyPipeline::kTileBytes;
  static constexpr int kBarrierOffset = kStagingOffset + kConsumerWarps * Staging::kBytes;
  static constexpr int kSharedBytes =
      hopper::kSwizzleAlignment + kBarrierOffset +
      (QueryPipeline::kBarriers + 2 * KeyPipeline::kBarriers) * hopper::Barrier::kBytes;
  static_assert(kSharedBytes <= hopper::kMaxSharedBytes);

  uint32_t start;
  hopper::Barrier barriers{start + kBarrierOffset};
  QueryPipeline queries{start, barriers};
  KeyPipeline keys{start + QueryPipeline::kTileBytes, barriers[QueryPipeline::kBarriers]};
  KeyPipeline values{start + QueryPipeline::kTileBytes + KeyPipeline::kTileBytes,
                     barriers[QueryPipeline::kBarriers + KeyPipeline::kBarriers]};

  __device__ Staging staging(int warp) const { return {start + kStagingOffset + warp * Staging::kBytes}; }

  // Calls use(item, key blocks) for each of the block's items.
  template <class Use>
  __device__ __forceinline__ static void for_items(const Params& params, const Use& use) {
    for (WorkItem item = params.items[blockIdx.x];;) {
      // Asked for early, so that the next tile does not start with a wait for memory.
      const WorkItem next = params.items[max(item.next, 0)];
      use(item, key_blocks_of(params.sizes, {kQueries, kKeys, kHeadDim}, item.first_query));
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
    block.keys.load(params.k, corner(0));
    block.queries.load(params.q, {item.sequence, item.first_query, item.head});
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
        seen_by_all_{params.sizes.keys_of(first_query_ + hopper::kWarpgroupRows - 1).begin,
                     params.sizes.keys_of(first_query_).end} {}

  __device__ __forceinline__ void run(KeyBlocks key_blocks,
                                      const tile::PingPong<Shared::kWarpgroups>& turns) {
    const auto queries = block_.queries.wait();
    tile::start_multiply(scores_, queries, first_row_, block_.keys.wait());
    hopper::wait_for_wgmma<0>();
    block_.keys.release();
    exponentiate(key_blocks.first_key);
    auto weights = scores_.template rounded<T>();
    if (key_blocks.count > 1) block_.keys.wait();
#pragma unroll 1
    for (int key_block = 1; key_block < key_blocks.count; ++key_block) {
      turns.wait_for_turn();
      tile::start_multiply(scores_, queries, first_row_, block_.keys.tile());
      tile::start_multiply_add(out_, weights, block_.values.wait());
      turns.pass_turn();
      hopper::wait_for_wgmma<1>();
      block_.keys.release();
      exponentiate(key_blocks.first_key + key_block * kKeys);
      // This branch also keeps ptxas from hoisting the wait below over the softmax, which would undo the
      // overlap.
      if (key_block + 1 < key_blocks.count) block_.keys.wait();
      hopper::wait_for_wgmma<0>();
      block_.values.release();
      weights = scores_.template rounded<T>();
      rescale_out();
    }
    block_.queries.release();
    tile::start_multiply_add(out_, weights, block_.values.wait());
    hopper::wait_for_wgmma<0>();
    block_.values.release();
    store();
  }

 private:
  using T = typename Shared::Element;
  static constexpr int kKeys = Shared::KeyTile::kRows;

  __device__ int query(int own_row) const { return first_query_ + scores_.row(own_row); }
  __device__ KeyRange keys_of_row(int own_row) const { return params_.sizes.keys_of(query(own_row)); }

  // Turns the scores into weights, and leaves in `rescale_` what the earlier ones have shrunk by.
  __device__ __forceinline__ void exponentiate(int first_key) {
    scores_.pin();
    if (first_key < seen_by_all_.begin)
      scores_.fill_before({keys_of_row(0).begin - first_key, keys_of_row(1).begin - first_key}, -INFINITY);
    if (first_key + kKeys > seen_by_all_.end)
      scores_.fill_from({keys_of_row(0).end - first_key, keys_of_row(1).end - first_key}, -INFINITY);
    tile::RowValues tops = {-INFINITY, -INFINITY};
    scores_.for_values([&](float score, int row) { tops[row] = fmaxf(tops[row], score); });
#pragma unroll
    for (int row = 0; row < tile::kRowsPerThread; ++row) {
      const float top = tile::reduce_row(tops[row], [](float a, float b) { return fmaxf(a, b); });
      rescale_[row] = running_[row].raise_to(top * params_.scale);
      sums_[row] *= rescale_[row];
    }
    scores_.for_values([&](float& score, int row) {
      score = fast_exp2(fmaf(score, params_.scale, -running_[row].offset()));
      sums_[row] += score;
    });
    scores_.pin();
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
      if (threadIdx.x % 4 == 0 && query(row) < sizes.seq) {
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
                           if (first_query_ + row < sizes.seq && column < sizes.head_dim)
                             *reinterpret_cast<uint4*>(first + row * pitch + column) = word;
                         });
  }

  const Params& params_;
  Shared& block_;
  WorkItem item_;
  int warp_;
  int first_row_;  // of the block's tile
  int first_query_;
  KeyRange seen_by_all_;  // of the warpgroup's queries, so a block of these keys needs no mask
  tile::RegisterTile<kKeys> scores_{};
  tile::RegisterTile<Shared::KeyTile::kColumns> out_{};
  RunningMax running_[tile::kRowsPerThread];
  tile::RowValues sums_ = {};  // of the thread's own columns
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
    hopper::lower_registers<Shared::kProducerRegisters>();
    if (warp == Shared::kConsumerWarps && hopper::elect_one()) produce(params, block);
  } else {
    hopper::raise_registers<Shared::kConsumerRegisters>();
    const tile::PingPong<Shared::kWarpgroups> turns(warp / 4);
    Shared::for_items(params, [&](const WorkItem& item, KeyBlocks key_blocks) {
      Consumer<Shared>(params, block, item, warp).run(key_blocks, turns);
    });
  }
}

template <class T, const Tiling& kTiling>
Launch bind_tiling(const Sizes& sizes, const Tensors& tensors, const WorkItem* items, int blocks,
                   Stream stream) {
  using Shared = Block<T, kTiling.queries, kTiling.keys, kTiling.head_dim>;
  const auto map_of_keys = [&](const void* data) {
    return Shared::KeyTile::map_of(data, sizes.batch, sizes.kv_seq, sizes.kv_heads, sizes.head_dim);
  };
  const Params params{
      Shared::QueryTile::map_of(tensors.q, sizes.batch, sizes.seq, sizes.heads, sizes.head_dim),
      map_of_keys(tensors.k),
      map_of_keys(tensors.v),
      sizes,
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

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, const WorkItem* items, int blocks,
                  Stream stream) {
  const Tiling tiling = choose_tiling(sizes);
  Launch launch;
  with_16_bit_type(sizes.dtype, [&](auto element) {
    using T = decltype(element);
    const auto bind = tiling == kNarrowHeads     ? bind_tiling<T, kNarrowHeads>
                      : tiling == kLongKeyBlocks ? bind_tiling<T, kLongKeyBlocks>
                                                 : bind_tiling<T, kShortKeyBlocks>;
    launch = bind(sizes, tensors, items, blocks, stream);
  });
  return launch;
}

}  // namespace kb::attention
