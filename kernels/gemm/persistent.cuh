// A persistent, warp-specialised GEMM for Hopper, bound by the tensor cores.
//
// One block stays on each SM and walks over tiles. Two producer warps keep a ring of stages full through
// TMA, running ahead into the next tile while the consumer warpgroups finish this one. Blocks
// that need the same tiles of an operand take turns to multicast them, which keeps L2 off the critical
// path. Where there are too few tiles for the SMs, the blocks of a cluster split one tile's K instead.
//
// In bf16x3, each matrix is the sum of a high and a low bf16 part, and the three GEMMs that matter
// run as one over a joined K. That is nearly fp32, at a third of the bf16 rate.
#pragma once

#include "gemm/consumer.cuh"
#include "gemm/producer.cuh"

namespace kb::gemm {

template <int kBf16Parts, int kOutBf16Parts = kBf16Parts>
struct Operands {
  std::array<Matrix, kBf16Parts> a;
  std::array<Matrix, kBf16Parts> b;
  std::array<Matrix, kOutBf16Parts> out;
};

// One thread creates a barrier at a time, so each warp of the first warpgroup takes a quarter. It creates
// them used or not, since that is quicker than a loop.
__device__ inline void create_barriers(const TilePlan& plan, const SharedMemory& shared, int warp,
                                       int readers, int arrivals_of_a_reader) {
  constexpr int kEach = 2 * kMaxStages / kConsumerWarps;
  if (warp >= kConsumerWarps || !hopper::elect_one()) return;
  const int arrivals =
      warp * kEach < kMaxStages ? kProducerWarps : plan.multicast_size() * readers * arrivals_of_a_reader;
#pragma unroll
  for (int i = 0; i < kEach; ++i) shared.full[warp * kEach + i].init(arrivals);
  if (plan.cluster_splits > 1) {
#pragma unroll
    for (int reader = 0; reader < readers; ++reader)
      shared.reduction_full[reader * kConsumerWarps + warp].init(1);
  }
  hopper::publish_barriers();
}

// By the whole block. A lane of the first warp counts the tiles of each of 32 groups.
template <int kRows>
__device__ void fill_group_table(const GroupTable& table, const int* offsets) {
  for (auto i = static_cast<int>(threadIdx.x); i <= table.groups; i += static_cast<int>(blockDim.x))
    table.first_rows[i] = __ldg(offsets + i);
  __syncthreads();
  int before = 0;
  for (int first = 0; threadIdx.x < kWarp && first <= table.groups; first += kWarp) {
    const int group = first + static_cast<int>(threadIdx.x);
    const int own =
        group < table.groups ? ceil_div(table.first_rows[group + 1] - table.first_rows[group], kRows) : 0;
    const int through_own = before + sum_through_lane(own);
    if (group <= table.groups) table.first_tile_rows[group] = through_own - own;
    before = __shfl_sync(~0U, through_own, kWarp - 1);
  }
  __syncthreads();
}

template <class Kind, int kRows, class Epilogue>
__device__ __forceinline__ typename Kind::Walk start_walk(const GemmParams<Kind, Epilogue>& params,
                                                          char* shared) {
  if constexpr (Kind::kTraits.is_grouped) {
    int* first = reinterpret_cast<int*>(shared + params.plan.group_table_offset());
    const GroupTable table{first, first + params.extras.groups + 1, params.extras.groups};
    fill_group_table<kRows>(table, params.extras.offsets);
    return {params.grid, params.plan, blockIdx.x, table};
  } else {
    return {params.grid, params.plan, blockIdx.x};
  }
}

template <class Kind, int kRows, bool kPingPong, class Epilogue>
__global__ void __launch_bounds__(CtaTile{kRows, kPingPong}.threads(Kind::kTraits), 1)
    persistent_gemm(const __grid_constant__ GemmParams<Kind, Epilogue> params) {
  constexpr CtaTile kCtaTile{kRows, kPingPong};
  constexpr int kWarps = kCtaTile.consumer_warps();
  constexpr int kThreads = kCtaTile.threads(Kind::kTraits);
  constexpr bool kMovesRegisters = kCtaTile.needs_producers_registers(Kind::kTraits);
  // Together they fill an SM.
  constexpr int kConsumerRegisters = kCtaTile.warpgroups() == 3 ? 160 : 232;
  constexpr int kProducerRegisters = kCtaTile.warpgroups() == 3 ? 32 : 40;
  extern __shared__ __align__(hopper::kSwizzleAlignment) char shared[];
  params.l2_prefetch.template prefetch<kWarps * kWarp>(blockIdx.x);
  const int warp = hopper::uniform_warp();
  const int operand = warp - kWarps;
  const bool is_producer = operand >= 0 && operand < kProducerWarps;
  if (is_producer) hopper::prefetch_map(params.maps[operand][0]);
  const TilePlan& plan = params.plan;
  const uint32_t stages = hopper::shared_address(shared);
  const hopper::Barrier barriers{stages + params.barrier_offset};
  const SharedMemory memory{stages, barriers, barriers[kMaxStages], barriers[2 * kMaxStages],
                            barriers[kBarriers].address};
  const auto walk = start_walk<Kind, kRows>(params, shared);
  const auto wait_for_barriers = [&](bool frees_reduction_buffer) {
    if (plan.multicast_size() > 1) return hopper::cluster_arrive(), hopper::cluster_wait();
    hopper::sync_named(0, kThreads);
    if (plan.cluster_splits > 1 && frees_reduction_buffer) hopper::cluster_arrive();
  };

  if (operand >= 0) {
    Producer producer(params, memory, walk, operand % kProducerWarps);
    wait_for_barriers(true);
    if constexpr (kMovesRegisters) hopper::lower_registers<kProducerRegisters>();
    // Nothing is stored before these loads are in, so no other thread need wait for the previous kernel.
    if (is_producer && hopper::elect_one()) {
      if ((params.dependent_operands >> operand & 1) != 0)
        hopper::wait_for_previous_kernel(), hopper::let_next_kernel_start();
      producer.run();
      if (params.dependent_operands == 0) hopper::let_next_kernel_start();
    }
    __syncwarp();
    if (plan.cluster_splits > 1) hopper::cluster_wait();
  } else {
    create_barriers(plan, memory, warp, kPingPong ? 1 : kCtaTile.warpgroups(),
                    Kind::kTraits.scales_k_blocks ? kConsumerWarps : 1);
    wait_for_barriers(!plan.reduction_buffer_reuses_stages);
    if constexpr (kMovesRegisters) hopper::raise_registers<kConsumerRegisters>();
    Consumer<Kind, kRows, kPingPong, Epilogue>(params, memory, walk, warp).run();
  }
}

template <class Kind, class Epilogue, size_t kIndex = 0>
auto kernel_for(CtaTile cta_tile) -> void (*)(GemmParams<Kind, Epilogue>) {
  if constexpr (kIndex == kCtaTiles.size()) {
    throw Unsupported("no kernel is built for tiles of ", cta_tile.rows, " rows");
  } else {
    constexpr CtaTile kCtaTile = kCtaTiles[kIndex];
    if constexpr (kCtaTile.is_built_for(Kind::kTraits) &&
                  (Kind::kOnlyColumns == 0 ||
                   kCtaTile.has_width(with_few_widths(Kind::kTraits), Kind::kOnlyColumns))) {
      if (cta_tile == kCtaTile) return persistent_gemm<Kind, kCtaTile.rows, kCtaTile.ping_pong, Epilogue>;
    }
    return kernel_for<Kind, Epilogue, kIndex + 1>(cta_tile);
  }
}

inline Feed feed_of_a(const TilePlan& plan) {
  return {0, plan.rows * kTileRowBytes, plan.multicast_a, (1U << plan.multicast_a) - 1};
}

inline Feed feed_of_b(const TilePlan& plan) {
  Feed feed{plan.rows * kTileRowBytes, plan.columns * kTileRowBytes, plan.multicast_b, 0};
  for (int row = 0; row < plan.multicast_b; ++row) feed.ranks |= 1U << (row * plan.multicast_a);
  return feed;
}

inline unsigned dependent_operands(DependentLaunch dependent_launch, const TilePlan& plan) {
  if (dependent_launch == DependentLaunch::after_writer_of_a) return plan.swaps ? 0b10 : 0b01;
  return dependent_launch == DependentLaunch::after_writer_of_both ? 0b11 : 0;
}

// A GEMM that starts while another kernel runs finds memory busy.
inline L2Prefetch l2_prefetch_of(const Matrix& a, const Matrix& b, const TilePlan& plan,
                                 DependentLaunch dependent_launch) {
  if (dependent_launch != DependentLaunch::none) return {};
  const auto rows_of = [](const Matrix& operand) {
    return L2Prefetch::Rows{operand.data, static_cast<int64_t>(bytes_of(operand.dtype, operand.row_pitch())),
                            static_cast<unsigned>(operand.count * operand.rows)};
  };
  return {rows_of(a), rows_of(b), static_cast<unsigned>(plan.prefetched_k_blocks),
          static_cast<unsigned>(plan.blocks)};
}

template <class Kind, class Epilogue>
Launch bind_gemm(Operands<Kind::kBf16Parts, Kind::kOutBf16Parts> operands, const TilePlan& plan,
                 const Epilogue& epilogue, DependentLaunch dependent_launch, Stream stream,
                 const Extras& extras = {}) {
  constexpr bool kTransposedA = Kind::kTransposed == Transposed::both;
  constexpr bool kTransposedB = Kind::kTransposed != Transposed::neither;
  if (plan.swaps) std::swap(operands.a, operands.b);
  const int64_t depth = kTransposedA ? operands.a[0].rows : operands.a[0].columns;
  const auto k_blocks =
      static_cast<int>(ceil_div(depth * sizeof(typename Kind::In), kTileRowBytes * plan.workspace_splits));
  const auto out = make_destination<Kind::kOutBf16Parts>(operands.out, plan);
  GemmParams<Kind, Epilogue> params{
      .l2_prefetch = l2_prefetch_of(operands.a[0], operands.b[0], plan, dependent_launch),
      .plan = plan,
      .grid = {out.rows, out.columns, static_cast<int>(operands.out[0].count), plan},
      .k_blocks = k_blocks,
      .dependent_operands = dependent_operands(dependent_launch, plan),
      .stage_bytes = plan.stage_bytes(),
      .barrier_offset = plan.barrier_offset(),
      .feeds = {feed_of_a(plan), feed_of_b(plan)},
      .epilogue = epilogue,
      .out = out,
      .maps = {},
      .extras = extras};
  const auto map_of = [&](const Matrix& operand, int box_rows) {
    TensorMapSpec spec = batch_of_tiles(operand, box_rows);
    spec.rounds_to_tf32 = std::is_same_v<typename Kind::In, float>;
    spec.promotes_to_256_bytes = plan.fetches_two_k_blocks;
    return make_tensor_map(spec);
  };
  for (int bf16_part = 0; bf16_part < Kind::kBf16Parts; ++bf16_part) {
    params.maps[0][bf16_part] =
        map_of(operands.a[bf16_part], kTransposedA ? hopper::kWarpgroupRows : plan.rows);
    params.maps[1][bf16_part] =
        map_of(operands.b[bf16_part], kTransposedB ? hopper::kWarpgroupRows : plan.columns);
  }
  const auto kernel = kernel_for<Kind, Epilogue>(plan.cta_tile);
  allow_shared_bytes(kernel, hopper::kMaxSharedBytes);
  const LaunchShape shape{static_cast<unsigned>(plan.blocks),
                          static_cast<unsigned>(plan.cta_tile.threads(Kind::kTraits)),
                          static_cast<size_t>(plan.shared_bytes()),
                          plan.cluster() > 1 ? static_cast<unsigned>(plan.cluster()) : 0,
                          dependent_launch != DependentLaunch::none};
  return [=] { launch_kernel(kernel, shape, stream, params); };
}

}  // namespace kb::gemm
