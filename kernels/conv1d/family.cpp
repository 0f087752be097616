#include "conv1d/conv1d.h"

namespace kbench::conv1d {
namespace {

bool is_split(const Dims& dims) { return dims.choice("kind").ends_with("gqa"); }

// A fifth each for q and k, kept to whole 16-byte words where the width allows.
int head_channels(int channels) {
  const int fifth = channels / 5;
  return fifth < 8 ? fifth : fifth / 8 * 8;
}

Problem describe(const Dims& dims, std::string_view /*precision*/) {
  const std::string& kind = dims.choice("kind");
  const auto [batch, steps, channels, taps, head, silu, in_place] = sizes_of(dims);
  if ((kind == "decode" || kind == "inout") && steps != 1) {
    throw UsageError("kind=", kind, " takes one step, not S=", steps, ": use kind=chunk for more");
  }
  if (is_split(dims) && head == 0)
    throw UsageError("kind=", kind, " needs C of at least 5, to split into q, k and v");

  // Rounding to bf16 alone can reach 2^-8.
  constexpr Tolerance kOneUlp{.ulps = 1, .rms_fraction = 1e-5, .rel_l2 = 4e-3};
  Problem problem{.tensors = {input("x", DType::bf16, {batch, steps, channels}, normal(0.25)),
                              input("w", DType::bf16, {channels, taps}, normal(0.1))},
                  .flops = 2.0 * taps * batch * steps * channels};
  auto& tensors = problem.tensors;
  if (dims.flag("bias")) tensors.push_back(input("bias", DType::bf16, {channels}, normal(0.05)));
  if (kind != "fwd") {
    const Role role = in_place ? Role::state : Role::input;
    tensors.push_back({"state", DType::bf16, {batch, channels, taps - 1}, role, normal(0.2)});
  }
  if (kind == "inout") tensors.push_back(output("new_state", DType::bf16, {batch, channels, taps - 1}));
  if (is_split(dims)) {
    tensors.push_back(output("q", DType::bf16, {batch, steps, head}, kOneUlp));
    tensors.push_back(output("k", DType::bf16, {batch, steps, head}, kOneUlp));
  }
  tensors.push_back(
      output(is_split(dims) ? "v" : "out", DType::bf16, {batch, steps, channels - 2 * head}, kOneUlp));
  return problem;
}

Launch prepare_reference(const Call& call) {
  return [sizes = sizes_of(call.dims), tensors = tensors_of(call), stream = call.stream] {
    launch_reference(sizes, tensors, stream);
  };
}

Plan plan_tuned(const Tuning& tuning) {
  const Sizes sizes = sizes_of(tuning.dims);
  const auto prepare_for = [sizes](const TilePlan& plan) -> Prepare {
    return [=](const Call& call) -> Launch {
      return [=, tensors = tensors_of(call), stream = call.stream] {
        launch_tuned(sizes, tensors, plan, stream);
      };
    };
  };
  const TilePlan plan = fastest(tuning, rank_tiles(sizes, tuning.device.multiprocessors), prepare_for);
  return {prepare_for(plan),
          {{"tile", concat(plan.steps, " steps x ", plan.channels, " channels a thread, blocks of ",
                           plan.block.columns, 'x', plan.block.rows, plan.decodes ? ", single step" : "")}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("B"),
          dims.as_int("S"),
          dims.as_int("C"),
          dims.as_int("K"),
          is_split(dims) ? head_channels(dims.as_int("C")) : 0,
          dims.flag("silu"),
          dims.choice("kind") != "fwd" && dims.choice("kind") != "inout"};
}

Tensors tensors_of(const Call& call) {
  const auto tensor = [&](const char* name) { return call.tensor<__nv_bfloat16>(name); };
  return {.x = tensor("x"),
          .w = tensor("w"),
          .bias = tensor("bias"),
          .state = tensor("state"),
          .new_state = tensor(call.dims.choice("kind") == "inout" ? "new_state" : "state"),
          .q = tensor("q"),
          .k = tensor("k"),
          .rest = tensor(is_split(call.dims) ? "v" : "out")};
}

Family family() {
  return {.name = "conv1d",
          .summary = "causal depthwise convolution with state",
          .dims = {choice_dim("kind", {"chunk", "fwd", "decode", "inout", "parallel", "gqa", "steps_gqa"}),
                   size_dim("B", 1), size_dim("S", 1), size_dim("C"), size_dim("K", 4, 2, 4),
                   flag_dim("bias", true), flag_dim("silu", true)},
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {
              {"tuned", "one pass, with the window in registers", plan_tuned},
              {"reference", "a thread per output, then the state update", fixed_plan(prepare_reference)}}};
}

}  // namespace kbench::conv1d
