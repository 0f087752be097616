// gemm on the persistent product. TMA needs rows of whole 16-byte words, so operands whose K
// is not are first copied to padded rows, as part of the timed call.
#include "gemm/persistent.cuh"

namespace kb::gemm {
namespace {

template <class T>
__global__ void pad_rows(const T* source, T* padded, int rows, int columns, int64_t pitch) {
  const int64_t column = table_column();
  const int64_t row = table_row();
  if (row < rows && column < columns) padded[row * pitch + column] = source[row * columns + column];
}

int64_t padded_pitch(const Sizes& sizes) { return round_up(int64_t{sizes.k}, 16 / size_of(sizes.dtype)); }

template <class T, class Out>
Launch bind_typed(const Sizes& sizes, const Tensors& tensors, T* workspace, const TilePlan& plan,
                  Stream stream) {
  const int64_t pitch = padded_pitch(sizes);
  const bool pads = pitch != sizes.k;
  const auto* a = static_cast<const T*>(tensors.a);
  const auto* b = static_cast<const T*>(tensors.b);
  T* padded_a = workspace;
  T* padded_b = pads ? padded_a + sizes.m * pitch : nullptr;
  const Operands<1> operands{{{{pads ? padded_a : a, sizes.dtype, sizes.m, sizes.k, pitch}}},
                             {{{pads ? padded_b : b, sizes.dtype, sizes.n, sizes.k, pitch}}},
                             {{{tensors.out, sizes.out_dtype(), sizes.m, sizes.n}}}};
  Launch multiply = bind_product<T, Out>(
      operands, plan, AddBias<Out>{static_cast<const Out*>(tensors.bias), sizes.n}, false, stream);
  if (!pads) return multiply;
  return [=] {
    launch_kernel(pad_rows<T>, table_launch(sizes.k, sizes.m), stream, a, padded_a, sizes.m, sizes.k, pitch);
    launch_kernel(pad_rows<T>, table_launch(sizes.k, sizes.n), stream, b, padded_b, sizes.n, sizes.k, pitch);
    multiply();
  };
}

}  // namespace

size_t tuned_workspace_bytes(const Sizes& sizes) {
  if (padded_pitch(sizes) == sizes.k) return 0;
  return bytes_of(sizes.dtype, (int64_t{sizes.m} + sizes.n) * padded_pitch(sizes));
}

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, void* workspace, const TilePlan& plan,
                  Stream stream) {
  if (sizes.dtype == DType::e4m3)
    return bind_typed<e4m3, bf16>(sizes, tensors, static_cast<e4m3*>(workspace), plan, stream);
  if (sizes.dtype == DType::f16)
    return bind_typed<f16, f16>(sizes, tensors, static_cast<f16*>(workspace), plan, stream);
  return bind_typed<bf16, bf16>(sizes, tensors, static_cast<bf16*>(workspace), plan, stream);
}

}  // namespace kb::gemm
