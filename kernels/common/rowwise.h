// How threads are dealt to rows, for operations that reduce each row and then rewrite it.
#pragma once

#include "kbench/dtype.h"

namespace kb::rowwise {

constexpr int kWordBytes = 16;
constexpr int kMostCluster = 8;
// Columns are counted in 32 bits, with room for those of a last pass that lie past the row.
constexpr int kMostWidth = 1 << 30;

struct Rows {
  int count = 1;
  int width = 1;
  DType dtype = DType::bf16;

  int per_word() const { return kWordBytes / static_cast<int>(size_of(dtype)); }
  bool are_aligned() const { return width % per_word() == 0; }
  // The most words that one row touches.
  int64_t words() const {
    return ceil_div(int64_t{width} + (are_aligned() ? 0 : per_word() - 1), per_word());
  }
};

// It depends on nothing but the shape and the kind of card, so a shape gives the same bits on every run.
struct Plan {
  int words = 4;   // that a thread holds at a time: 1, 2, 4 or 8, and at least 4 for unaligned rows
  int lanes = 32;  // threads of a block that share a row: a power of two up to 32, or a multiple of 32
  int rows_per_block = 1;  // more than one only when a warp or less has a row
  int cluster = 1;         // blocks that share a row
  int passes = 1;          // more than one when the row does not fit their registers, and is read twice

  std::string text() const {
    return concat(words, " words a thread, ", lanes, " threads x ", cluster, " blocks a row",
                  passes > 1 ? ", read twice" : "");
  }
};

struct Card {
  int multiprocessors = 1;
  bool has_clusters = false;
};

// With so many words a thread, and blocks of about `wanted_lanes` unless the row needs up to `most_lanes`.
Plan deal(const Rows& rows, const Card& card, int words, int wanted_lanes, int most_lanes);
Plan choose_plan(const Rows& rows, const Card& card, int most_lanes);

}  // namespace kb::rowwise
