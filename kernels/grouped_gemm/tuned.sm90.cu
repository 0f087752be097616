#include "gemm/persistent.cuh"
#include "grouped_gemm/tuned.h"

namespace kb::grouped_gemm {

template <class In>
using Kind = gemm::Kind<In, bf16, 1, hopper::Transposed::neither, gemm::Build::grouped>;

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, void* prepared, const gemm::TilePlan& plan,
                  Stream stream) {
  const gemm::Operands<1> operands{{Matrix{tensors.a, sizes.dtype, sizes.rows(), sizes.k}},
                                   {Matrix{tensors.b, sizes.dtype, sizes.n, sizes.k, 0, sizes.experts}},
                                   {Matrix{tensors.out, DType::bf16, sizes.rows(), sizes.n}}};
  const gemm::Extras extras{prepared_scales(sizes, prepared), tensors.offsets, sizes.experts};
  if (sizes.is_block_scaled()) launch_prepare_scales(tensors, extras.scales, stream);
  const auto bind = sizes.is_block_scaled() ? gemm::bind_gemm<Kind<e4m3>, gemm::NoEpilogue>
                                            : gemm::bind_gemm<Kind<bf16>, gemm::NoEpilogue>;
  return bind(operands, plan, {}, gemm::DependentLaunch::none, stream, extras);
}

}  // namespace kb::grouped_gemm
