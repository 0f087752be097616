#include "attention/family.h"

#include "attention/contract.h"
#include "attention/cudnn_graph.h"
#include "attention/schedule.h"
#include "kbench/cuda_check.h"

namespace kb::attention {
namespace {

Problem describe(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  require_valid_heads(call);
  if (call.size("window") > 0 && !sizes.causal) throw UsageError("a window needs causal=true");
  const Extents of_queries{sizes.batch, sizes.seq, sizes.heads, sizes.head_dim};
  const Extents of_keys{sizes.batch, sizes.kv_seq, sizes.kv_heads, sizes.head_dim};
  const double vector_bytes = 1.0 * sizes.batch * sizes.head_dim * static_cast<double>(size_of(sizes.dtype));
  const int queries_with_keys = sizes.causal ? std::min(sizes.seq, sizes.kv_seq) : sizes.seq;
  const double key_bytes = vector_bytes * sizes.kv_heads * sizes.keys_of(0, sizes.seq).count();
  const Distribution spread = normal(0, call.real("std"));
  const double vectors = 1.0 * sizes.batch * sizes.heads;
  return {.tensors = {input("q", sizes.dtype, of_queries, spread)
                          .touching(vector_bytes * sizes.heads * queries_with_keys),
                      input("k", sizes.dtype, of_keys, spread).touching(key_bytes),
                      input("v", sizes.dtype, of_keys).touching(key_bytes),
                      output("out", sizes.dtype, of_queries,
                             limit_for_rounded_operands(sizes.dtype, vectors * sizes.seq * sizes.head_dim)),
                      output("lse", DType::f32, {sizes.batch, sizes.heads, sizes.seq},
                             {.relative = 1e-6, .rms_fraction = 1e-5, .has_open_elements = true})},
          .flops = 4 * vectors * sizes.head_dim * pairs_seen(sizes),
          .unit = tensor_cores(sizes.dtype)};
}

Tensors tensors_of(const Call& call) {
  return {call.tensor("q"), call.tensor("k"), call.tensor("v"), call.tensor("out"),
          call.tensor<float>("lse")};
}

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), stream = call.stream()] {
    launch_reference(sizes, tensors, stream);
  };
}

int64_t items_of(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  return count_items(sizes, choose_tiling(sizes, call.multiprocessors()));
}

Reason tuned_refusal(const Call& call) {
  if (call.size("head_dim") > kMaxTunedHeadDim) return concat("takes heads of up to ", kMaxTunedHeadDim);
  return items_of(call) > kMaxSize ? "has too many tiles to count" : needs_hopper(call);
}

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const Tiling tiling = choose_tiling(sizes, row.multiprocessors());
  const auto blocks = static_cast<int>(std::min<int64_t>(row.multiprocessors(), count_items(sizes, tiling)));
  const auto bind = [=, items = schedule(sizes, tiling, blocks)](const Call& call) {
    check(cudaMemcpyAsync(call.prepared(), items.data(), items.size() * sizeof(WorkItem),
                          cudaMemcpyHostToDevice, call.stream()),
          "copying the schedule");
    return bind_tuned(sizes, tensors_of(call), tiling, call.prepared<WorkItem>(), blocks, call.stream());
  };
  return {bind, {{"tile", concat(tiling.queries, 'x', kBlockKeys)}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  const int seq = dims.as_int("seq");
  const int kv_seq = dims.as_int("kv_seq") == 0 ? seq : dims.as_int("kv_seq");
  return {.batch = dims.as_int("batch"),
          .seq = seq,
          .kv_seq = kv_seq,
          .heads = dims.as_int("heads"),
          .kv_heads = dims.as_int("kv_heads"),
          .head_dim = dims.as_int("head_dim"),
          .causal = dims.flag("causal"),
          .window = dims.as_int("window") < kv_seq ? dims.as_int("window") : 0,
          .dtype = dtype_named(dims.choice("dtype"))};
}

double pairs_seen(const Sizes& sizes) {
  if (!sizes.causal) return 1.0 * sizes.seq * sizes.kv_seq;
  // Of as many queries as keys.
  const auto in_square = [&](double side) {
    const double ramp = sizes.window > 0 ? std::min<double>(side, sizes.window) : side;
    return ramp * (ramp + 1) / 2 + (side - ramp) * ramp;
  };
  return in_square(sizes.kv_seq) - in_square(std::max(sizes.kv_seq - sizes.seq, 0));
}

Family family() {
  return {
      .name = "attention",
      .summary = "scaled dot-product attention, with grouped queries and a causal or sliding mask",
      .dims = concat("batch seq(1..", kMaxSeq, ") heads kv_heads kv_seq=0(0..", kMaxSeq, ") head_dim=128(8..",
                     kMaxHeadDim, ") causal=true window=0(0..", kMaxSeq, ") dtype=bf16|f16 std=1.0"),
      .describe = describe,
      .oracle = evaluate<double>,
      .oracle_fp32 = evaluate<float>,
      .implementations = {
          cudnn_implementation(),
          {.name = "reference", .summary = "a warp a query", .bind = bind_reference, .on_request = true},
          {.name = "tuned",
           .summary = "persistent and warp-specialised, with TMA and WGMMA",
           .plan = plan_tuned,
           .supports = tuned_refusal,
           .prepared_bytes = [](const Call& call) { return items_of(call) * sizeof(WorkItem); },
           .kind = "tuned"}}};
}

}  // namespace kb::attention
