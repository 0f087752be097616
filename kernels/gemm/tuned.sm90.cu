// gemm on the persistent product. The copy engine needs rows of whole 16-byte words, so operands whose K
// is not are first copied to padded rows, as part of the timed call.
#include "gemm/persistent.cuh"

namespace kbench::gemm {
namespace {

template <class T>
__global__ void pad_rows(const T* source, T* padded, int rows, int columns, int64_t pitch) {
  const int64_t column = table_column();
  const int64_t row = table_row();
  if (row < rows && column < columns) padded[row * pitch + column] = source[row * columns + column];
}

int64_t padded_pitch(const Sizes& sizes) { return round_up(int64_t{sizes.k}, 16 / size_of(sizes.dtype)); }

MemoryNeeds memory(const Dims& dims, const DeviceInfo& /*device*/) {
  const Sizes sizes = sizes_of(dims);
  if (padded_pitch(sizes) == sizes.k) return {};
  return {.workspace =
              static_cast<size_t>((int64_t{sizes.m} + sizes.n) * padded_pitch(sizes) * size_of(sizes.dtype))};
}

template <class T, class Out>
Launch bind_typed(const Sizes& sizes, const TilePlan& plan, const Call& call) {
  const int64_t pitch = padded_pitch(sizes);
  const bool pads = pitch != sizes.k;
  T* a = call.tensor<T>("a");
  T* b = call.tensor<T>("b");
  T* padded_a = pads ? static_cast<T*>(call.workspace) : a;
  T* padded_b = pads ? padded_a + sizes.m * pitch : b;
  const Operands<1> operands{{{{padded_a, sizes.dtype, sizes.m, sizes.k, pitch}}},
                             {{{padded_b, sizes.dtype, sizes.n, sizes.k, pitch}}},
                             {{{call.tensor("out"), sizes.out_dtype(), sizes.m, sizes.n}}}};
  Launch multiply = bind_product<T, Out>(operands, plan, AddBias<Out>{call.tensor<Out>("bias"), sizes.n},
                                         false, call.stream);
  if (!pads) return multiply;
  return [=, stream = call.stream] {
    launch_kernel(pad_rows<T>, table_launch(sizes.k, sizes.m), stream, a, padded_a, sizes.m, sizes.k, pitch);
    launch_kernel(pad_rows<T>, table_launch(sizes.k, sizes.n), stream, b, padded_b, sizes.n, sizes.k, pitch);
    multiply();
  };
}

Launch bind(const Sizes& sizes, const TilePlan& plan, const Call& call) {
  if (sizes.dtype == DType::e4m3) return bind_typed<e4m3, bf16>(sizes, plan, call);
  if (sizes.dtype == DType::f16) return bind_typed<__half, __half>(sizes, plan, call);
  return bind_typed<bf16, bf16>(sizes, plan, call);
}

Plan plan_tuned(const Tuning& tuning) {
  const Sizes sizes = sizes_of(tuning.dims);
  const auto prepare_for = [sizes](const TilePlan& plan) -> Prepare {
    return [=](const Call& call) { return bind(sizes, plan, call); };
  };
  const TilePlan plan = fastest(tuning, rank_tilings(sizes, tuning.device.multiprocessors), prepare_for);
  return {prepare_for(plan), {{"tile", plan.text()}, {"fast_accumulation", false}}};
}

}  // namespace

Implementation tuned_implementation() {
  return {"tuned", "a persistent, warp-specialised Hopper kernel", plan_tuned,
          [](const Dims&, const DeviceInfo& device) { return hopper::why_unsupported(device); }, memory};
}

}  // namespace kbench::gemm
