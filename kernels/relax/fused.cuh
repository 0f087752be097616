// The relax block in four kernels a step, each starting while the one before it ends. Its two GEMMs are
// bound by the tensor cores.
//
//   1. advance: update z and normalise it once. The two norms' gains and biases are folded into the weights.
//   2. One GEMM for k, v, q and the MLP's hidden layer, with the head norms and GELU in its epilogue.
//   3. Attention, in place of q.
//   4. One GEMM for both branches' way out, over the attention's result and the hidden layer together.
//
// Where attention can make its own k, v and q, the GEMM of step 2 is left with the hidden layer.
//
// With one bf16 part the operands are bf16. With two they are pairs of bf16, which is as accurate as fp32
// needs.
#pragma once

#include "common/arena.h"
#include "gemm/persistent.cuh"
#include "relax/advance.cuh"
#include "relax/project_and_attend.cuh"

namespace kb::relax {

template <int kBf16Parts>
struct FusedBuffers {
  Sizes sizes;
  Arena workspace;
  Arena prepared;
  int64_t c = sizes.width;
  Bf16Parts<kBf16Parts> normalised = take(workspace, sizes.tokens(), c);
  Bf16Parts<kBf16Parts> wide = take(workspace, sizes.tokens(), kWideWidths* c);
  // `advance` has read a token's branches by the time it writes its normalised values.
  Bf16Parts<kBf16Parts> branches = normalised;
  Bf16Parts<kBf16Parts> w_in = take(prepared, kWideWidths* c, c);
  Bf16Parts<kBf16Parts> w_out = take(prepared, c, (kWideWidths - kQueriesAt) * c);
  float* b_in = prepared.take<float>(kWideWidths * c);

  static Bf16Parts<kBf16Parts> take(Arena& arena, int64_t rows, int64_t columns) {
    return {arena.take<bf16>(kBf16Parts * rows * columns), rows, columns};
  }
};

// A warp for each row of the first GEMM: W (g * n + b) = (W g) n + W b.
template <int kBf16Parts>
__global__ void fold_norms(Tensors tensors, int width, Bf16Parts<kBf16Parts> w_in, float* b_in,
                           bool queries_by_lanes) {
  const int64_t row = flat_index() / kWarp;
  const int64_t section = row / width;
  const bool is_mlp = section >= kHiddenAt;
  const int64_t channel = section == kQueriesAt && queries_by_lanes ? by_lanes(row % width) : row % width;
  const int64_t source_row =
      is_mlp ? row - kHiddenAt * width : (section + 1) % 3 * width + channel;  // k, v, q
  const float* weights = (is_mlp ? tensors.w_up : tensors.w_qkv) + source_row * width;
  const float* gain = is_mlp ? tensors.g2 : tensors.g1;
  const float* shift = is_mlp ? tensors.b2 : tensors.b1;
  float bias = 0;
  for (int i = static_cast<int>(threadIdx.x % kWarp) * 2; i < width; i += 2 * kWarp) {
    float pair[2] = {weights[i] * gain[i], weights[i + 1] * gain[i + 1]};
    w_in.store(row, i, pair);
    bias += weights[i] * shift[i] + weights[i + 1] * shift[i + 1];
  }
  bias = sum_lanes(bias);
  if (threadIdx.x % kWarp == 0) b_in[row] = bias + (is_mlp ? tensors.b_up[source_row] : 0);
}

template <int kBf16Parts>
__global__ void join_outputs(Tensors tensors, int width, Bf16Parts<kBf16Parts> w_out) {
  const int64_t row = flat_index() * 2 / w_out.pitch;
  const int64_t column = flat_index() * 2 % w_out.pitch;
  if (row >= width) return;
  const float* source = column < width ? tensors.w_o + row * width + by_lanes(column)
                                       : tensors.w_down + row * kMlpRatio * width + column - width;
  float pair[2] = {source[0], source[1]};
  w_out.store(row, column, pair);
}

// The first GEMM's epilogue. It works in runs of 32 columns, since every section is a multiple of that.
template <int kBf16Parts>
struct FinishWide {
  using Loaded = gemm::AddBias<float>::Loaded;
  static constexpr int kRun = 16;  // a thread's share of 32 columns

  gemm::AddBias<float> add_bias;
  int width;
  int head_size;
  float query_scale;
  int first_column;  // of the wide activations, where this GEMM starts

  __device__ Loaded load(int first) const { return add_bias.load(first + first_column); }

  __device__ void operator()(gemm::Chunk& values, int first, const Loaded& loaded) const {
    first += first_column;
    add_bias(values, first, loaded);
    if (first < kHiddenAt * width) normalise_heads(values, first);
#pragma unroll
    for (int run = 0; run < 2; ++run) {
      if (first + 2 * kRun * run < kHiddenAt * width) continue;
#pragma unroll
      for (int i = run * kRun; i < (run + 1) * kRun; ++i) {
        values[i] = kBf16Parts == 1 ? coarse_gelu_tanh(values[i]) : fast_gelu_tanh(values[i]);
      }
    }
  }

