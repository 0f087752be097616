// How threads are dealt to rows, for operations that reduce each row and then rewrite it.
#pragma once

#include <algorithm>

#include "common/tiling.h"
#include "kbench/dtype.h"

namespace kb::rowwise {

constexpr int kWordBytes = 16;
constexpr int kLineWords = 8;  // of a cache line
constexpr int kMaxCluster = 8;
constexpr int kMinUnalignedLanes = 16;    // one for each element of the two ends
constexpr int kMaxStashBytes = 92 << 10;  // which every GPU gives a block
// Columns are counted in 32 bits, with room for those of a last pass that lie past the row.
constexpr int kMaxWidth = 1 << 30;

struct Rows {
  int count = 1;
  int width = 1;
  DType dtype = DType::bf16;

  int per_word() const { return kWordBytes / static_cast<int>(size_of(dtype)); }
  bool are_aligned() const { return width % per_word() == 0; }
  // An unaligned row leaves one more to its ends, so that no word's gains reach past their vector.
  int words() const { return are_aligned() ? width / per_word() : std::max(width / per_word() - 1, 0); }
  // The most words of a line that come before a row's first.
  int max_skew() const { return width % (kLineWords * per_word()) == 0 ? 0 : kLineWords - 1; }
};

// What suits an operation's registers and arithmetic. A row too wide for one block is taken in passes.
struct Budget {
  int max_lanes = 1024;
  int pass_words = 8;
  int wanted_pass_lanes = 512;
  int wanted_passes = 1;
};

// It depends on nothing but the shape and the kind of GPU, so a shape gives the same bits on every run.
struct Plan {
  int words = 4;   // that a thread holds at a time: 1, 2, 4 or 8, unless it is persistent
  int lanes = 32;  // threads of a block that share a row: a power of two up to 32, or a multiple of 32
  int rows_per_block = 1;       // more than one only when a warp or less has a row
  int cluster = 1;              // blocks that share a row
  int passes = 1;               // more than one when the row does not fit their registers
  int stashed_passes = 0;       // that wait in shared memory. The others, but for the last, are read twice
  int persistent_clusters = 0;  // at most, that take rows in turn. Only layer norm has such a kernel

  bool is_persistent() const { return persistent_clusters > 0; }
  bool uses_pass_kernel() const { return passes > 1 || words == 8; }
  bool block_is_row() const { return words <= 2 && lanes > kWarp && cluster == 1 && passes == 1; }
  int stash_bytes() const { return stashed_passes * words * lanes * kWordBytes; }

  std::string text() const {
    return concat(words, " words a thread, ", lanes, " threads x ", cluster, " blocks a row",
                  passes > 1 ? concat(", ", passes, " passes") : "",
                  stashed_passes < passes - 1 ? ", read twice" : "", is_persistent() ? ", persistent" : "");
  }
};

struct Gpu {
  int multiprocessors = 1;
  bool has_clusters = false;
};

Plan choose_plan(const Rows& rows, const Gpu& gpu, const Budget& budget);

}  // namespace kb::rowwise
