// out (M,N) = a * b + bias, for each matrix of a batch. Accumulators are fp32, or i32 for i8 operands.
#pragma once

#include "kbench/dtype.h"

namespace kb::gemm {

// tn: a is (M,K) and b is (N,K). nn: b is (K,N). nt: a is (K,M) and b is (K,N).
enum class Layout { tn, nn, nt };

// With block scaling, a has an fp32 scale for each row and this many of K, and b one for each square of this
// size.
constexpr int kScaleBlock = 128;

struct Sizes {
  int m = 1;
  int n = 1;
  int k = 1;
  DType dtype = DType::bf16;
  bool tf32 = false;  // f32 operands may lose all but 10 bits of their mantissas
  int batch = 1;
  Layout layout = Layout::tn;
  bool is_block_scaled = false;
  // In a grouped GEMM, offsets on the device cut the rows of a and out into groups, each with its own b. Then
  // `m` and `batch` are only what to plan for: a typical group's rows, and how many groups have any.
  int groups = 0;
  int max_group_rows = 0;

  KB_HD int scales_along_k() const { return ceil_div(k, kScaleBlock); }
  DType out_dtype() const {
    return dtype == DType::e4m3 ? DType::bf16 : dtype == DType::i8 ? DType::i32 : dtype;
  }
  // `tuned` multiplies a high and a low bf16 part of each operand.
  bool is_split_f32() const { return dtype == DType::f32 && !tf32; }
  // The dtype that its tensor cores read.
  DType operand_dtype() const { return is_split_f32() ? DType::bf16 : dtype; }
  // Whether it reads transposed operands where they lie. Others are first copied to the tn layout.
  bool reads_transposed() const {
    return layout != Layout::tn && size_of(dtype) == 2 && n % 8 == 0 &&
           (layout == Layout::nt ? m : k) % 8 == 0;
  }
  KB_HD bool a_is_k_by_m() const { return layout == Layout::nt; }
  KB_HD bool b_is_k_by_n() const { return layout != Layout::tn; }
};

// Dense and 16-byte aligned. The whole batch shares one bias, which may be null.
struct Tensors {
  const void* a = nullptr;
  const void* b = nullptr;
  const void* bias = nullptr;
  void* out = nullptr;
  const float* a_scales = nullptr;
  const float* b_scales = nullptr;
};

// With block scales only.
void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream);

}  // namespace kb::gemm
