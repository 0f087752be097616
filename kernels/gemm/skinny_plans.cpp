// The constants are fitted on an H100, to 378 GEMMs with M up to 128.
#include <set>

#include "gemm/skinny.h"

namespace kb::gemm {
namespace {

int64_t row_bytes(const Sizes& sizes) { return static_cast<int64_t>(bytes_of(sizes.dtype, sizes.k)); }

// As many as let all blocks be resident at once, and then the fewest that take no more lines each.
int count_warps(const Sizes& sizes, int multiprocessors) {
  constexpr int64_t kMinWarps = 4;
  constexpr int64_t kResidentWarps = 32;  // of an SM
  const int64_t lines = ceil_div(row_bytes(sizes), kLineBytes);
  const int64_t blocks =
      int64_t{sizes.batch} * ceil_div(sizes.n, kSkinnyColumns) * ceil_div(sizes.m, 2 * kFragmentTokens);
  const int64_t most =
      std::clamp<int64_t>(kResidentWarps / ceil_div(blocks, multiprocessors), kMinWarps, kMaxSkinnyWarps);
  return static_cast<int>(std::max(ceil_div(lines, ceil_div(lines, most)), kMinWarps));
}

// Whole and half fragments, and the widths that fill whole rounds of the SMs.
std::set<int, std::greater<>> sensible_columns(const Sizes& sizes, int tokens, int multiprocessors) {
  constexpr int kMinColumns = 4;
  std::set<int, std::greater<>> widths{kSkinnyColumns, kSkinnyColumns / 2};
  const int stacked_blocks = sizes.batch * ceil_div(sizes.m, tokens);
  for (const int rounds : {1, 2, 4}) {
    const int width = ceil_div(sizes.n, std::max(rounds * multiprocessors / stacked_blocks, 1));
    if (width >= kMinColumns && width <= kSkinnyColumns) widths.insert(width);
  }
  return widths;
}

}  // namespace

bool suits_skinny(const Sizes& sizes) {
  constexpr int kMaxTokens = 128;
  // Every block loads all of a. Past a few tokens, that soon costs the microsecond that its start saves.
  constexpr double kFreeTokens = 4;
  constexpr double kMaxTokenBytes = 50e6;   // b's bytes, times the other tokens
  constexpr int64_t kBytesWorthASum = 256;  // each output's accumulators meet in shared memory
  // A few blocks take too long over a deep GEMM, which the persistent one splits.
  constexpr int kFewColumns = 1024;
  constexpr int64_t kDeepRowBytes = 16 << 10;

  if (sizes.layout != Layout::tn || sizes.is_split_f32() || row_bytes(sizes) % 16 != 0) return false;
  if (sizes.m > kMaxTokens || sizes.batch > kMaxAlongY) return false;
  const double columns = 1.0 * sizes.batch * sizes.n;
  if (columns < kFewColumns && row_bytes(sizes) > kDeepRowBytes) return false;
  const double tokens = std::max(sizes.m - kFreeTokens, 0.5);
  return tokens * columns * static_cast<double>(row_bytes(sizes) + kBytesWorthASum) <= kMaxTokenBytes;
}

std::vector<SkinnyPlan> list_skinny_plans(const Sizes& sizes, int multiprocessors) {
  const int warps = count_warps(sizes, multiprocessors);
  const int64_t lines_of_a_warp = ceil_div(row_bytes(sizes), kLineBytes * warps);
  const auto evenly_up_to = [&](int most) { return ceil_div(sizes.m, ceil_div(sizes.m, most)); };
  std::vector<SkinnyPlan> plans;
  for (const int tokens : std::set{evenly_up_to(kFragmentTokens), evenly_up_to(2 * kFragmentTokens)}) {
    for (const int columns : sensible_columns(sizes, tokens, multiprocessors)) {
      for (SkinnyPlan plan{warps, tokens, columns};
           plan.lines_at_once < 2 * lines_of_a_warp &&
           plan.lines_at_once * plan.fragments() <= kMaxLinesInFlight;
           plan.lines_at_once *= 2)
        plans.push_back(plan);
    }
  }
  return plans;
}

}  // namespace kb::gemm
