// The persistent GEMM with block scales. A k-block of e4m3 is exactly one block of scales.
#include "common/arena.h"
#include "gemm/persistent.cuh"
#include "gemm/tuned.h"

namespace kb::gemm {
namespace {

static_assert(kScaleBlock * sizeof(e4m3) == kTileRowBytes);

KB_HD int64_t count_of_a(const PreparedScales& scales) { return scales.k_blocks * scales.pitch_of_a; }
KB_HD int64_t count_of_b(const PreparedScales& scales) {
  return int64_t{scales.matrices} * scales.blocks_of_n * scales.k_blocks * kScalesOfAWord;
}

__global__ void prepare_scales(Tensors tensors, PreparedScales scales) {
  const int64_t i = flat_index();
  const int64_t row = i % scales.pitch_of_a;
  if (i < count_of_a(scales))
    scales.of_a[i] = row < scales.rows ? tensors.a_scales[row * scales.k_blocks + i / scales.pitch_of_a] : 0;
  if (i < count_of_b(scales)) scales.of_b[i] = tensors.b_scales[i / kScalesOfAWord];
}

}  // namespace

PreparedScales::PreparedScales(const Sizes& sizes, int rows_of_a, int matrices_of_b, void* memory)
    : rows(rows_of_a),
      matrices(matrices_of_b),
      k_blocks(sizes.scales_along_k()),
      blocks_of_n(ceil_div(sizes.n, kScaleBlock)),
      pitch_of_a(round_up(int64_t{rows}, 32) + std::ranges::max(kCtaTiles, {}, &CtaTile::rows).rows) {
  Arena arena(memory);
  of_a = arena.take<float>(count_of_a(*this));
  of_b = arena.take<float>(count_of_b(*this));
  bytes = arena.used();
}

void launch_prepare_scales(const Tensors& tensors, const PreparedScales& scales, Stream stream) {
  launch_kernel(prepare_scales, flat_launch(std::max(count_of_a(scales), count_of_b(scales))), stream,
                tensors, scales);
}

Launch bind_block_scaled(const Multiplication& multiplication, const PreparedScales& scales) {
  return bind_gemm<Kind<e4m3, bf16, 1, Transposed::neither, Build::block_scaled>>(
      {{multiplication.a.high}, {multiplication.b.high}, {multiplication.out}}, multiplication.plan,
      NoEpilogue{}, multiplication.dependent_launch, multiplication.stream, {.scales = scales});
}

}  // namespace kb::gemm
