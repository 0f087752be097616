// A persistent, warp-specialised matrix product for Hopper, bound by the tensor cores.
//
// One block stays on each SM and walks over tiles. A producer warp keeps a ring of stages full through the
// copy engine, running ahead into the next tile while the consumer warpgroups finish this one. Two blocks
// that need the same tile of an operand load half each and multicast it, which keeps L2 off the critical
// path. Where there are too few tiles for the SMs, the blocks of a cluster split one tile's K instead.
//
// With two planes, each matrix is the sum of a high and a low bf16 part, and the three products that matter
// run as one over a joined K. That is nearly fp32, at a third of the bf16 rate.
#pragma once

#include "gemm/roles.cuh"

namespace kb::gemm {

template <int kPlanes, int kOutPlanes = kPlanes>
struct Operands {
  std::array<Matrix, kPlanes> a;
  std::array<Matrix, kPlanes> b;
  std::array<Matrix, kOutPlanes> out;
};

// For a thread of two warpgroups with many sums, and of their producer's. Together they fill an SM.
constexpr int kConsumerRegisters = 232;
constexpr int kProducerRegisters = 40;

template <class Kind, int kRows, int kColumns, bool kPingPong, class Transform>
__global__ void __launch_bounds__(Tile{kRows, kColumns, kPingPong}.threads(Kind::kPromotes), 1)
    run_product(const __grid_constant__ Product<Kind, Transform> product) {
  constexpr Tile kTile{kRows, kColumns, kPingPong};
  constexpr int kWarpgroups = kTile.warpgroups();
  extern __shared__ __align__(hopper::kSwizzleAlignment) char shared[];
  const TilePlan& plan = product.plan;
  const uint32_t stages = hopper::shared_address(shared);
  const hopper::Barrier barriers{stages + plan.barrier_offset()};
  const Pipeline pipeline{stages, barriers, barriers[plan.stages]};
  const int warp = hopper::uniform_warp();
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const bool is_producer = warp == kWarpgroups * kConsumerWarps;
  if (warp < 2 && lane == 0) hopper::prefetch_map(warp == 0 ? product.a[0] : product.b[0]);
  if (warp == 2 && lane == 0 && product.out.has_maps) hopper::prefetch_map(product.out.maps[0]);
  // One thread creates a barrier at a time, so two warps share the work.
  if ((is_producer || warp == kWarpgroups * kConsumerWarps - 1) && hopper::elect_one()) {
    const hopper::Barrier ring = is_producer ? pipeline.filled : pipeline.drained;
    for (int stage = 0; stage < plan.stages; ++stage)
      ring[stage].init(is_producer ? 1 : plan.sharing() * (kPingPong ? 1 : kWarpgroups) * kConsumerWarps);
    hopper::publish_barriers();
  }
  const TileWalk walk(product.out.rows, product.out.columns, plan, blockIdx.x);
  __syncthreads();
  if (plan.sharing() > 1) hopper::cluster_arrive(), hopper::cluster_wait();
  hopper::wait_for_previous_kernel();
  hopper::let_next_kernel_start();

  if (warp >= kWarpgroups * kConsumerWarps) {
    if constexpr (kTile.needs_producers_registers(Kind::kPromotes))
      hopper::lower_registers<kProducerRegisters>();
    if (is_producer) produce(product, pipeline, walk);
    if (Kind::kCanSplit && plan.splits > 1) SplitSums::stand_by();
  } else {
    if constexpr (kTile.needs_producers_registers(Kind::kPromotes))
      hopper::raise_registers<kConsumerRegisters>();
    consume<Kind, kRows, kColumns, kPingPong>(product, pipeline, walk, warp);
  }
  // The other block may still be signalling this one's barriers.
  if (plan.sharing() > 1) hopper::cluster_arrive(), hopper::cluster_wait();
}

template <class Kind, class Transform, size_t kIndex = 0>
auto kernel_for(Tile tile) -> void (*)(Product<Kind, Transform>) {
  if constexpr (kIndex == Kind::kTileCount) {
    throw Unsupported("no kernel is built for the tile ", tile.rows, 'x', tile.columns);
  } else {
    constexpr Tile kTile = kTiles[kIndex];
    if constexpr (kTile.is_built_for(Kind::kPromotes)) {
      if (tile == kTile) return run_product<Kind, kTile.rows, kTile.columns, kTile.ping_pong, Transform>;
    }
    return kernel_for<Kind, Transform, kIndex + 1>(tile);
  }
}

// `Transform` changes the sums before they are stored; see AddBias. With `dependent_launch`, the launch may
// overlap the end of the kernel before it.
template <class Kind, class Transform>
Launch bind_product(const Operands<Kind::kPlanes, Kind::kOutPlanes>& operands, const TilePlan& plan,
                    const Transform& transform, bool dependent_launch, Stream stream) {
  constexpr bool kTransposedA = Kind::kTransposed == Transposed::both;
  constexpr bool kTransposedB = Kind::kTransposed != Transposed::neither;
  const int64_t depth = kTransposedA ? operands.a[0].rows : operands.a[0].columns;
  const auto slices = static_cast<int>(ceil_div(depth * sizeof(typename Kind::In), kTileRowBytes));
  Product<Kind, Transform> product{{},   {},     make_destination<Kind::kOutPlanes>(operands.out),
                                   plan, slices, transform};
  for (int plane = 0; plane < Kind::kPlanes; ++plane) {
    product.a[plane] = make_batch_map(operands.a[plane],
                                      (kTransposedA ? hopper::kWarpgroupRows : plan.rows) / plan.sharing_a());
    product.b[plane] = make_batch_map(
        operands.b[plane], (kTransposedB ? hopper::kWarpgroupRows : plan.tile.columns) / plan.sharing_b());
  }
  const auto kernel = kernel_for<Kind, Transform>(plan.tile);
  allow_shared_bytes(kernel, hopper::kMostSharedBytes);
  const LaunchShape shape{static_cast<unsigned>(plan.blocks),
                          static_cast<unsigned>(plan.tile.threads(Kind::kPromotes)),
                          static_cast<size_t>(plan.shared_bytes()),
                          plan.cluster() > 1 ? static_cast<unsigned>(plan.cluster()) : 0, dependent_launch};
  return [=] { launch_kernel(kernel, shape, stream, product); };
}

}  // namespace kb::gemm
