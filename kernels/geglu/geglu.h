// GEGLU: out (R,D) = gelu(x[:, :D]) * x[:, D:].
#pragma once

#include "common/tiling.h"
#include "kbench/dtype.h"

namespace kb::geglu {

struct Sizes {
  int rows = 1;
  int width = 1;  // of the output
  DType dtype = DType::bf16;
  bool tanh_form = false;
};

// Each thread of the tuned kernel computes `rows` by `columns` outputs.
struct TilePlan {
  int columns = 1;
  int rows = 1;
  BlockShape block;
};

// Pointers must be 16-byte aligned.
TilePlan plan_tiles(const Sizes& sizes, int multiprocessors);
void launch_tuned(const Sizes& sizes, const void* x, void* out, const TilePlan& plan, Stream stream);
// `activated` is scratch of the output's size.
void launch_reference(const Sizes& sizes, const void* x, void* activated, void* out, Stream stream);

}  // namespace kb::geglu
