// The relax block as a framework runs it: cuBLASLt for the four GEMMs, and a kernel for each other
// operation.
#include "common/arena.h"
#include "common/cublaslt.h"
#include "relax/family.h"
#include "relax/reference_ops.cuh"

namespace kb::relax {
namespace {

template <class T>
struct Buffers {
  Sizes sizes;
  Arena workspace;
  Arena prepared;
  int64_t count = sizes.tokens() * sizes.width;
  void* library = workspace.take<char>(Matmul::kWorkspaceBytes);
  T* narrow = workspace.take<T>(count);
  T* wide = workspace.take<T>(kMlpRatio * count);
  T* attention = workspace.take<T>(count);
  T* mlp = workspace.take<T>(count);
};

struct Projection {
  const char* name;
  const char* weights;
  const char* bias;
  int outputs;  // in widths
  int inputs;
};

constexpr std::array<Projection, 4> kProjections{{{"qkv", "w_qkv", nullptr, 3, 1},
                                                  {"out", "w_o", nullptr, 1, 1},
                                                  {"up", "w_up", "b_up", kMlpRatio, 1},
                                                  {"down", "w_down", "b_down", 1, kMlpRatio}}};

template <class T>
Buffers<T> count_bytes(const Call& call) {
  Buffers<T> buffers{sizes_of(call.dims()), Arena(nullptr), Arena(nullptr)};
  const int64_t c = buffers.sizes.width;
  for (const Projection& projection : kProjections) {
    buffers.prepared.template take<T>(projection.outputs * c * projection.inputs * c);
    buffers.prepared.template take<T>(projection.outputs * c);
  }
  return buffers;
}

template <class T>
Launch bind_projection(const Matmul& matmul, const Projection& projection, const T* rows, T* out,
                       Buffers<T>& buffers, const Call& call) {
  const auto cast_ahead = [&](const char* name, int64_t count) {
    T* copy = buffers.prepared.template take<T>(count);
    launch_kernel(ops::cast<T>, flat_launch(count), call.stream(), call.tensor<float>(name), copy, count);
    return copy;
  };
  const int64_t c = buffers.sizes.width;
  return matmul.bind(
      {.a = rows,
       .b = cast_ahead(projection.weights, projection.outputs * c * projection.inputs * c),
       .out = out,
       .bias = projection.bias == nullptr ? nullptr : cast_ahead(projection.bias, projection.outputs * c),
       .workspace = buffers.library,
       .stream = call.stream()});
}

template <class T>
Launch bind_steps(const std::vector<Matmul>& matmuls, const Sizes& sizes, const Call& call) {
  Buffers<T> b{sizes, Arena(call.workspace()), Arena(call.prepared())};
  const Launch qkv = bind_projection(matmuls[0], kProjections[0], b.narrow, b.wide, b, call);
  const Launch out = bind_projection(matmuls[1], kProjections[1], b.narrow, b.attention, b, call);
  const Launch up = bind_projection(matmuls[2], kProjections[2], b.narrow, b.wide, b, call);
  const Launch down = bind_projection(matmuls[3], kProjections[3], b.wide, b.mlp, b, call);
  return [=, t = tensors_of(call), stream = call.stream()] {
    const LaunchShape warp_per_token = flat_launch(sizes.tokens() * kWarp);
    const LaunchShape query_blocks{
        static_cast<unsigned>(ceil_div(sizes.length, ops::kQueriesPerBlock) * sizes.batch * sizes.heads),
        ops::kQueriesPerBlock};
    launch_kernel(ops::cast<float>, flat_launch(b.count), stream, t.x_in, t.z, b.count);
    for (int step = 0; step < sizes.steps; ++step) {
      launch_kernel(ops::layer_norm<T>, warp_per_token, stream, sizes, t.z, t.g1, t.b1, b.narrow);
      qkv();
      with_constant<32, 64>(sizes.head_size(), [&](auto head) {
        launch_kernel(ops::normalise_heads<T, head>, flat_launch(2 * b.count / ops::kPerThread), stream,
                      sizes, b.wide);
        launch_kernel(ops::attend<T, head>, query_blocks, stream, sizes, b.wide, b.narrow);
      });
      out();
      launch_kernel(ops::layer_norm<T>, warp_per_token, stream, sizes, t.z, t.g2, t.b2, b.narrow);
      up();
      launch_kernel(ops::gelu<T>, flat_launch(kMlpRatio * b.count / ops::kPerThread), stream, b.wide,
                    kMlpRatio * b.count);
      down();
      launch_kernel(ops::update<T>, flat_launch(b.count), stream, sizes, t.x_in, b.attention, b.mlp, t.z);
    }
  };
}

template <class T>
Plan plan(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  std::vector<Matmul> matmuls;
  for (const Projection& projection : kProjections) {
    matmuls.emplace_back(MatmulShape{sizes.tokens(), int64_t{projection.outputs} * sizes.width,
                                     int64_t{projection.inputs} * sizes.width, dtype_of<T>(), dtype_of<T>(),
                                     projection.bias == nullptr ? Epilogue::none : Epilogue::bias});
  }
  Details details;
  for (size_t i = 0; i < matmuls.size(); ++i) {
    matmuls[i].tune(row,
                    [&](const Call& call) { return bind_steps<T>(matmuls, with_few_steps(sizes), call); });
    details.set(concat(kProjections[i].name, "_algorithm"), matmuls[i].algorithm());
  }
  return {[=](const Call& call) { return bind_steps<T>(matmuls, sizes, call); }, details};
}

template <class T>
Implementation reference_in(const char* name, const char* precision) {
  return {.name = name,
          .summary = concat("cuBLASLt in ", name_of(dtype_of<T>()), ", and one kernel an operation"),
          .plan = plan<T>,
          .workspace_bytes = [](const Call& call) { return count_bytes<T>(call).workspace.used(); },
          .prepared_bytes = [](const Call& call) { return count_bytes<T>(call).prepared.used(); },
          .precision = precision,
          .on_request = true};
}

}  // namespace

Implementation reference_implementation(DType dtype) {
  return dtype == DType::bf16 ? reference_in<bf16>("reference_bf16", "bf16")
                              : reference_in<float>("reference", "fp32");
}

}  // namespace kb::relax
