#include "conv1d/family.h"

namespace kb::conv1d {
namespace {

bool is_split(const Dims& dims) { return dims.choice("kind").ends_with("gqa"); }

// A fifth each for q and k, kept to whole 16-byte words where the width allows.
int head_channels(int channels) {
  const int fifth = channels / 5;
  return fifth < 8 ? fifth : fifth / 8 * 8;
}

Problem describe(const Call& call) {
  const Dims& dims = call.dims();
  const std::string& kind = dims.choice("kind");
  const auto [batch, steps, channels, taps, head, silu, in_place] = sizes_of(dims);
  if ((kind == "decode" || kind == "inout") && steps != 1) {
    throw UsageError("kind=", kind, " takes one step, not S=", steps, ": use kind=chunk for more");
  }
  if (is_split(dims) && head == 0)
    throw UsageError("kind=", kind, " needs C of at least 5, to split into q, k and v");

  // Rounding to bf16 alone can reach 2^-8.
  constexpr Limit kOneUlp{.ulps = 1, .rms_fraction = 1e-5, .rel_l2 = 4e-3};
  Problem problem{
      .tensors = {in_working_range(input("x", DType::bf16, {batch, steps, channels}, normal(0, 0.25))),
                  in_working_range(input("w", DType::bf16, {channels, taps}, normal(0, 0.1)))},
      .flops = 2.0 * taps * batch * steps * channels};
  auto& tensors = problem.tensors;
  if (dims.flag("bias"))
    tensors.push_back(in_working_range(input("bias", DType::bf16, {channels}, normal(0, 0.05))));
  if (kind != "fwd") {
    const Role role = in_place ? Role::state : Role::input;
    tensors.push_back(
        in_working_range({"state", DType::bf16, {batch, channels, taps - 1}, role, normal(0, 0.2)}));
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

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), stream = call.stream()] {
    launch_reference(sizes, tensors, stream);
  };
}

Plan plan_tuned(const Call& row) {
  constexpr std::array kKernelNames{"", ", single step", ", no loop"};
  const Sizes sizes = sizes_of(row.dims());
  const auto bind_for = [sizes](const TilePlan& plan) -> Bind {
    return [=](const Call& call) -> Launch {
      return [=, tensors = tensors_of(call), stream = call.stream()] {
        launch_tuned(sizes, tensors, plan, stream);
      };
    };
  };
  const TilePlan plan = row.fastest(rank_tiles(sizes, row.multiprocessors()), bind_for);
  return {bind_for(plan),
          {{"tile", concat(plan.steps, " steps x ", plan.channels, " channels a thread, blocks of ",
                           plan.block.columns, 'x', plan.block.rows,
                           kKernelNames.at(static_cast<size_t>(plan.kernel)))}}};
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
  const auto tensor = [&](const char* name) { return call.optional<bf16>(name); };
  return {.x = tensor("x"),
          .w = tensor("w"),
          .bias = tensor("bias"),
          .state = tensor("state"),
          .new_state = tensor(call.dims().choice("kind") == "inout" ? "new_state" : "state"),
          .q = tensor("q"),
          .k = tensor("k"),
          .rest = tensor(is_split(call.dims()) ? "v" : "out")};
}

Family family() {
  return {
      .name = "conv1d",
      .summary = "causal depthwise convolution with state",
      .dims = "kind=chunk|fwd|decode|inout|parallel|gqa|steps_gqa B=1 S=1 C K=4(2..4) bias=true silu=true",
      .describe = describe,
      .oracle = evaluate<double>,
      .oracle_fp32 = evaluate<float>,
      .implementations = {{.name = "reference",
                           .summary = "a thread per output, then the state update",
                           .bind = bind_reference},
                          {.name = "tuned",
                           .summary = "one pass, with the window in registers",
                           .plan = plan_tuned,
                           .kind = "tuned"}}};
}

}  // namespace kb::conv1d
