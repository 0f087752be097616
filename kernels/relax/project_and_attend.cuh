// Attention in the epilogue of its own projection, so that q, k and v never go to memory. A block multiplies
// one whole sequence by one head's weights. Two blocks share an SM, so one's MMAs overlap the other's
// softmax.
#pragma once

#include "relax/attention.cuh"
#include "tile/pipeline.cuh"

namespace kb::relax::attention {

constexpr int kProjectedHead = 32;
constexpr int kProjectedColumns = 3 * kProjectedHead;  // k, v and q
constexpr int kProjectionStages = 2;
constexpr int kProjectionStageBytes = (kSpan + kProjectedColumns) * kTileRowBytes;
constexpr int kProjectionBytes = kProjectionStages * (kProjectionStageBytes + 2 * hopper::Barrier::kBytes);

// A block takes as long for any sequence of one span, so this needs long ones, and enough to fill the GPU.
inline bool suits_projection(const Sizes& sizes, int multiprocessors) {
  return sizes.head_size() == kProjectedHead && sizes.length > kSpan * 3 / 4 && sizes.length <= kSpan &&
         int64_t{sizes.batch} * sizes.heads >= 2 * int64_t{multiprocessors};
}

struct Projection {
  CUtensorMap tokens;
  CUtensorMap weights;
  Sizes sizes;
  const float* bias;
  float query_scale;
  Bf16Parts<1> wide;
};

// A warpgroup has an early and a late WGMMA tile, so that both have equal work under the mask.
__device__ inline int own_wgmma_tile(int warp, int turn) { return turn == 0 ? warp / 4 : 3 - warp / 4; }

// The first warp is the producer too, since a third warpgroup would take the accumulators' registers.
__device__ __forceinline__ void project(const Projection& job, uint32_t shared, int first_token, int column,
                                        float (&accumulators)[2][kProjectedColumns / 2]) {
  constexpr int kDepth = kTileRowBytes / 2;
  const int warp = hopper::uniform_warp();
  const hopper::Barrier full{shared + kProjectionStages * kProjectionStageBytes};
  tile::Pipeline reading(full, full[kProjectionStages], kProjectionStages);
  tile::Pipeline filling = reading;
  const int k_blocks = ceil_div(job.sizes.width, kDepth);
  const auto load = [&](int k_block) {
    if (warp > 0 || k_block >= k_blocks) return;
    filling.wait_until_empty();
    if (hopper::elect_one()) {
      const uint32_t stage = shared + filling.stage() * kProjectionStageBytes;
      filling.full().arrive_expecting(kProjectionStageBytes);
      hopper::load_tile(stage, job.tokens, first_token, k_block * kDepth, filling.full());
      for (const int section : {kKeysAt, kValuesAt, kQueriesAt}) {
        hopper::load_tile(stage + (kSpan + section * kProjectedHead) * kTileRowBytes, job.weights,
                          section * job.sizes.width + column, k_block * kDepth, filling.full());
      }
    }
    __syncwarp();
    filling.advance();
  };
  if (threadIdx.x == 0) {
    for (int i = 0; i < 2 * kProjectionStages; ++i)
      full[i].init(i < kProjectionStages ? 1 : kThreads / kWarp);
    hopper::publish_barriers();
  }
  __syncthreads();
  for (int k_block = 0; k_block < kProjectionStages; ++k_block) load(k_block);
#pragma unroll 1
  for (int k_block = 0; k_block < k_blocks; ++k_block, reading.advance()) {
    const uint32_t stage = shared + reading.stage() * kProjectionStageBytes;
    reading.wait_until_full();
#pragma unroll
    for (int turn = 0; turn < 2; ++turn) {
      hopper::start_wgmma<bf16, kProjectedColumns>(
          accumulators[turn], stage + own_wgmma_tile(warp, turn) * hopper::kWgmmaTileBytes,
          stage + kSpan * kTileRowBytes, k_block > 0);
    }
    hopper::wait_for_wgmma<0>();
    if (threadIdx.x % kWarp == 0) reading.empty().arrive();
    load(k_block + kProjectionStages);
  }
#pragma unroll
  for (auto& of_turn : accumulators) hopper::pin<kProjectedColumns / 2>(of_turn);
}

// A thread's share of two rows of k, v or q, as two operands of mma.sync.
struct HeadOperands {
  uint32_t words[2][4];
};

// Adds the bias. Keys and queries are then divided by their RMS.
template <int kSection>
__device__ __forceinline__ HeadOperands finish_head(const Projection& job, float* accumulators, int column) {
  constexpr int kCount = kProjectedHead / 2;
  float* values = accumulators + kSection * kCount;
  const float* bias = job.bias + kSection * job.sizes.width + column + threadIdx.x % 4 * 2;
  float squares[2] = {};
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    values[i] += __ldg(bias + i / 4 * 8 + i % 2);
    squares[i / 2 % 2] += values[i] * values[i];
  }
  float factors[2] = {1, 1};
#pragma unroll
  for (int row = 0; kSection != kValuesAt && row < 2; ++row) {
    factors[row] = rsqrtf(sum_lanes<4>(squares[row]) / kProjectedHead + kHeadNormEps) *
                   (kSection == kQueriesAt ? job.query_scale : 1);
  }
  HeadOperands head;
#pragma unroll
  for (int i = 0; i < kCount / 2; ++i)
    head.words[i / 4][i % 4] =
        Pack<bf16, 2>::from({values[2 * i] * factors[i % 2], values[2 * i + 1] * factors[i % 2]}).words[0];
  return head;
}

