#include "plugin/marshal.h"

#include <algorithm>
#include <memory>

namespace kbench {
namespace {

static_assert(KBENCH_F64 == static_cast<int>(DType::f64) && KBENCH_E4M3 == static_cast<int>(DType::e4m3));
static_assert(KBENCH_STATE == static_cast<int>(Role::state) &&
              KBENCH_WEIGHT == static_cast<int>(Role::weight));

double number_of(const Value& value) {
  return std::visit(
      [](const auto& held) -> double {
        if constexpr (std::is_arithmetic_v<std::decay_t<decltype(held)>>) return static_cast<double>(held);
        return 0;
      },
      value);
}

// "R", "D=4096", "eps=1e-5", "causal=true" or "dtype=bf16|f32"
DimSpec parse_dim(const std::string& word) {
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  if (equals == std::string::npos) return size_dim(name);
  const std::string fallback = word.substr(equals + 1);
  if (name.empty() || split(fallback, "|").empty()) throw UsageError("cannot read '", word, "' in its dims");
  if (fallback == "true" || fallback == "false") return flag_dim(name, fallback == "true");
  const auto number = parse_number(fallback);
  if (!number) return choice_dim(name, split(fallback, "|"));
  if (fallback.find_first_of(".eE") != std::string::npos) return real_dim(name, *number);
  return size_dim(name, static_cast<int64_t>(*number), *number < 1 ? 0 : 1);
}

TensorSpec to_spec(const kbench_tensor_spec& abi) {
  const kbench_tensor& tensor = abi.tensor;
  if (tensor.name == nullptr || tensor.axes < 0 || tensor.axes > KBENCH_MOST_AXES ||
      tensor.dtype > KBENCH_E4M3) {
    throw UsageError("a tensor needs a name, at most ", KBENCH_MOST_AXES,
                     " axes, and a dtype of f32, bf16, f16 or e4m3");
  }
  return {
      tensor.name,
      static_cast<DType>(tensor.dtype),
      {tensor.extents, tensor.extents + tensor.axes},
      static_cast<Role>(abi.role),
      normal(abi.stddev, abi.mean),
      {.ulps = abi.ulps, .relative = abi.relative, .rms_fraction = abi.rms_fraction, .rel_l2 = abi.rel_l2}};
}

Problem describe(const kbench_family& abi, const Dims& dims) {
  AbiCall call(dims, {}, {});
  kbench_problem described{};
  if (const char* reason = abi.describe(abi.self, call.raw(), &described)) throw UsageError(reason);
  Problem problem{.tensors = {}, .flops = described.flops};
  for (int i = 0; i < described.tensor_count; ++i) {
    TensorSpec spec = to_spec(described.tensors[i]);
    if (contains(names_of(problem.tensors), spec.name))
      throw UsageError("tensor ", spec.name, " is declared twice");
    problem.tensors.push_back(std::move(spec));
  }
  if (problem.bytes_written() == 0) throw UsageError(abi.name, " declares no output to check");
  return problem;
}

// A plugin's oracle sees plain arrays of `real`, so it needs no number formats of its own.
void evaluate(const kbench_family& abi, kbench_action oracle, DType real, const Evaluation& evaluation) {
  if (oracle == nullptr) throw Unsupported(abi.name, " has no oracle_fp32");
  const std::vector<TensorSpec> specs = describe(abi, evaluation.dims).tensors;
  AbiCall call(evaluation.dims, specs, evaluation.device);
  call.raw()->stream = evaluation.stream;
  for (size_t i = 0; i < specs.size(); ++i) {
    const Output result = evaluation.out(specs[i].name);
    void* data =
        result && result.dtype == real ? result.data : evaluation.allocate(specs[i].count() * size_of(real));
    if (specs[i].is_read()) evaluation.convert({data, real}, evaluation.in(specs[i].name), specs[i].count());
    call.tensor(i).data = data;
    call.tensor(i).dtype = static_cast<kbench_dtype>(real);
  }
  call.run(oracle, abi.self);
  for (size_t i = 0; i < specs.size(); ++i) {
    const Output result = evaluation.out(specs[i].name);
    if (result && result.dtype != real)
      evaluation.convert(result, {call.tensor(i).data, real}, specs[i].count());
  }
}

Launch prepare(const kbench_implementation& abi, const std::vector<TensorSpec>& specs, const Call& call) {
  const auto bound = std::make_shared<AbiCall>(call.dims, specs, call.device);
  for (size_t i = 0; i < specs.size(); ++i) bound->tensor(i).data = call.tensor(specs[i].name);
  bound->raw()->stream = call.stream;
  bound->raw()->workspace = call.workspace;
  bound->raw()->prepared = call.prepared;
  if (abi.prepare != nullptr) bound->run(abi.prepare, abi.self);
  return [bound, abi] { bound->run(abi.launch, abi.self); };
}

}  // namespace

AbiCall::AbiCall(const Dims& dims, const std::vector<TensorSpec>& tensors, const DeviceInfo& device) {
  const auto keep = [&](const std::string& text) { return texts_.emplace_back(text).c_str(); };
  for (const auto& [name, value] : dims)
    dims_.push_back({keep(name), number_of(value), keep(to_text(value))});
  for (const TensorSpec& spec : tensors) {
    tensors_.push_back({keep(spec.name),
                        nullptr,
                        static_cast<kbench_dtype>(spec.dtype),
                        static_cast<int32_t>(spec.extents.size()),
                        {}});
    std::ranges::copy(spec.extents, tensors_.back().extents);
  }
  raw_ = {dims_.data(),
          tensors_.data(),
          static_cast<int32_t>(dims_.size()),
          static_cast<int32_t>(tensors_.size()),
          10 * device.major + device.minor,
          device.multiprocessors,
          nullptr,
          nullptr,
          nullptr,
          host_state_.data()};
}

void AbiCall::run(kbench_action action, const void* self) const {
  if (const char* reason = action(self, &raw_)) throw DeviceFault(reason);
}

Implementation from_abi(const kbench_implementation& abi, const Family& family, const std::string& name,
                        const Details& details) {
  if (abi.launch == nullptr) throw UsageError(name, " has no launch function");
  const auto tensors = [describe = family.describe](const Dims& dims) { return describe(dims, "").tensors; };
  const auto plan = [=](const Tuning&) -> Plan {
    return {[=](const Call& call) { return prepare(abi, tensors(call.dims), call); }, details};
  };
  const auto why_unsupported = [=](const Dims& dims, const DeviceInfo& device) -> std::string {
    if (!device.is_gpu) return "an artifact's kernel needs a GPU";
    const char* reason = abi.supports == nullptr
                             ? nullptr
                             : abi.supports(abi.self, AbiCall(dims, tensors(dims), device).raw());
    return reason == nullptr ? "" : reason;
  };
  const auto memory = [=](const Dims& dims, const DeviceInfo& device) {
    AbiCall call(dims, tensors(dims), device);
    const auto ask = [&](auto bytes) { return bytes == nullptr ? 0 : bytes(abi.self, call.raw()); };
    return MemoryNeeds{ask(abi.workspace_bytes), ask(abi.prepared_bytes)};
  };
  return {
      name, "from an artifact", plan, why_unsupported, memory, abi.precision == nullptr ? "" : abi.precision};
}

Family from_abi(const kbench_family& abi) {
  if (abi.name == nullptr || abi.dims == nullptr || abi.shapes == nullptr || abi.describe == nullptr ||
      abi.oracle == nullptr || abi.implementation_count < 1) {
    throw UsageError("a family needs a name, dims, shapes, describe, an oracle and an implementation");
  }
  Family family{.name = abi.name,
                .summary = "from an artifact",
                .dims = {},
                .describe = [abi](const Dims& dims, std::string_view) { return describe(abi, dims); },
                .oracle = [abi](const Evaluation& e) { evaluate(abi, abi.oracle, DType::f64, e); },
                .oracle_fp32 = [abi](const Evaluation& e) { evaluate(abi, abi.oracle_fp32, DType::f32, e); },
                .implementations = {},
                .default_impls = {},
                .shape_table = abi.shapes};
  for (const std::string& word : split(abi.dims, " ,\n")) family.dims.push_back(parse_dim(word));
  return family;
}

}  // namespace kbench
