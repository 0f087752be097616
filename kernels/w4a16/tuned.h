// The tuned w4a16. The weights are the wide operand of mma.sync, and are repacked so that a lane reads its
// own fragments. A block takes a run of outputs for up to 64 tokens. Teams of its warps take the k-blocks in
// turn, each through its own ring of cp.async stages, and a team's warps share its activations.
#pragma once

#include "w4a16/w4a16.h"

namespace kb::w4a16 {

constexpr int kTileOutputs = 16;
constexpr int kTileTokens = 8;
constexpr int kBlockDepth = 128;  // of a k-block: two 16-byte words of a tile's weights for each lane
constexpr int kLevelBytes = kTileOutputs * kBlockDepth / 2;  // of one tile in a k-block
constexpr int kGroupBytes = kTileOutputs * 4;                // of one tile in a group
constexpr int kTokenBytes = kBlockDepth * 2;
constexpr int kStages = 3;
constexpr int kMaxOutputTiles = 4;
constexpr int kMaxTokenTiles = 8;
constexpr int kMaxWarpTiles = 16;  // of outputs times those of tokens

// The repacked weights are a record for each k-block of each tile: its levels, and then its groups.
KB_HD inline int record_bytes(const Sizes& sizes) {
  return kLevelBytes + kBlockDepth / sizes.group * kGroupBytes;
}

inline int64_t count_records(const Sizes& sizes) {
  return ceil_div(int64_t{sizes.n}, kTileOutputs) * ceil_div(sizes.k, kBlockDepth);
}

// Many accumulators need more than the 128 registers that 16 warps have. With few tokens, more than 12 only
// lengthen the start and the end.
constexpr int max_warps(int output_tiles, int token_tiles) {
  if (token_tiles == 1) return 12;
  const int tiles = output_tiles * token_tiles;
  return tiles <= 6 || output_tiles == 1 ? 16 : tiles <= 8 || output_tiles == 2 ? 12 : 8;
}

struct TilePlan {
  int output_tiles;  // of a warp
  int token_tiles;
  int team_warps;
  int teams;

  KB_HD int block_outputs() const { return team_warps * output_tiles * kTileOutputs; }
  KB_HD int block_tokens() const { return token_tiles * kTileTokens; }
};

// A stage has the block's tokens, and then a record for each tile.
struct SharedLayout {
  SharedLayout(const Sizes& sizes, const TilePlan& plan);

  int tokens_bytes;
  int stage_bytes;
  int sums_pitch;  // at the end, the stages hold each team's sums
  int bytes;
};

// It depends on nothing but its arguments, so a shape gives the same bits on every run.
TilePlan choose_plan(const Sizes& sizes, int multiprocessors, int capability);

void launch_repack(const Sizes& sizes, const Weights& weights, void* repacked, Stream stream);
Launch bind_tuned(const Sizes& sizes, const void* a, const void* repacked, void* out, const TilePlan& plan,
                  int capability, Stream stream);

}  // namespace kb::w4a16
