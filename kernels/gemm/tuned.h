// The Hopper product of any kind, as a launcher that needs nothing of the harness.
#pragma once

#include "gemm/tiles.h"

namespace kb::gemm {

// Of the operands that must be copied before the tensor cores can read them.
size_t repacked_bytes(const Sizes& sizes);
size_t tuned_workspace_bytes(const Sizes& sizes, int multiprocessors);
// Builds the tensor maps.
Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, void* workspace, const TilePlan& plan,
                  Stream stream);

// Where operands need a copy, a small enough product is quicker on the CUDA cores.
bool suits_cuda_cores(const Sizes& sizes, int multiprocessors);
void launch_small(const Sizes& sizes, const Tensors& tensors, Stream stream);

// An operand as the tensor cores read it. Only split f32 has a low part.
struct Planes {
  Matrix high;
  Matrix low;
};

struct Multiplication {
  Planes a;
  Planes b;
  Matrix out;
  const void* bias;
  TilePlan plan;
  Follows follows;
  Stream stream;
};

// Each is a file of kernels, so that they compile side by side.
Launch bind_narrow(const Multiplication& product);                     // bf16, f16 and e4m3, in the tn layout
Launch bind_transposed(const Multiplication& product, Layout layout);  // bf16 and f16
Launch bind_wide(const Multiplication& product);                       // those with 32-bit results
Launch bind_parts(const Multiplication& product, Layout layout);       // bf16, f16 and e4m3, to their sums

// Adds the matrices of `parts` in order, and then the bias.
void launch_add_parts(const Matrix& parts, const void* bias, const Matrix& out, Stream stream);

// A copy of `source`, transposed if it has K down its columns, to planes with K along their rows.
struct Repack {
  Matrix source;
  bool is_transposed;
  Planes planes;

  KB_HD bool is_needed() const { return planes.high.data != source.data; }
};

void launch_repack(const Repack& a, const Repack& b, Stream stream);

}  // namespace kb::gemm
