// Attention as a graph that cuDNN fuses. It knows the graph by its form, so a change that keeps the
// mathematics may still lose its fast kernel.
#pragma once

#include "attention/attention.h"
#include "common/cudnn.h"

namespace kb::attention {

// A tensor of the call that is laid out as (batch, rows, heads, head_dim), with its axes in cuDNN's order.
cudnn::Stored by_head(const char* name, DType dtype, int64_t batch, int64_t rows, int64_t heads,
                      int64_t head_dim);

cudnn::Stored transposed(cudnn::Stored matrices);

cudnn::Node scale_scores(cudnn::Graph& graph, const cudnn::Node& dots, int head_dim);

// With -inf where `is_seen` is false.
cudnn::Node mask_scores(cudnn::Graph& graph, const cudnn::Node& scores, const cudnn::Node& is_seen);

// Returns the weights, in `dtype`.
cudnn::Node add_softmax(cudnn::Graph& graph, const cudnn::Node& scores, DType dtype,
                        const cudnn::Result& lse);

Implementation cudnn_implementation();

}  // namespace kb::attention
