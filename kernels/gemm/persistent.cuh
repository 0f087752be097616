// A persistent, warp-specialised matrix product for Hopper, bound by the tensor cores.
//
// One block stays on each SM and walks over tiles. Two producer warps keep a ring of stages full through
// TMA, running ahead into the next tile while the consumer warpgroups finish this one. Blocks
// that need the same tiles of an operand take turns to multicast them, which keeps L2 off the critical
// path. Where there are too few tiles for the SMs, the blocks of a cluster split one tile's K instead.
//
// With two planes, each matrix is the sum of a high and a low bf16 part, and the three products that matter
// run as one over a joined K. That is nearly fp32, at a third of the bf16 rate.
#pragma once

#include "gemm/consumer.cuh"
#include "gemm/producer.cuh"

namespace kb::gemm {

template <int kPlanes, int kOutPlanes = kPlanes>
struct Operands {
  std::array<Matrix, kPlanes> a;
  std::array<Matrix, kPlanes> b;
  std::array<Matrix, kOutPlanes> out;
};

// One thread creates a barrier at a time, so each warp of the first warpgroup takes a quarter. It creates
// them used or not, since that is quicker than a loop.
__device__ inline void create_barriers(const TilePlan& plan, const Pipeline& pipeline, int warp,
                                       int readers) {
  constexpr int kEach = 2 * kMostStages / kConsumerWarps;
  if (warp >= kConsumerWarps || !hopper::elect_one()) return;
  const int arrivals = warp * kEach < kMostStages ? kProducerWarps : plan.sharing() * readers;
#pragma unroll
  for (int i = 0; i < kEach; ++i) pipeline.filled[warp * kEach + i].init(arrivals);
  if (plan.splits > 1) {
#pragma unroll
    for (int reader = 0; reader < readers; ++reader)
      pipeline.inbox_filled[reader * kConsumerWarps + warp].init(1);
  }
  hopper::publish_barriers();
}

template <class Kind, int kRows, bool kPingPong, class Transform>
__global__ void __launch_bounds__(Frame{kRows, kPingPong}.threads(Kind::kRepertoire), 1)
    run_product(const __grid_constant__ Product<Kind, Transform> product) {
  constexpr Frame kFrame{kRows, kPingPong};
  constexpr int kWarps = kFrame.consumer_warps();
  constexpr int kThreads = kFrame.threads(Kind::kRepertoire);
  constexpr bool kMovesRegisters = kFrame.needs_producers_registers(Kind::kRepertoire);
  // Together they fill an SM.
  constexpr int kConsumerRegisters = kFrame.warpgroups() == 3 ? 160 : 232;
  constexpr int kProducerRegisters = kFrame.warpgroups() == 3 ? 32 : 40;
  extern __shared__ __align__(hopper::kSwizzleAlignment) char shared[];
  product.head_start.template prefetch<kWarps * kWarp>(blockIdx.x);
  const int warp = hopper::uniform_warp();
  const int operand = warp - kWarps;
  const bool is_producer = operand >= 0 && operand < kProducerWarps;
  if (is_producer) hopper::prefetch_map(product.maps[operand][0]);
  const TilePlan& plan = product.plan;
  const uint32_t stages = hopper::shared_address(shared);
  const hopper::Barrier barriers{stages + product.barrier_offset};
  const Pipeline pipeline{stages, barriers, barriers[kMostStages], barriers[2 * kMostStages]};
  const TileWalk walk(product.grid, plan, blockIdx.x);
  const auto wait_for_barriers = [&](bool frees_inbox) {
    if (plan.sharing() > 1) return hopper::cluster_arrive(), hopper::cluster_wait();
    hopper::sync_named(0, kThreads);
    if (plan.splits > 1 && frees_inbox) hopper::cluster_arrive();
  };

  if (operand >= 0) {
    Producer producer(product, pipeline, walk, operand % kProducerWarps);
    wait_for_barriers(true);
    if constexpr (kMovesRegisters) hopper::lower_registers<kProducerRegisters>();
    // Nothing is stored before these loads are in, so no other thread need wait for the previous kernel.
    if (is_producer && hopper::elect_one()) {
      if ((product.dependent_operands >> operand & 1) != 0)
        hopper::wait_for_previous_kernel(), hopper::let_next_kernel_start();
      producer.run();
      if (product.dependent_operands == 0) hopper::let_next_kernel_start();
    }
    __syncwarp();
    if (plan.splits > 1) hopper::cluster_wait();
  } else {
    create_barriers(plan, pipeline, warp, kPingPong ? 1 : kFrame.warpgroups());
    wait_for_barriers(!plan.inbox_reuses_stages);
    if constexpr (kMovesRegisters) hopper::raise_registers<kConsumerRegisters>();
    Consumer<Kind, kRows, kPingPong, Transform>(product, pipeline, walk, warp).run();
  }
}

template <class Kind, class Transform, size_t kIndex = 0>
auto kernel_for(Frame frame) -> void (*)(Product<Kind, Transform>) {
  if constexpr (kIndex == kFrames.size()) {
    throw Unsupported("no kernel is built for tiles of ", frame.rows, " rows");
  } else {
    constexpr Frame kFrame = kFrames[kIndex];
    if constexpr (kFrame.is_built_for(Kind::kRepertoire) &&
                  (Kind::kOnlyColumns == 0 ||
                   kFrame.has_width(with_few_widths(Kind::kRepertoire), Kind::kOnlyColumns))) {
      if (frame == kFrame) return run_product<Kind, kFrame.rows, kFrame.ping_pong, Transform>;
    }
    return kernel_for<Kind, Transform, kIndex + 1>(frame);
  }
}

inline Feed feed_of_a(const TilePlan& plan) {
  return {0, plan.rows * kTileRowBytes, plan.sharing_a, (1U << plan.sharing_a) - 1};
}

inline Feed feed_of_b(const TilePlan& plan) {
  Feed feed{plan.rows * kTileRowBytes, plan.columns * kTileRowBytes, plan.sharing_b, 0};
  for (int row = 0; row < plan.sharing_b; ++row) feed.ranks |= 1U << (row * plan.sharing_a);
  return feed;
}

inline unsigned dependent_operands(Follows follows, const TilePlan& plan) {
  if (follows == Follows::writer_of_a) return plan.swaps ? 0b10 : 0b01;
  return follows == Follows::writer_of_both ? 0b11 : 0;
}

// A product that starts while another kernel runs finds memory busy.
inline HeadStart head_start_on(const Matrix& a, const Matrix& b, const TilePlan& plan, Follows follows) {
  if (follows != Follows::anything) return {};
  const auto rows_of = [](const Matrix& operand) {
    return HeadStart::Rows{operand.data, static_cast<int64_t>(bytes_of(operand.dtype, operand.row_pitch())),
                           static_cast<unsigned>(operand.count * operand.rows)};
  };
  return {rows_of(a), rows_of(b), static_cast<unsigned>(plan.prefetched_slices),
          static_cast<unsigned>(plan.blocks)};
}

template <class Kind, class Transform>
Launch bind_product(Operands<Kind::kPlanes, Kind::kOutPlanes> operands, const TilePlan& plan,
                    const Transform& transform, Follows follows, Stream stream) {
  constexpr bool kTransposedA = Kind::kTransposed == Transposed::both;
  constexpr bool kTransposedB = Kind::kTransposed != Transposed::neither;
  if (plan.swaps) std::swap(operands.a, operands.b);
  const int64_t depth = kTransposedA ? operands.a[0].rows : operands.a[0].columns;
  const auto slices =
      static_cast<int>(ceil_div(depth * sizeof(typename Kind::In), kTileRowBytes * plan.parts));
  const auto out = make_destination<Kind::kOutPlanes>(operands.out, plan);
  Product<Kind, Transform> product{
      .head_start = head_start_on(operands.a[0], operands.b[0], plan, follows),
      .plan = plan,
      .grid = {out.rows, out.columns, static_cast<int>(operands.out[0].count), plan},
      .slices = slices,
      .dependent_operands = dependent_operands(follows, plan),
      .stage_bytes = plan.stage_bytes(),
      .barrier_offset = plan.barrier_offset(),
      .feeds = {feed_of_a(plan), feed_of_b(plan)},
      .transform = transform,
      .out = out,
      .maps = {}};
  const auto map_of = [&](const Matrix& operand, int box_rows) {
    TensorMapSpec spec = batch_of_tiles(operand, box_rows);
    spec.rounds_to_tf32 = std::is_same_v<typename Kind::In, float>;
    spec.promotes_to_256_bytes = plan.fetches_two_slices;
    return make_tensor_map(spec);
  };
  for (int plane = 0; plane < Kind::kPlanes; ++plane) {
    product.maps[0][plane] = map_of(operands.a[plane], kTransposedA ? hopper::kWarpgroupRows : plan.rows);
    product.maps[1][plane] = map_of(operands.b[plane], kTransposedB ? hopper::kWarpgroupRows : plan.columns);
  }
  const auto kernel = kernel_for<Kind, Transform>(plan.frame);
  allow_shared_bytes(kernel, hopper::kMostSharedBytes);
  const LaunchShape shape{
      static_cast<unsigned>(plan.blocks), static_cast<unsigned>(plan.frame.threads(Kind::kRepertoire)),
      static_cast<size_t>(plan.shared_bytes()),
      plan.cluster() > 1 ? static_cast<unsigned>(plan.cluster()) : 0, follows != Follows::anything};
  return [=] { launch_kernel(kernel, shape, stream, product); };
}

}  // namespace kb::gemm
