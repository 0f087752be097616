#include "attention/cudnn_graph.h"

#include "attention/family.h"

namespace kb::attention {
namespace {

using enum cudnn::Constant;
using cudnn::Node;

Node mask_later_keys(cudnn::Graph& graph, const Node& scores, const Sizes& sizes) {
  Node last_key = graph.indices(scores, 2);
  if (sizes.seq != sizes.kv_seq) {
    last_key = graph.pointwise(CUDNN_POINTWISE_ADD, {last_key, graph.constant(sizes.kv_seq)}, {DType::i32});
    last_key = graph.pointwise(CUDNN_POINTWISE_SUB, {last_key, graph.constant(sizes.seq)}, {DType::i32});
  }
  return mask_scores(
      graph, scores,
      graph.pointwise(CUDNN_POINTWISE_CMP_GE, {last_key, graph.indices(scores, 3)}, {DType::boolean}));
}

Node mask_keys_before_window(cudnn::Graph& graph, const Node& scores, const Sizes& sizes) {
  const Node query = graph.indices(scores, 2, DType::f32);
  const Node reach = graph.constant(static_cast<float>(sizes.window - sizes.kv_seq + sizes.seq));
  const Node end_query = graph.pointwise(CUDNN_POINTWISE_ADD, {graph.indices(scores, 3, DType::f32), reach});
  return mask_scores(graph, scores,
                     graph.pointwise(CUDNN_POINTWISE_CMP_GT, {end_query, query}, {DType::boolean}));
}

Plan plan_cudnn(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const auto of_queries = [&](const char* name) {
    return by_head(name, sizes.dtype, sizes.batch, sizes.seq, sizes.heads, sizes.head_dim);
  };
  const auto of_keys = [&](const char* name) {
    return by_head(name, sizes.dtype, sizes.batch, sizes.kv_seq, sizes.kv_heads, sizes.head_dim);
  };
  const cudnn::Stored lse{DType::f32,
                          {sizes.batch, sizes.heads, sizes.seq, 1},
                          {sizes.lse_index(1, 0, 0), sizes.seq, 1, 1},
                          [](const Call& call) { return call.tensor("lse"); }};
  cudnn::Graph graph;
  Node scores = scale_scores(
      graph, graph.matmul(graph.input(of_queries("q")), graph.input(transposed(of_keys("k"))), {}),
      sizes.head_dim);
  // A single query sees the last key, and cuDNN's decode kernel takes no mask.
  if (sizes.causal && (sizes.seq > 1 || sizes.window > 0)) scores = mask_later_keys(graph, scores, sizes);
  if (sizes.window > 0) scores = mask_keys_before_window(graph, scores, sizes);
  const Node weights = add_softmax(graph, scores, sizes.dtype, {.stored = lse});
  graph.matmul(weights, graph.input(of_keys("v")), {}, {.stored = of_queries("out")});
  return graph.plan(row);
}

Reason cudnn_refusal(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  if (sizes.causal && sizes.seq > sizes.kv_seq) return "cuDNN takes no query that sees no key";
  if (sizes.kv_seq == 1) return "cuDNN needs more than one key";
  return cudnn::why_missing();
}

}  // namespace

cudnn::Stored by_head(const char* name, DType dtype, int64_t batch, int64_t rows, int64_t heads,
                      int64_t head_dim) {
  return {dtype,
          {batch, heads, rows, head_dim},
          {rows * heads * head_dim, head_dim, heads * head_dim, 1},
          [=](const Call& call) { return call.tensor(name); }};
}

cudnn::Stored transposed(cudnn::Stored matrices) {
  std::swap(matrices.extents[2], matrices.extents[3]);
  std::swap(matrices.strides[2], matrices.strides[3]);
  return matrices;
}

Node scale_scores(cudnn::Graph& graph, const Node& dots, int head_dim) {
  return graph.pointwise(CUDNN_POINTWISE_MUL,
                         {dots, graph.constant(static_cast<float>(1 / std::sqrt(head_dim)))});
}

Node mask_scores(cudnn::Graph& graph, const Node& scores, const Node& is_seen) {
  return graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph.constant(-INFINITY), is_seen});
}

Node add_softmax(cudnn::Graph& graph, const Node& scores, DType dtype, const cudnn::Result& lse) {
  const Node top = graph.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
  const Node powers =
      graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, top})});
  const Node sum = graph.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, powers);
  graph.pointwise(CUDNN_POINTWISE_ADD, {top, graph.pointwise(CUDNN_POINTWISE_LOG, {sum})}, lse);
  return graph.pointwise(CUDNN_POINTWISE_DIV, {powers, sum}, {dtype});
}

Implementation cudnn_implementation() {
  return {.name = "cudnn",
          .summary = "cuDNN's fused attention",
          .plan = plan_cudnn,
          .supports = cudnn_refusal,
          .workspace_bytes = [](const Call&) { return cudnn::kWorkspaceBytes; },
          .kind = "library"};
}

}  // namespace kb::attention
