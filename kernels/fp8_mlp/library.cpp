// The three implementations on cuBLASLt. They differ in how much they leave to its epilogues.
#include "common/cublaslt.h"
#include "fp8_mlp/family.h"

namespace kb::fp8_mlp {
namespace {

size_t hidden_bytes(const Sizes& sizes) { return round_up(size_t{1} * sizes.m * sizes.h, 256); }

// The workspace holds cuBLASLt's own, then the hidden layer in e4m3, then the first GEMM's result in bf16.
size_t workspace_bytes(const Call& call) {
  return Matmul::kWorkspaceBytes + 3 * hidden_bytes(sizes_of(call.dims()));
}

std::byte* hidden_of(const Call& call) { return call.workspace<std::byte>() + Matmul::kWorkspaceBytes; }
std::byte* product_of(const Call& call) { return hidden_of(call) + hidden_bytes(sizes_of(call.dims())); }

// One of the two GEMMs: fused where that is wanted and cuBLASLt offers it, and plain otherwise.
struct Layer {
  Matmul matmul;
  bool fused;
};

Layer choose_gemm(const MatmulShape& fused_shape, bool wants_fusion, const Call& row) {
  try {
    if (wants_fusion) return {Matmul(fused_shape), true};
  } catch (const Unsupported& reason) {
    if (row.require_fused())
      throw CheckFailure("--require-fused: the epilogue is not offered: ", reason.what());
  }
  return {Matmul({fused_shape.m, fused_shape.n, fused_shape.k, DType::e4m3}), false};
}

MatmulOperands up_operands(const Call& call, bool fused) {
  const Tensors tensors = tensors_of(call);
  auto* inverse_scale = call.prepared<float>();  // cuBLASLt multiplies by its output scale
  if (fused) launch_reciprocal(tensors.s_hidden, inverse_scale, call.stream());
  return {tensors.x,
          tensors.w_up,
          fused ? hidden_of(call) : product_of(call),
          tensors.b_up,
          tensors.s_x,
          tensors.s_up,
          fused ? inverse_scale : nullptr,
          call.workspace(),
          call.stream()};
}

MatmulOperands down_operands(const Call& call) {
  const Tensors tensors = tensors_of(call);
  return {hidden_of(call), tensors.w_down, tensors.out,      tensors.b_down, tensors.s_hidden,
          tensors.s_down,  nullptr,        call.workspace(), call.stream()};
}

Launch bind_both(const Layer& up, const Layer& down, const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), stream = call.stream(),
          product = product_of(call), hidden = hidden_of(call), up_fused = up.fused, down_fused = down.fused,
          multiply_up = up.matmul.bind(up_operands(call, up.fused)),
          multiply_down = down.matmul.bind(down_operands(call))] {
    multiply_up();
    if (!up_fused) launch_activate(sizes, tensors, product, hidden, stream);
    multiply_down();
    if (!down_fused) launch_add_bias(sizes, tensors, stream);
  };
}

Plan plan(const Call& row, Fusion fusion) {
  const auto [m, k, h, n] = sizes_of(row.dims());
  Layer up = choose_gemm({m, h, k, DType::e4m3, DType::e4m3, Epilogue::gelu_bias},
                         fusion == Fusion::everything, row);
  Layer down =
      choose_gemm({m, n, h, DType::e4m3, DType::bf16, Epilogue::bias}, fusion != Fusion::nothing, row);
  // Candidates are timed within the whole call, where each finds the cache as the other GEMM leaves it.
  for (Layer* product : {&up, &down}) {
    product->matmul.tune(row, [&](const Call& call) { return bind_both(up, down, call); });
  }
  return {[=](const Call& call) { return bind_both(up, down, call); },
          {{"fused_bias_epilogue", down.fused},
           {"fused_gelu_epilogue", up.fused},
           {"fast_accumulation", false},
           {"up_algorithm", up.matmul.algorithm()},
           {"down_algorithm", down.matmul.algorithm()}}};
}

}  // namespace

Implementation library_implementation(std::string name, std::string summary, Fusion fusion) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .plan = [fusion](const Call& row) { return plan(row, fusion); },
          .supports = [](const Call& call) -> Reason {
            if (call.capability() < 89)
              return concat("needs FP8 tensor cores (sm_89 or later), and this is sm_", call.capability());
            return why_misaligned(sizes_of(call.dims()));
          },
          .workspace_bytes = workspace_bytes,
          .prepared_bytes = [](const Call&) { return sizeof(float); },
          .kind = "library",
          .on_request = true};
}

}  // namespace kb::fp8_mlp
