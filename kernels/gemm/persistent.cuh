// A persistent, warp-specialised matrix product for Hopper, bound by the tensor cores.
//
// One block stays on each SM and walks over tiles. A producer warp keeps a ring of stages full through the
// copy engine, running ahead into the next tile while the consumer warpgroups finish this one. Two blocks
// that work on the same columns load half of b each and multicast it, which keeps L2 off the critical path.
//
// With two planes, each matrix is the sum of a high and a low bf16 part, and the three products that matter
// run as one over a joined K. That is nearly fp32, at a third of the bf16 rate.
#pragma once

#include "gemm/epilogue.cuh"

namespace kbench::gemm {

constexpr int kConsumerWarps = hopper::kWarpgroupThreads / kWarp;

template <int kPlanes>
struct Operands {
  std::array<Matrix, kPlanes> a;
  std::array<Matrix, kPlanes> b;
  std::array<Matrix, kPlanes> out;
};

template <int kPlanes, class Transform>
struct Product {
  CUtensorMap a[kPlanes];
  CUtensorMap b[kPlanes];
  Destination<kPlanes> out;
  TilePlan plan;
  int slices;  // of K, in one plane
  Transform transform;
};

// Walks a block's tiles. Tiles that run together form a compact patch, so they find their operands in L2.
class TileWalk {
 public:
  __device__ TileWalk(int m, int n, const TilePlan& plan)
      : tile_rows_(plan.warpgroups * hopper::kWarpgroupRows),
        tile_columns_(plan.columns),
        cluster_(plan.cluster),
        bands_((m - 1) / (tile_rows_ * cluster_) + 1),
        columns_((n - 1) / tile_columns_ + 1),
        index_(blockIdx.x / cluster_) {}

  __device__ bool done() const { return index_ >= bands_ * columns_; }
  __device__ void advance() { index_ += gridDim.x / cluster_; }

  // The first row and column.
  __device__ int2 corner() const {
    const unsigned patch_bands = kPatchTiles / cluster_;
    const unsigned first_band = index_ / (patch_bands * columns_) * patch_bands;
    const unsigned bands = min(patch_bands, bands_ - first_band);
    const unsigned within = index_ - first_band * columns_;
    const unsigned row_tile = (first_band + within % bands) * cluster_ + blockIdx.x % cluster_;
    return make_int2(static_cast<int>(row_tile * tile_rows_),
                     static_cast<int>(within / bands * tile_columns_));
  }

 private:
  static constexpr unsigned kPatchTiles = 16;

