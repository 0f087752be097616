// The tuned w4a16. The weights are the wide operand of mma.sync, and are repacked so that a lane loads its
// own fragments. A block takes a few tiles of 16 outputs for up to 32 tokens, and its warps share K between
// them.
#pragma once

#include <vector>

#include "w4a16/w4a16.h"

namespace kb::w4a16 {

constexpr int kTileOutputs = 16;
constexpr int kTileTokens = 8;
constexpr int kChunkDepth = 64;  // of K: one 16-byte word of weights for each lane
constexpr int kBlockWarps = 8;
constexpr int kMaxOutputTiles = 4;
constexpr int kMaxTokenTiles = 4;

// Of one block. All plans add in the same order, and give the same bits.
struct TilePlan {
  int output_tiles;
  int token_tiles;
};

std::vector<TilePlan> list_plans(const Sizes& sizes);

// Both are arrays of (tiles of outputs, chunks or groups, lanes or quads).
struct Repacked {
  void* levels;
  void* groups;
  size_t bytes;
};

Repacked carve_repacked(const Sizes& sizes, void* base);

void launch_repack(const Sizes& sizes, const Weights& weights, const Repacked& repacked, Stream stream);
void launch_tuned(const Sizes& sizes, const void* a, const Repacked& repacked, void* out,
                  const TilePlan& plan, Stream stream);

}  // namespace kb::w4a16
