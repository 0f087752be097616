// cuDNN's paged attention, with one query a sequence.
#include "attention/cudnn_graph.h"

#include <bit>

#include "kbench/cuda_check.h"
#include "paged_decode/family.h"

namespace kb::paged_decode {
namespace {

using enum cudnn::Constant;
using cudnn::Node;

Node mask_padding(cudnn::Graph& graph, const Node& scores, const Node& queries, const Node& lengths) {
  const auto is_under = [&](int axis, const Node& count) {
    return graph.pointwise(CUDNN_POINTWISE_CMP_LT, {graph.indices(scores, axis), count}, {DType::boolean});
  };
  return attention::mask_scores(
      graph, scores,
      graph.pointwise(CUDNN_POINTWISE_LOGICAL_AND, {is_under(2, queries), is_under(3, lengths)},
                      {DType::boolean}));
}

// cuDNN wants each sequence's count of queries on the device.
void* ones_on_device(const Call& call) {
  const std::vector<int> ones(call.size("batch"), 1);
  check(cudaMemcpyAsync(call.prepared(), ones.data(), ones.size() * sizeof(int), cudaMemcpyHostToDevice,
                        call.stream()),
        "copying the counts of queries");
  return call.prepared();
}

Plan plan_cudnn(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const auto named = [](const char* name) { return [=](const Call& call) { return call.tensor(name); }; };
  const auto of_queries = [&](const char* name) {
    return attention::by_head(name, sizes.dtype, sizes.batch, 1, sizes.heads, sizes.head_dim);
  };
  cudnn::Graph graph;
  const Node queries = graph.input({DType::i32, {sizes.batch, 1, 1, 1}, {1, 1, 1, 1}, ones_on_device});
  const Node lengths = graph.input({DType::i32, {sizes.batch, 1, 1, 1}, {1, 1, 1, 1}, named("lengths")});
  const auto gather = [&](const char* name, const cudnn::Stored& gathered) {
    const int64_t pages = sizes.pages_per_sequence();
    return graph.gather_pages(
        graph.input(
            attention::by_head(name, sizes.dtype, sizes.pages(), sizes.page, sizes.kv_heads, sizes.head_dim)),
        lengths,
        graph.input({DType::i32, {sizes.batch, 1, pages, 1}, {pages, pages, 1, 1}, named("block_table")}),
        gathered);
  };
  const int64_t per_head = int64_t{sizes.kv_seq} * sizes.head_dim;
  const cudnn::Stored gathered{sizes.dtype,
                               {sizes.batch, sizes.kv_heads, sizes.kv_seq, sizes.head_dim},
                               {sizes.kv_heads * per_head, per_head, sizes.head_dim, 1},
                               {}};
  const Node dots =
      graph.matmul(graph.input(of_queries("q")), gather("k_cache", attention::transposed(gathered)),
                   {.m = queries, .n = lengths});
  const Node scores =
      mask_padding(graph, attention::scale_scores(graph, dots, sizes.head_dim), queries, lengths);
  const Node weights = attention::add_softmax(graph, scores, sizes.dtype, {});
  graph.matmul(weights, gather("v_cache", gathered), {.m = queries, .k = lengths},
               {.stored = of_queries("out")});
  return graph.plan(row);
}

Reason cudnn_refusal(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  if (sizes.kv_dtype != sizes.dtype) return "cuDNN takes no e4m3 cache with 16-bit queries";
  if (!std::has_single_bit(static_cast<unsigned>(sizes.page))) return "cuDNN's pages are powers of two";
  if (sizes.kv_seq == 1) return "cuDNN needs more than one key";
  return cudnn::why_missing();
}

}  // namespace

Implementation cudnn_implementation() {
  return {.name = "cudnn",
          .summary = "cuDNN's paged attention",
          .plan = plan_cudnn,
          .supports = cudnn_refusal,
          .workspace_bytes = [](const Call&) { return cudnn::kWorkspaceBytes; },
          .prepared_bytes = [](const Call& call) { return call.size("batch") * sizeof(int); },
          .kind = "library"};
}

}  // namespace kb::paged_decode
