// A family as the harness holds it, wherever it came from.
#pragma once

#include <map>

#include "model/dimension.h"
#include "model/implementation.h"
#include "model/tensor.h"

namespace kbench {

// A workload's own rule: |actual - expected| <= absolute + relative * |expected| for this share of the
// elements.
struct StatedTolerance {
  double absolute = 0;
  double relative = 0;
  double matched_share = 1;
  double error_cap = HUGE_VAL;  // for every element
};

// What an oracle has to say beside its values.
struct OracleReport {
  std::map<std::string, Limit> limits{};  // measured on these values, in place of the declared ones
  Details details{};
  Names warnings{};
  std::optional<StatedTolerance> stated{};  // in place of every limit
};

using Oracle = std::function<OracleReport(const Call&)>;

struct Family {
  std::string name;
  std::string summary;
  std::vector<DimSpec> dims;
  // Gives a settled problem, or throws UsageError. Only limits and the unit may depend on `precision`.
  // Empty where only a worker can tell.
  std::function<Problem(const Dims&, std::string_view precision)> describe;
  Oracle oracle;       // empty where rows are only timed
  Oracle oracle_fp32;  // the same code in fp32, for --device cpu; may be empty
  std::vector<Implementation> implementations;
  Names default_impls{"tuned"};
  std::string default_baseline = "reference";
  std::string shape_table{};  // JSON, as users write it
  // Figures about an implementation's results.
  std::function<Details(const Call&)> inspect{};
  // Judges, in host memory, the tensors whose limit leaves that to it. Throws CheckFailure.
  std::function<void(const Call&)> compare{};
  // Fills all of a call's `result` tensors at once, in place of their own values. Draws count from 0.
  std::function<void(const Call&, uint64_t draw)> draw_inputs{};
  // Gives both signs to those of them that have no range, where that keeps their pattern.
  std::function<void(const Call&)> sign_patterned_inputs{};
  bool infers_ranges = false;     // from the values that it draws, so they promise nothing about other values
  bool may_zero_outputs = false;  // its format lets a solution rely on outputs that start as zeros
  bool has_shared_dims = false;   // which, when no kernel is named, mean the other family that takes them

  // These throw UsageError with the nearest name.
  const DimSpec& dim(std::string_view dim_name) const;
  const Implementation& implementation(std::string_view impl_name) const;

  // Parses `given`, adds defaults, and checks that the result is a valid shape.
  Dims resolve(const Fields& given) const;
  // Those of `shape` that have their default value.
  Names at_default(const Dims& shape) const;
};

using Families = std::vector<Family>;

const Family& find_family(const Families& families, std::string_view name);

}  // namespace kbench
