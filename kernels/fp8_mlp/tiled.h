// The FP8 MLP for many tokens, where the tensor cores bound it: gemm's persistent product for each layer.
#pragma once

#include "fp8_mlp/fp8_mlp.h"
#include "gemm/tiles.h"

namespace kb::fp8_mlp {

struct TiledPlan {
  gemm::TilePlan up;
  gemm::TilePlan down;
};

inline std::vector<gemm::TilePlan> rank_up_tilings(const Sizes& sizes, int multiprocessors) {
  return gemm::rank_tilings({sizes.m, sizes.h, sizes.k, DType::e4m3},
                            gemm::repertoire_for(DType::e4m3, DType::e4m3, false), multiprocessors);
}

inline std::vector<gemm::TilePlan> rank_down_tilings(const Sizes& sizes, int multiprocessors) {
  return gemm::rank_tilings({sizes.m, sizes.n, sizes.h, DType::e4m3},
                            gemm::repertoire_for(DType::e4m3, DType::bf16, false), multiprocessors);
}

// Builds the tensor maps. `hidden` is scratch of m * h bytes.
Launch bind_tiled(const Sizes& sizes, const Tensors& tensors, void* hidden, const TiledPlan& plan,
                  Stream stream);

}  // namespace kb::fp8_mlp
