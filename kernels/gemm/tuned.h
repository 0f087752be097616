// The Hopper GEMM of any kind, as a launcher that needs nothing of the harness.
#pragma once

#include "gemm/block_scales.h"

namespace kb::gemm {

// Of the operands that must be copied before the tensor cores can read them.
size_t repacked_bytes(const Sizes& sizes);
size_t tuned_workspace_bytes(const Sizes& sizes, int multiprocessors);
size_t tuned_prepared_bytes(const Sizes& sizes);
// Builds the tensor maps, and lays any block scales out in `prepared`.
Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, void* workspace, void* prepared,
                  const TilePlan& plan, Stream stream);

// Where operands need a copy, a small enough GEMM is quicker on the CUDA cores.
bool suits_cuda_cores(const Sizes& sizes, int multiprocessors);
void launch_small(const Sizes& sizes, const Tensors& tensors, Stream stream);

// An operand as the tensor cores read it. Only split f32 has a low part.
struct Bf16Parts {
  Matrix high;
  Matrix low;
};

struct Multiplication {
  Bf16Parts a;
  Bf16Parts b;
  Matrix out;
  const void* bias;
  TilePlan plan;
  DependentLaunch dependent_launch;
  Stream stream;
};

// Each is a file of kernels, so that they compile side by side.
Launch bind_narrow(const Multiplication& multiplication);  // bf16, f16 and e4m3, in the tn layout
Launch bind_transposed(const Multiplication& multiplication, Layout layout);  // bf16 and f16
Launch bind_wide(const Multiplication& multiplication);                       // those with 32-bit results
Launch bind_workspace_splits(const Multiplication& multiplication,
                             Layout layout);  // bf16, f16 and e4m3, to their accumulators
Launch bind_block_scaled(const Multiplication& multiplication, const PreparedScales& scales);

// Adds the matrices of `partials` in order, and then the bias.
void launch_add_partials(const Matrix& partials, const void* bias, const Matrix& out, Stream stream);

// A copy of `source`, transposed if it has K down its columns, to bf16 parts with K along their rows.
struct Repack {
  Matrix source;
  bool is_transposed;
  Bf16Parts bf16_parts;

  KB_HD bool is_needed() const { return bf16_parts.high.data != source.data; }
};

void launch_repack(const Repack& a, const Repack& b, Stream stream);

}  // namespace kb::gemm
