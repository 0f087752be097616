#include "fp8_mlp/tiled.h"

#include "common/activations.cuh"
#include "gemm/persistent.cuh"

namespace kb::fp8_mlp {
namespace {

// A layer's epilogue: both scales, the bias, and for the hidden layer GELU and its own scale.
template <bool kIsHidden>
struct FinishLayer {
  using Bias = gemm::AddBias<bf16>;
  struct Loaded {
    Bias::Loaded bias;
    float activation_scale;
    float weight_scale;
    float hidden_scale;
  };

  Bias add_bias;
  const float* activation_scale;
  const float* weight_scale;
  const float* hidden_scale;

  __device__ Loaded load(int first_column) const { return with_scales(add_bias.load(first_column)); }
  __device__ Loaded load_for_rows(int first_row) const {
    return with_scales(add_bias.load_for_rows(first_row));
  }

  __device__ void operator()(gemm::Chunk& values, int first_column, const Loaded& loaded) const {
    dequantise(values, loaded);
    add_bias(values, first_column, loaded.bias);
    if constexpr (kIsHidden) activate(values, loaded);
  }

  __device__ void apply_to_rows(gemm::Chunk& values, const Loaded& loaded) const {
    dequantise(values, loaded);
    add_bias.apply_to_rows(values, loaded.bias);
    if constexpr (kIsHidden) activate(values, loaded);
  }

  __device__ Loaded with_scales(Bias::Loaded bias) const {
    return {bias, __ldg(activation_scale), __ldg(weight_scale), __ldg(hidden_scale)};
  }

  // Never fused with the addition of the bias, so that every tiling rounds alike.
  __device__ static void dequantise(gemm::Chunk& values, const Loaded& loaded) {
#pragma unroll
    for (float& value : values) value = __fmul_rn(value, loaded.activation_scale * loaded.weight_scale);
  }

  __device__ static void activate(gemm::Chunk& values, const Loaded& loaded) {
    const float to_hidden = fast_reciprocal(loaded.hidden_scale);
#pragma unroll
    for (float& value : values) value = coarse_gelu_tanh(value) * to_hidden;
  }
};

// Large kernels are slow when they take turns, so a layer's kernel holds only the plan's width.
template <class Out, class Finish>
Launch bind_layer(const gemm::Operands<1>& operands, const gemm::TilePlan& plan, const Finish& finish,
                  gemm::DependentLaunch dependent_launch, Stream stream) {
  using Kind = gemm::Kind<e4m3, Out>;
  Launch launch;
  with_constant_in_steps<gemm::kChunkColumns, gemm::CtaTile{}.max_columns(Kind::kTraits),
                         Kind::kTraits.column_step>(plan.columns, [&](auto columns) {
    launch =
        gemm::bind_gemm<gemm::OfOneWidth<Kind, columns>>(operands, plan, finish, dependent_launch, stream);
  });
  return launch;
}

}  // namespace

Launch bind_tiled(const Sizes& sizes, const Tensors& t, void* hidden, const TiledPlan& plan, Stream stream) {
  const Matrix x{t.x, DType::e4m3, sizes.m, sizes.k};
  const Matrix w_up{t.w_up, DType::e4m3, sizes.h, sizes.k};
  const Matrix activations{hidden, DType::e4m3, sizes.m, sizes.h};
  const Matrix w_down{t.w_down, DType::e4m3, sizes.n, sizes.h};
  const Matrix out{t.out, DType::bf16, sizes.m, sizes.n};
  const Launch up = bind_layer<e4m3>({{x}, {w_up}, {activations}}, plan.up,
                                     FinishLayer<true>{{t.b_up, sizes.h}, t.s_x, t.s_up, t.s_hidden},
                                     gemm::DependentLaunch::none, stream);
  const Launch down =
      bind_layer<bf16>({{activations}, {w_down}, {out}}, plan.down,
                       FinishLayer<false>{{t.b_down, sizes.n}, t.s_hidden, t.s_down, t.s_hidden},
                       gemm::DependentLaunch::after_writer_of_a, stream);
  return [=] {
    up();
    down();
  };
}

}  // namespace kb::fp8_mlp