  unsigned tile_rows_;
  unsigned tile_columns_;
  unsigned cluster_;
  unsigned bands_;
  unsigned columns_;
  unsigned index_;
};

struct Pipeline {
  uint32_t stages;
  hopper::Barrier filled;
  hopper::Barrier drained;
};

template <class T, int kPlanes, class Transform>
__device__ void produce(const Product<kPlanes, Transform>& product, const Pipeline& pipeline, TileWalk walk) {
  const TilePlan& plan = product.plan;
  const int own_columns = plan.columns / plan.cluster;
  const int first_column = static_cast<int>(blockIdx.x % plan.cluster) * own_columns;
  hopper::RingCursor cursor;
  for (; !walk.done(); walk.advance()) {
    const int2 corner = walk.corner();
    // Small terms first: the tensor cores truncate, by more the larger the sums already are.
    for (int term = 0; term < 2 * kPlanes - 1; ++term) {
      const CUtensorMap& a = product.a[kPlanes > 1 && term == 0 ? 1 : 0];
      const CUtensorMap& b = product.b[kPlanes > 1 && term == 1 ? 1 : 0];
#pragma unroll 1
      for (int slice = 0; slice < product.slices; ++slice, cursor.advance(plan.stages)) {
        const int depth = slice * static_cast<int>(kTileRowBytes / sizeof(T));
        const hopper::Barrier filled = pipeline.filled[cursor.stage];
        const uint32_t a_tile = pipeline.stages + cursor.stage * plan.stage_bytes();
        const uint32_t b_tile = a_tile + (plan.rows + first_column) * kTileRowBytes;
        pipeline.drained[cursor.stage].wait(cursor.parity ^ 1);
        if (!hopper::elect_one()) continue;
        filled.arrive_expecting(plan.stage_bytes());
        hopper::load_tile(a_tile, a, corner.x, depth, filled);
        if (plan.cluster == 1) {
          hopper::load_tile(b_tile, b, corner.y, depth, filled);
        } else {
          hopper::multicast_tile(b_tile, b, corner.y + first_column, depth, filled, (1 << plan.cluster) - 1);
        }
      }
    }
  }
}

template <class T, int kCount>
__device__ void multiply_tile(const TilePlan& plan, const Pipeline& pipeline, int warp, int slices,
                              hopper::RingCursor& cursor, float (&totals)[kCount]) {
  const uint32_t own_rows = warp / kConsumerWarps * hopper::kWarpgroupRows * kTileRowBytes;
  const auto start = [&](float (&sums)[kCount], bool accumulate) {
    const uint32_t stage = cursor.stage;
    const uint32_t a_tile = pipeline.stages + stage * plan.stage_bytes();
    pipeline.filled[stage].wait(cursor.parity);
    hopper::start_product<T>(sums, a_tile + own_rows, a_tile + plan.rows * kTileRowBytes, accumulate);
    cursor.advance(plan.stages);
    return stage;
  };
  const auto hand_back = [&](uint32_t stage) {
    const unsigned lane = threadIdx.x % kWarp;
    if (plan.cluster == 1 && lane == 0) pipeline.drained[stage].arrive();
    if (plan.cluster > 1 && lane < static_cast<unsigned>(plan.cluster))
      pipeline.drained[stage].arrive_in_block(lane);
  };
  if constexpr (std::is_same_v<T, e4m3>) {
    // The tensor cores keep FP8 sums in less than fp32, so they are moved out after every slice.
    float sums[kCount];
#pragma unroll
    for (float& total : totals) total = 0;
    for (int slice = 0; slice < slices; ++slice) {
      const uint32_t stage = start(sums, false);
      hopper::wait_for_products<0>();
      hand_back(stage);
      hopper::pin(sums);
#pragma unroll
      for (int i = 0; i < kCount; ++i) totals[i] += sums[i];
    }
  } else {
    uint32_t previous = start(totals, false);
#pragma unroll 1
    for (int slice = 1; slice < slices; ++slice) {
      const uint32_t stage = start(totals, true);
      hopper::wait_for_products<1>();
      hand_back(previous);
      previous = stage;
    }
    hopper::wait_for_products<0>();
    hand_back(previous);
    hopper::pin(totals);
  }
}

template <class T, class Out, int kWarpgroups, int kColumns, int kPlanes, class Transform>
__global__ void __launch_bounds__(kWarpgroups* hopper::kWarpgroupThreads + kWarp)
    run_product(const __grid_constant__ Product<kPlanes, Transform> product) {
  extern __shared__ __align__(hopper::kSwizzleAlignment) char shared[];
  const TilePlan& plan = product.plan;
  const uint32_t stages = hopper::shared_address(shared);
  const hopper::Barrier barriers{stages + plan.barrier_offset()};
  const Pipeline pipeline{stages, barriers, barriers[plan.stages]};
  const int warp = hopper::uniform_warp();
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const bool is_producer = warp == kWarpgroups * kConsumerWarps;
  if (warp < 2 && lane == 0) hopper::prefetch_map(warp == 0 ? product.a[0] : product.b[0]);
  if (warp == 2 && lane == 0 && product.out.unaligned == nullptr) hopper::prefetch_map(product.out.maps[0]);
  // One thread creates a barrier at a time, so two warps share the work.
  if (warp >= kWarpgroups * kConsumerWarps - 1 && hopper::elect_one()) {
    const hopper::Barrier ring = is_producer ? pipeline.filled : pipeline.drained;
    for (int stage = 0; stage < plan.stages; ++stage)
      ring[stage].init(is_producer ? 1 : plan.cluster * kWarpgroups * kConsumerWarps);
    hopper::publish_barriers();
  }
  TileWalk walk(product.out.rows, product.out.columns, plan);
  __syncthreads();
  if (plan.cluster > 1) hopper::cluster_arrive(), hopper::cluster_wait();
  hopper::wait_for_previous_kernel();
  hopper::let_next_kernel_start();

  if (is_producer) {
    produce<T>(product, pipeline, walk);
  } else {
    WarpWriter<Out, kPlanes> writer(product.out, warp, stages + plan.stages * plan.stage_bytes());
    hopper::RingCursor cursor;
    float totals[kColumns / 2];
    for (; !walk.done(); walk.advance()) {
      const int2 corner = walk.corner();
      typename Transform::Loaded loaded[kColumns / kChunkColumns];
#pragma unroll
      for (int i = 0; i < kColumns / kChunkColumns; ++i)
        loaded[i] = product.transform.load(corner.y + i * kChunkColumns);
      multiply_tile<T>(plan, pipeline, warp, (2 * kPlanes - 1) * product.slices, cursor, totals);
      writer.write(totals, corner, product.transform, loaded);
    }
    writer.finish();
  }
  // The other block may still be signalling this one's barriers.
  if (plan.cluster > 1) hopper::cluster_arrive(), hopper::cluster_wait();
}

template <class T, class Out, int kPlanes, class Transform, size_t kIndex = 0>
auto kernel_for(Tile tile) -> void (*)(Product<kPlanes, Transform>) {
  if constexpr (kIndex == kTiles.size()) {
    throw Unsupported("no kernel is built for ", tile.warpgroups, " warpgroups by ", tile.columns,
                      " columns");
  } else {
    constexpr Tile kTile = kTiles[kIndex];
    if constexpr (kTile.is_built_for(sizeof(T))) {
      if (tile == kTile) return run_product<T, Out, kTile.warpgroups, kTile.columns, kPlanes, Transform>;
    }
    return kernel_for<T, Out, kPlanes, Transform, kIndex + 1>(tile);
  }
}

// `Transform` changes the sums before they are stored; see AddBias. With `early_start`, the launch may
// overlap the end of the kernel before it.
template <class T, class Out, int kPlanes, class Transform>
Launch bind_product(const Operands<kPlanes>& operands, const TilePlan& plan, const Transform& transform,
                    bool early_start, Stream stream) {
  Product<kPlanes, Transform> product{
      {},
      {},
      make_destination<kPlanes>(operands.out),
      plan,
      static_cast<int>(ceil_div(operands.a[0].columns * sizeof(T), kTileRowBytes)),
      transform};
  for (int plane = 0; plane < kPlanes; ++plane) {
    product.a[plane] = make_tensor_map(operands.a[plane], plan.rows);
    product.b[plane] = make_tensor_map(operands.b[plane], plan.columns / plan.cluster);
  }
  const auto kernel = kernel_for<T, Out, kPlanes, Transform>({plan.warpgroups, plan.columns});
  allow_shared_bytes(kernel, hopper::kMostSharedBytes);
  const LaunchShape shape{static_cast<unsigned>(plan.blocks),
                          static_cast<unsigned>(plan.warpgroups * hopper::kWarpgroupThreads + kWarp),
                          static_cast<size_t>(plan.shared_bytes()),
                          plan.cluster > 1 ? static_cast<unsigned>(plan.cluster) : 0, early_start};
  return [=] { launch_kernel(kernel, shape, stream, product); };
}

}  // namespace kbench::gemm
