// The persistent GEMM with block scales. A k-block of e4m3 is exactly one block of scales.
#include "gemm/persistent.cuh"
#include "gemm/tuned.h"

namespace kb::gemm {
namespace {

static_assert(kScaleBlock * sizeof(e4m3) == kTileRowBytes);

// It adds nothing at the end, but knows each k-block's factors.
struct BlockScales {
  struct Loaded {};

  const float* of_a;
  const float* of_b;
  int last_row;
  int last_column;
  int pitch;

  __device__ Loaded load(int /*first_column*/) const { return {}; }
  __device__ void operator()(Chunk& /*values*/, int /*first_column*/, Loaded /*none*/) const {}

  // Those of one thread's rows, read a k-block before they are needed. Past an edge it reads the last scale.
  template <int kWgmmaTiles>
  class Factors {
   public:
    __device__ __forceinline__ Factors(const BlockScales& scales, Corner corner, int k_block)
        : of_a_(scales.of_a + k_block),
          of_b_(scales.of_b + min(corner.column, scales.last_column) / kScaleBlock * scales.pitch + k_block) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const int row = corner.row + i / 2 * hopper::kWarpgroupRows + i % 2 * 8 +
                        static_cast<int>(threadIdx.x % kWarp / 4);
        offsets_[i] = min(row, scales.last_row) * scales.pitch;
      }
      read();
    }

    __device__ __forceinline__ void take(float (&factors)[kWgmmaTiles][2], bool has_next) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) factors[i / 2][i % 2] = a_[i] * b_;
      if (has_next) read();
    }

   private:
    static constexpr int kRows = 2 * kWgmmaTiles;

    __device__ __forceinline__ void read() {
#pragma unroll
      for (int i = 0; i < kRows; ++i) a_[i] = __ldg(of_a_ + offsets_[i]);
      b_ = __ldg(of_b_);
      ++of_a_, ++of_b_;
    }

    const float* of_a_;
    const float* of_b_;
    int offsets_[kRows];
    float a_[kRows];
    float b_;
  };

  template <int kWgmmaTiles>
  __device__ __forceinline__ Factors<kWgmmaTiles> factors(Corner corner, int first_k_block) const {
    return {*this, corner, first_k_block};
  }
};

}  // namespace

Launch bind_block_scaled(const Multiplication& multiplication, const Sizes& sizes, const Tensors& tensors) {
  return bind_gemm<Kind<e4m3, bf16, 1, Transposed::neither, Build::block_scaled>>(
      {{multiplication.a.high}, {multiplication.b.high}, {multiplication.out}}, multiplication.plan,
      BlockScales{tensors.a_scales, tensors.b_scales, sizes.m - 1, sizes.n - 1, sizes.scales_along_k()},
      multiplication.dependent_launch, multiplication.stream);
}

}  // namespace kb::gemm
