#include "paged_decode/family.h"

#include "attention/attention.h"
#include "attention/contract.h"
#include "paged_decode/tuned.h"

namespace kb::paged_decode {
namespace {

constexpr int kMaxBatch = 1 << 20;
constexpr int64_t kMaxPlaces = attention::kMaxSeq;

// e4m3 holds the cache's values times this, to use its range, and kv_scale is near the inverse.
constexpr double kE4m3Spread = 2;

double total_length(const Lengths& lengths) {
  double total = 0;
  for (int rank = 0; rank < lengths.batch; ++rank) total += lengths.of_rank(rank);
  return total;
}

Problem describe(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  attention::require_valid_heads(call);
  if (call.real("skew") <= 0) throw UsageError("skew must be positive");
  if (sizes.kv_dtype == DType::e4m3 && sizes.head_dim % 16 != 0)
    throw UsageError("kv_dtype=e4m3 needs a head_dim that is a multiple of 16");
  if (sizes.pages() * sizes.page > kMaxPlaces)
    throw UsageError("the cache may hold at most ", kMaxPlaces, " keys");
  const double keys = total_length(lengths_of(call.dims()));
  const bool is_scaled = sizes.kv_dtype == DType::e4m3;
  const auto cache = [&](const char* name, double stddev) {
    const auto fill = [=](const Call& filled) {
      fill_cache(filled, name, is_scaled ? stddev * kE4m3Spread : stddev);
    };
    const double bytes =
        keys * sizes.kv_heads * sizes.head_dim * static_cast<double>(size_of(sizes.kv_dtype));
    // No bytes at all would stand for the whole cache.
    return input(name, sizes.kv_dtype, {sizes.pages(), sizes.page, sizes.kv_heads, sizes.head_dim}, fill)
        .touching(std::max(bytes, 1.0));
  };
  const Extents of_queries{sizes.batch, sizes.heads, sizes.head_dim};
  const double per_key = 1.0 * sizes.heads * sizes.head_dim;
  // The caches come after the two tensors that say where their values go.
  Problem problem{.tensors = {input("q", sizes.dtype, of_queries, normal(0, call.real("std"))),
                              input("lengths", DType::i32, {sizes.batch}, fill_lengths),
                              input("block_table", DType::i32, {sizes.batch, sizes.pages_per_sequence()},
                                    permutation(sizes.pages()))
                                  .touching(std::max(keys / sizes.page, 1.0) * sizeof(int)),
                              cache("k_cache", call.real("std")), cache("v_cache", 1)},
                  .flops = 4 * keys * per_key,
                  .unit = tensor_cores(sizes.dtype)};
  if (is_scaled)
    problem.tensors.push_back(
        weight("kv_scale", DType::f32, {1}, uniform(0.8 / kE4m3Spread, 1.2 / kE4m3Spread)));
  problem.tensors.push_back(
      output("out", sizes.dtype, of_queries, limit_for_rounded_operands(sizes.dtype, sizes.batch * per_key)));
  return problem;
}

Tensors tensors_of(const Call& call) {
  return {call.tensor("q"),       call.tensor<int>("lengths"), call.tensor<int>("block_table"),
          call.tensor("k_cache"), call.tensor("v_cache"),      call.optional<float>("kv_scale"),
          call.tensor("out")};
}

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), stream = call.stream()] {
    launch_reference(sizes, tensors, stream);
  };
}

Reason tuned_refusal(const Call& call) {
  if (call.size("head_dim") > kMaxTunedHeadDim) return concat("takes heads of up to ", kMaxTunedHeadDim);
  return call.size("batch") * call.size("heads") * kMaxTunedHeadDim > kMaxSize ? "has too many heads to count"
                                                                               : nullptr;
}

size_t tuned_workspace(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  return carve_workspace(sizes, choose_plan(sizes, call.multiprocessors(), call.capability()), nullptr).bytes;
}

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const SplitPlan plan = choose_plan(sizes, row.multiprocessors(), row.capability());
  const auto bind = [=](const Call& call) {
    return bind_tuned(sizes, tensors_of(call), plan, carve_workspace(sizes, plan, call.workspace()),
                      call.stream());
  };
  return {bind, {{"splits", int64_t{plan.splits}}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  const DType dtype = dtype_named(dims.choice("dtype"));
  return {.batch = dims.as_int("batch"),
          .kv_seq = dims.as_int("kv_seq"),
          .heads = dims.as_int("heads"),
          .kv_heads = dims.as_int("kv_heads"),
          .head_dim = dims.as_int("head_dim"),
          .page = dims.as_int("page"),
          .dtype = dtype,
          .kv_dtype = dims.choice("kv_dtype") == "e4m3" ? DType::e4m3 : dtype};
}

Lengths lengths_of(const Dims& dims) {
  return {dims.as_int("batch"), dims.as_int("kv_seq"), dims.flag("ragged") ? dims.real("skew") : 0};
}

Family family() {
  return {.name = "paged_decode",
          .summary = "attention of one query a sequence, over a paged cache",
          .dims = concat("batch(1..", kMaxBatch, ") kv_seq(1..", kMaxPlaces,
                         ") heads kv_heads head_dim=128(8..", attention::kMaxHeadDim,
                         ") page=16(1..256) ragged=false skew=1.0 dtype=bf16|f16 kv_dtype=same|e4m3 std=1.0"),
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {
              cudnn_implementation(),
              {.name = "reference", .summary = "a warp a head", .bind = bind_reference, .on_request = true},
              {.name = "tuned",
               .summary = "equal splits of all the keys, on the tensor cores",
               .plan = plan_tuned,
               .supports = tuned_refusal,
               .workspace_bytes = tuned_workspace,
               .kind = "tuned"}}};
}

}  // namespace kb::paged_decode
