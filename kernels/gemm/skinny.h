// The GEMM of few rows of a, or of small operands: its plans and its launcher.
#pragma once

#include <vector>

#include "common/tiling.h"
#include "gemm/gemm.h"

namespace kb::gemm {

// mma's shape. Rows of b are its rows, so that rows of a, the tokens, pad only to a multiple of 8.
constexpr int kSkinnyColumns = 16;
constexpr int kFragmentTokens = 8;

constexpr int kMaxSkinnyWarps = 16;
constexpr int kLineBytes = 128;
// Of one warp: its lines at once, times its fragments of tokens. Registers hold no more.
constexpr int kMaxLinesInFlight = 4;

struct SkinnyPlan {
  int warps = 4;  // that take the lines of K in turn. Only this decides the order of the additions
  int tokens = kFragmentTokens;  // of a block: up to two fragments
  int columns = kSkinnyColumns;  // of a block, at most
  int lines_at_once = 1;         // 1, 2 or 4

  int fragments() const { return ceil_div(tokens, kFragmentTokens); }
  std::string text() const { return concat("skinny ", tokens, 'x', columns, ", ", warps, " warps"); }
};

// It adds in another order than the persistent GEMM, so this rule chooses between them, and no clock.
bool suits_skinny(const Sizes& sizes);
// All give the same bits.
std::vector<SkinnyPlan> list_skinny_plans(const Sizes& sizes, int multiprocessors);

void launch_skinny(const Sizes& sizes, const Tensors& tensors, const SkinnyPlan& plan, Stream stream);

}  // namespace kb::gemm
