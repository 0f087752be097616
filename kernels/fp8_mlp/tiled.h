// The FP8 MLP for many tokens, where the tensor cores bound it: gemm's persistent product for each layer.
#pragma once

#include "fp8_mlp/fp8_mlp.h"
#include "gemm/tiles.h"

namespace kb::fp8_mlp {

struct TiledPlan {
  gemm::TilePlan up;
  gemm::TilePlan down;
};

constexpr gemm::Repertoire layer_repertoire(DType result) {
  return gemm::with_few_widths(gemm::repertoire_for(DType::e4m3, result, false));
}

constexpr gemm::Repertoire kUpRepertoire = layer_repertoire(DType::e4m3);
constexpr gemm::Repertoire kDownRepertoire = layer_repertoire(DType::bf16);

inline gemm::Sizes up_product(const Sizes& sizes) { return {sizes.m, sizes.h, sizes.k, DType::e4m3}; }
inline gemm::Sizes down_product(const Sizes& sizes) { return {sizes.m, sizes.n, sizes.h, DType::e4m3}; }

// Builds the tensor maps. `hidden` is scratch of m * h bytes.
Launch bind_tiled(const Sizes& sizes, const Tensors& tensors, void* hidden, const TiledPlan& plan,
                  Stream stream);

}  // namespace kb::fp8_mlp
