// What a kernel of the persistent product is compiled for, and what it is launched with.
#pragma once

#include "common/l2_prefetch.cuh"
#include "gemm/tile_walk.h"
#include "gemm/warp_writer.cuh"

namespace kb::gemm {

using hopper::Transposed;

// A plain kind has no fine widths, split K or swapped operands, for a caller whose epilogue is costly to
// compile.
enum class Build { full, plain, for_parts };

constexpr Repertoire repertoire_in(Build build, DType operand, DType result, Transposed transposed) {
  if (build == Build::plain) return {};
  if (build == Build::for_parts) return repertoire_for_parts(operand);
  return repertoire_for(operand, result, transposed != Transposed::neither);
}

template <class Operand, class Result, int kOperandPlanes = 1, Transposed kOperands = Transposed::neither,
          Build kBuild = Build::full>
struct Kind {
  using In = Operand;
  using Out = Result;
  using Sum = std::conditional_t<std::is_same_v<Out, int>, int, float>;
  static constexpr int kPlanes = kOperandPlanes;
  static constexpr int kOutPlanes = sizeof(Out) == 2 ? kPlanes : 1;
  static constexpr Transposed kTransposed = kOperands;
  static constexpr Repertoire kRepertoire = repertoire_in(kBuild, dtype_of<In>(), dtype_of<Out>(), kOperands);
  static constexpr int kOnlyColumns = 0;  // for any width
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
  int sharing;
  unsigned ranks;  // a bit for each block that shares with the first
};

template <class Kind, class Transform>
struct Product {
  HeadStart head_start;
  TilePlan plan;
  TileGrid grid;
  int slices;                   // of K, in one plane and one part
  unsigned dependent_operands;  // a bit for each whose producer waits for the previous kernel
  int stage_bytes;
  int barrier_offset;
  Feed feeds[kProducerWarps];  // a, then b
  Transform transform;
  Destination<Kind::kOutPlanes> out;
  CUtensorMap maps[kProducerWarps][Kind::kPlanes];

  __device__ Slices own_slices(const TileWalk& walk) const {
    constexpr int kAtOnce = Kind::kRepertoire.slices_at_once();
    return walk.own_slices(slices, kAtOnce);
  }
};

struct Pipeline {
  uint32_t stages;
  hopper::Barrier filled;
  hopper::Barrier drained;
  hopper::Barrier inbox_filled;  // one for each consumer warp
};

}  // namespace kb::gemm
