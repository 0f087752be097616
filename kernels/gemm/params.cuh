// What a kernel of the persistent GEMM is compiled for, and what it is launched with.
#pragma once

#include "gemm/block_scales.h"
#include "gemm/tile_walk.h"
#include "gemm/warp_writer.cuh"
#include "tile/l2_prefetch.cuh"
#include "tile/pipeline.cuh"

namespace kb::gemm {

using hopper::Transposed;

// A plain kind has no fine widths, split K or swapped operands, for a caller whose epilogue is costly to
// compile.
enum class Build { full, plain, for_workspace_splits, block_scaled, grouped };

constexpr KernelTraits traits_in(Build build, DType operand, DType result, Transposed transposed) {
  if (build == Build::plain) return {};
  if (build == Build::for_workspace_splits) return traits_for_workspace_splits(operand);
  if (build == Build::block_scaled) return kBlockScaledTraits;
  if (build == Build::grouped) return traits_for_groups(operand);
  return traits_for(operand, result, transposed != Transposed::neither);
}

template <class Operand, class Result, int kOperandBf16Parts = 1, Transposed kOperands = Transposed::neither,
          Build kBuild = Build::full>
struct Kind {
  using In = Operand;
  using Out = Result;
  using Accumulator = std::conditional_t<std::is_same_v<Out, int>, int, float>;
  static constexpr int kBf16Parts = kOperandBf16Parts;
  static constexpr int kOutBf16Parts = sizeof(Out) == 2 ? kBf16Parts : 1;
  static constexpr Transposed kTransposed = kOperands;
  static constexpr KernelTraits kTraits = traits_in(kBuild, dtype_of<In>(), dtype_of<Out>(), kOperands);
  static constexpr int kOnlyColumns = 0;  // for any width
  using Walk = std::conditional_t<kTraits.is_grouped, GroupWalk, TileWalk>;
};

// Its kernels take tiles of one width, and so are a fraction of the size.
template <class AnyWidth, int kColumns>
struct OfOneWidth : AnyWidth {
  static constexpr int kOnlyColumns = kColumns;
};

// What one producer warp loads into each stage.
struct Feed {
  int offset;  // in a stage
  int bytes;
  int multicast_size;
  unsigned ranks;  // a bit for each block that shares with the first
};

// What only a block-scaled or a grouped GEMM has.
struct Extras {
  PreparedScales scales{};
  const int* offsets = nullptr;
  int groups = 0;
};

template <class Kind, class Epilogue>
struct GemmParams {
  L2Prefetch l2_prefetch;
  TilePlan plan;
  TileGrid grid;
  int k_blocks;                 // of K, in one bf16 part and one workspace split
  unsigned dependent_operands;  // a bit for each whose producer waits for the previous kernel
  int stage_bytes;
  int barrier_offset;
  Feed feeds[kProducerWarps];  // a, then b
  Epilogue epilogue;
  Destination<Kind::kOutBf16Parts> out;
  CUtensorMap maps[kProducerWarps][Kind::kBf16Parts];
  Extras extras;

  __device__ KBlocks own_k_blocks(const CellWalk& walk) const {
    constexpr int kAtOnce = Kind::kTraits.k_blocks_at_once();
    return walk.own_k_blocks(k_blocks, kAtOnce);
  }
};

struct SharedMemory {
  uint32_t stages;
  hopper::Barrier full;
  hopper::Barrier empty;
  hopper::Barrier reduction_full;  // one for each consumer warp
  uint32_t scales;

  __device__ tile::Pipeline pipeline(const TilePlan& plan) const {
    return {full, empty, static_cast<uint32_t>(plan.stages)};
  }
};

}  // namespace kb::gemm
