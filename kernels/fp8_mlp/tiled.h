// The FP8 MLP for many tokens, where the tensor cores bound it: the persistent GEMM for each layer.
#pragma once

#include "fp8_mlp/fp8_mlp.h"
#include "gemm/tiles.h"

namespace kb::fp8_mlp {

struct TiledPlan {
  gemm::TilePlan up;
  gemm::TilePlan down;
};

constexpr gemm::KernelTraits layer_traits(DType result) {
  return gemm::with_few_widths(gemm::traits_for(DType::e4m3, result, false));
}

constexpr gemm::KernelTraits kUpTraits = layer_traits(DType::e4m3);
constexpr gemm::KernelTraits kDownTraits = layer_traits(DType::bf16);

inline gemm::Sizes up_gemm(const Sizes& sizes) { return {sizes.m, sizes.h, sizes.k, DType::e4m3}; }
inline gemm::Sizes down_gemm(const Sizes& sizes) { return {sizes.m, sizes.n, sizes.h, DType::e4m3}; }

// Builds the tensor maps. `hidden` is scratch of m * h bytes.
Launch bind_tiled(const Sizes& sizes, const Tensors& tensors, void* hidden, const TiledPlan& plan,
                  Stream stream);

}  // namespace kb::fp8_mlp
