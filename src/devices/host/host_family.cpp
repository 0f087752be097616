#include "harness/host_family.h"

#include <list>

namespace kbench {
namespace {

void evaluate_in_place(const Oracle& oracle, const Problem& problem, const Call& call) {
  std::list<std::vector<double>> scratch;
  Evaluation evaluation{.dims = call.dims,
                        .allocate = [&](size_t bytes) -> void* {
                          return scratch.emplace_back(ceil_div(bytes, sizeof(double))).data();
                        },
                        .convert = convert_on_host};
  for (const TensorSpec& spec : problem.tensors) {
    void* data = call.tensor(spec.name);
    if (spec.is_written()) evaluation.outputs[spec.name] = {data, spec.dtype};
    // An oracle may read its old state after it has written some of the new.
    if (spec.role == Role::state) data = memcpy(evaluation.allocate(spec.bytes()), data, spec.bytes());
    if (spec.is_read()) evaluation.inputs[spec.name] = {data, spec.dtype};
  }
  oracle(evaluation);
}

Implementation from_oracle(const Family& family, const Oracle& oracle, const std::string& precision) {
  const auto prepare = [oracle, describe = family.describe](const Call& call) -> Launch {
    return [oracle, call, problem = describe(call.dims, "")] { evaluate_in_place(oracle, problem, call); };
  };
  return {"oracle_" + precision, concat("the oracle in ", precision, ", on the CPU"), fixed_plan(prepare)};
}

}  // namespace

Family host_family(Family family) {
  family.implementations = {from_oracle(family, family.oracle_fp32, "fp32"),
                            from_oracle(family, family.oracle, "fp64")};
  family.default_impls = {"oracle_fp32"};
  family.default_baseline = "oracle_fp64";
  return family;
}

}  // namespace kbench
