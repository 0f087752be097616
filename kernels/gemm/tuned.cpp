// Binds the persistent GEMM. An operand that TMA and the tensor cores cannot read where it lies is first
// copied to the workspace, as part of the timed call.
#include "gemm/tuned.h"

namespace kb::gemm {
namespace {

class Operand {
 public:
  Operand(const Sizes& sizes, const void* data, int64_t rows, bool is_transposed)
      : source_{data, sizes.dtype, is_transposed ? sizes.k : rows, is_transposed ? rows : sizes.k,
                0,    sizes.batch},
        packed_{nullptr,
                sizes.operand_dtype(),
                rows,
                sizes.k,
                round_up(int64_t{sizes.k}, 16 / size_of(sizes.operand_dtype())),
                sizes.batch},
        is_transposed_(is_transposed) {
    if (sizes.is_split_f32()) {
      packed_bf16_parts_ = 2;
    } else if (!sizes.reads_transposed() && (is_transposed || packed_.pitch != sizes.k)) {
      packed_bf16_parts_ = 1;
    }
  }

  size_t workspace_bytes() const { return packed_bf16_parts_ * bf16_part_bytes(); }

  Repack repack_to(std::byte* workspace) const {
    if (packed_bf16_parts_ == 0) return {source_, is_transposed_, {source_, {}}};
    Bf16Parts bf16_parts{packed_, packed_};
    bf16_parts.high.data = workspace;
    bf16_parts.low.data = packed_bf16_parts_ == 2 ? workspace + bf16_part_bytes() : nullptr;
    return {source_, is_transposed_, bf16_parts};
  }

 private:
  size_t bf16_part_bytes() const {
    return round_up(bytes_of(packed_.dtype, packed_.count * packed_.rows * packed_.pitch), 256);
  }

  Matrix source_;
  Matrix packed_;
  bool is_transposed_;
  int packed_bf16_parts_ = 0;
};

std::array<Operand, 2> operands_of(const Sizes& sizes, const Tensors& tensors) {
  return {Operand(sizes, tensors.a, sizes.m, sizes.a_is_k_by_m()),
          Operand(sizes, tensors.b, sizes.n, sizes.b_is_k_by_n())};
}

Launch bind_multiplication(const Sizes& sizes, const Tensors& tensors, void* prepared,
                           const Multiplication& multiplication) {
  if (sizes.is_block_scaled) {
    const PreparedScales scales(sizes, sizes.m, 1, prepared);
    launch_prepare_scales(tensors, scales, multiplication.stream);
    return bind_block_scaled(multiplication, scales);
  }
  if (size_of(sizes.out_dtype()) == 4) return bind_wide(multiplication);
  if (multiplication.plan.workspace_splits > 1)
    return bind_workspace_splits(multiplication, sizes.reads_transposed() ? sizes.layout : Layout::tn);
  return sizes.reads_transposed() ? bind_transposed(multiplication, sizes.layout)
                                  : bind_narrow(multiplication);
}

}  // namespace

size_t repacked_bytes(const Sizes& sizes) {
  const auto [a, b] = operands_of(sizes, {});
  return a.workspace_bytes() + b.workspace_bytes();
}

size_t tuned_workspace_bytes(const Sizes& sizes, int multiprocessors) {
  return repacked_bytes(sizes) + max_partial_sums(sizes, multiprocessors) * sizeof(float);
}

size_t tuned_prepared_bytes(const Sizes& sizes) {
  return sizes.is_block_scaled ? PreparedScales(sizes, sizes.m, 1, nullptr).bytes : 0;
}

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, void* workspace, void* prepared,
                  const TilePlan& plan, Stream stream) {
  const std::array operands = operands_of(sizes, tensors);
  auto* free_bytes = static_cast<std::byte*>(workspace);
  const Repack a = operands[0].repack_to(free_bytes);
  const Repack b = operands[1].repack_to(free_bytes + operands[0].workspace_bytes());
  const bool repacks = a.is_needed() || b.is_needed();
  const Matrix out{tensors.out, sizes.out_dtype(), sizes.m, sizes.n, 0, sizes.batch};
  const Matrix partials{free_bytes + repacked_bytes(sizes),
                        sizes.dtype == DType::i8 ? DType::i32 : DType::f32,
                        sizes.m,
                        round_up(int64_t{sizes.n}, kSumsOfAWord),
                        0,
                        plan.workspace_splits};
  const bool has_partials = plan.workspace_splits > 1;
  const Launch multiply = bind_multiplication(
      sizes, tensors, prepared,
      {a.bf16_parts, b.bf16_parts, has_partials ? partials : out, has_partials ? nullptr : tensors.bias, plan,
       repacks ? DependentLaunch::after_writer_of_both : DependentLaunch::none, stream});
  return [=] {
    if (repacks) launch_repack(a, b, stream);
    multiply();
    if (has_partials) launch_add_partials(partials, tensors.bias, out, stream);
  };
}

}  // namespace kb::gemm
