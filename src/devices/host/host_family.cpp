#include "devices/host/host_family.h"

#include <list>

#include "model/fill.h"

namespace kbench {
namespace {

void copy_strided(const TensorSpec& spec, void* strided, void* dense, bool gathers) {
  const StridedCopy copy{StridedLayout(spec), static_cast<std::byte*>(strided),
                         static_cast<std::byte*>(dense), gathers};
  for (int64_t index = 0; index < copy.layout.count; ++index) copy(index);
}

void evaluate_in_place(const Oracle& oracle, const Problem& problem, const Call& call) {
  std::list<std::vector<double>> scratch;
  Arguments arguments{.dims = call.dims(), .convert = convert_on_host};
  arguments.allocate = [&](size_t bytes) -> void* {
    return scratch.emplace_back(ceil_div(bytes, sizeof(double))).data();
  };
  std::vector<std::pair<const TensorSpec*, void*>> to_spread;
  for (const TensorSpec& spec : problem.tensors) {
    void* data = call.tensor(spec.name);
    const auto dense_copy = [&] {
      void* dense = arguments.allocate(spec.bytes());
      copy_strided(spec, data, dense, true);
      return dense;
    };
    // An oracle may read its old state after it has written some of the new.
    const bool reads_a_copy = spec.role == Role::state || !is_row_major(spec);
    if (spec.is_read())
      arguments.tensors.push_back(
          row_major(spec, Part::given, {reads_a_copy ? dense_copy() : data, spec.dtype}));
    if (!spec.is_written()) continue;
    void* result = is_row_major(spec) ? data : to_spread.emplace_back(&spec, dense_copy()).second;
    arguments.tensors.push_back(row_major(spec, Part::result, {result, spec.dtype}));
  }
  oracle(Call(arguments));
  for (const auto& [spec, dense] : to_spread) copy_strided(*spec, call.tensor(spec->name), dense, false);
}

Implementation from_oracle(const Family& family, const Oracle& oracle, const std::string& precision) {
  const Bind bind = [oracle, describe = family.describe](const Call& call) -> Launch {
    return [oracle, call, problem = describe(call.dims(), "")] { evaluate_in_place(oracle, problem, call); };
  };
  return {.name = "oracle_" + precision,
          .summary = concat("the oracle in ", precision, ", on the CPU"),
          .plan = [bind](const Call&) { return Plan{bind}; },
          .precision = family.implementations.front().precision,
          .runs_on_cpu = true};
}

}  // namespace

Family host_family(Family family) {
  std::vector<Implementation> on_cpu;
  if (family.oracle_fp32) on_cpu.push_back(from_oracle(family, family.oracle_fp32, "fp32"));
  on_cpu.push_back(from_oracle(family, family.oracle, "fp64"));
  for (Implementation& other : family.implementations) {
    other.default_baseline.clear();
    if (other.runs_on_cpu) on_cpu.push_back(other);
  }
  family.implementations = std::move(on_cpu);
  family.default_impls = {family.implementations.front().name};
  family.default_baseline = "oracle_fp64";
  return family;
}

}  // namespace kbench