// It starts once the kernel before it has seen the normalised tokens, and so waits for that only as it ends.
static __global__ void __launch_bounds__(kThreads, 2)
    project_and_attend(const __grid_constant__ Projection job) {
  using Shared = Layout<kProjectedHead, 1>;
  extern __shared__ __align__(hopper::kSwizzleAlignment) char projection_memory[];
  const uint32_t shared = hopper::shared_address(projection_memory);
  const int first_token = static_cast<int>(blockIdx.x) / job.sizes.heads * job.sizes.length;
  const int column = static_cast<int>(blockIdx.x) % job.sizes.heads * kProjectedHead;
  const int warp = hopper::uniform_warp();
  const auto first_row = [&](int turn) {
    return own_wgmma_tile(warp, turn) * hopper::kWarpgroupRows + warp % 4 * kTile;
  };
  float accumulators[2][kProjectedColumns / 2];
  project(job, shared, first_token, column, accumulators);
  hopper::let_next_kernel_start();

  // The keys and values take the place of the stages.
  __syncthreads();
  HeadOperands queries[2];
#pragma unroll
  for (int turn = 0; turn < 2; ++turn) {
    const unsigned lane = threadIdx.x % kWarp;
    const auto store = [&](uint32_t rows, const HeadOperands& head) {
      const uint32_t own = rows + (first_row(turn) + lane % 16) * Shared::kRowBytes + lane / 16 * 16;
      hopper::store_matrices<false>(own, head.words[0]);
      hopper::store_matrices<false>(own + 2 * kTile, head.words[1]);
    };
    store(shared, finish_head<kKeysAt>(job, accumulators[turn], column));
    store(shared + Shared::kValuesOffset, finish_head<kValuesAt>(job, accumulators[turn], column));
    queries[turn] = finish_head<kQueriesAt>(job, accumulators[turn], column);
  }
  __syncthreads();
#pragma unroll
  for (int turn = 0; turn < 2; ++turn) {
    QueryTile<kProjectedHead, 1> tile{first_row(turn), {}};
    memcpy(tile.query, queries[turn].words, sizeof tile.query);
    if (tile.first < job.sizes.length) tile.attend_span(shared, 0);
    tile.store(job.wide, first_token, kQueriesAt * job.sizes.width + column, job.sizes.length);
  }
  hopper::wait_for_previous_kernel();
}

}  // namespace kb::relax::attention