  __device__ void normalise_heads(gemm::Chunk& values, int first) const {
    if (first >= kValuesAt * width && first + gemm::kChunkColumns <= kQueriesAt * width) return;
    float squares[2][2] = {};  // by run and row
#pragma unroll
    for (int i = 0; i < 2 * kRun; ++i) squares[i / kRun][i % 4 / 2] += values[i] * values[i];
    const float inverse_size = head_size == 2 * kRun ? 1.0F / (2 * kRun) : 1.0F / (4 * kRun);
    float factors[2][2];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int column = first + 2 * kRun * (i / 2);
      const float own = head_size == 2 * kRun ? squares[i / 2][i % 2] : squares[0][i % 2] + squares[1][i % 2];
      const float factor = rsqrtf(sum_lanes<4>(own) * inverse_size + kHeadNormEps);
      const bool is_query = column >= kQueriesAt * width && column < kHiddenAt * width;
      factors[i / 2][i % 2] = column < kValuesAt * width ? factor : is_query ? factor * query_scale : 1;
    }
#pragma unroll
    for (int i = 0; i < 2 * kRun; ++i) values[i] *= factors[i / kRun][i % 4 / 2];
  }
};

struct FusedPlan {
  gemm::TilePlan in;
  gemm::TilePlan out;
  bool projects_in_attention = false;
};

template <int kBf16Parts>
Launch bind_attention(const Sizes& sizes, const Bf16Parts<kBf16Parts>& wide, Stream stream) {
  Launch launch;
  with_constant<32, 64>(sizes.head_size(), [&](auto head) {
    const auto kernel = attention::attend_in_place<head, kBf16Parts>;
    const LaunchShape shape{
        .grid = static_cast<unsigned>(ceil_div(sizes.length, attention::kSpan) * sizes.batch * sizes.heads),
        .block = attention::kThreads,
        .shared_bytes = attention::Layout<head, kBf16Parts>::kBytes,
        .dependent_launch = true};
    allow_shared_bytes(kernel, shape.shared_bytes);
    launch = [=] { launch_kernel(kernel, shape, stream, sizes, wide); };
  });
  return launch;
}

inline Launch bind_projecting_attention(const FusedBuffers<1>& b, float query_scale, Stream stream) {
  const attention::Projection job{make_tile_map(b.normalised.matrices()[0], attention::kSpan),
                                  make_tile_map(b.w_in.matrices()[0], attention::kProjectedHead),
                                  b.sizes,
                                  b.b_in,
                                  query_scale,
                                  b.wide};
  const LaunchShape shape{.grid = static_cast<unsigned>(b.sizes.batch * b.sizes.heads),
                          .block = attention::kThreads,
                          .shared_bytes = attention::kProjectionBytes,
                          .dependent_launch = true};
  allow_shared_bytes(attention::project_and_attend, shape.shared_bytes);
  return [=] { launch_kernel(attention::project_and_attend, shape, stream, job); };
}

template <int kBf16Parts>
Launch bind_fused(const FusedBuffers<kBf16Parts>& b, const Tensors& tensors, const FusedPlan& plan,
                  Stream stream) {
  using Kind = gemm::Kind<bf16, bf16, kBf16Parts, hopper::Transposed::neither, gemm::Build::plain>;
  const Sizes sizes = b.sizes;
  launch_kernel(fold_norms<kBf16Parts>, flat_launch(b.w_in.rows * kWarp), stream, tensors, sizes.width,
                b.w_in, b.b_in, !plan.projects_in_attention);
  launch_kernel(join_outputs<kBf16Parts>, flat_launch(b.c * b.w_out.pitch / 2), stream, tensors, sizes.width,
                b.w_out);

  const int first_column = plan.projects_in_attention ? kHiddenAt * sizes.width : 0;
  const float query_scale = kLog2E / std::sqrt(static_cast<float>(sizes.head_size()));
  const FinishWide<kBf16Parts> finish_wide{
      {b.b_in, kWideWidths * sizes.width}, sizes.width, sizes.head_size(), query_scale, first_column};
  const Launch project_in = gemm::bind_gemm<Kind>(
      {b.normalised.matrices(), b.w_in.matrices(0, first_column), b.wide.matrices(first_column)}, plan.in,
      finish_wide, gemm::DependentLaunch::after_writer_of_a, stream);
  Launch attend = bind_attention(sizes, b.wide, stream);
  if constexpr (kBf16Parts == 1) {
    if (plan.projects_in_attention) attend = bind_projecting_attention(b, query_scale, stream);
  }
  const Launch project_out = gemm::bind_gemm<Kind>(
      {b.wide.matrices(kQueriesAt * b.c), b.w_out.matrices(), b.branches.matrices()}, plan.out,
      gemm::AddBias<float>{tensors.b_down, sizes.width}, gemm::DependentLaunch::after_writer_of_a, stream);
  allow_shared_bytes(advance<kBf16Parts>, 0);
  return [=] {
    LaunchShape warp_per_token = flat_launch(sizes.tokens() * kWarp);
    Advance<kBf16Parts> job{sizes.width,
                            static_cast<float>(sizes.eps),
                            static_cast<float>(1 + sizes.c),
                            tensors.x_in,
                            tensors.x_in,
                            nullptr,
                            b.branches,
                            b.normalised};
    launch_kernel(advance<kBf16Parts>, warp_per_token, stream, job);
    warp_per_token.dependent_launch = true;
    job.z = tensors.z;
    for (int step = 0; step < sizes.steps; ++step) {
      project_in();
      attend();
      project_out();
      launch_kernel(advance<kBf16Parts>, warp_per_token, stream, job);
      job.previous = tensors.z;
    }
  };
}

}  // namespace kb::relax
