// Shorthand for running one case in a test.
#pragma once

#include <gtest/gtest.h>

#include "cli/families.h"
#include "harness/host_device.h"
#include "harness/host_family.h"
#include "harness/run_case.h"
#include "shapes/grid.h"

namespace kbench::testing {

inline Family built_in(std::string_view name) { return find_family(built_in_families(), name); }

// From "B=1 S=8 C=64".
inline Dims dims_of(const Family& family, const std::string& text) {
  return family.resolve(expand_grid({text}, 1).front());
}

inline Case case_of(const Family& family, const std::string& dims, const std::string& impl,
                    const std::string& baseline = "") {
  return {family.name, dims, dims_of(family, dims), impl,
          baseline.empty() ? family.default_baseline : baseline};
}

inline Row check_case(Device& device, const Family& family, const std::string& dims, const std::string& impl,
                      const std::string& baseline = "") {
  return run_case(device, family, case_of(family, dims, impl, baseline), {.check_only = true});
}

// Checks, as an implementation of `family`, its fp32 oracle with `tamper` applied to the arguments first.
inline Row check_mutant(Family family, const std::string& dims,
                        const std::function<void(Evaluation&)>& tamper) {
  family.oracle_fp32 = [honest = family.oracle_fp32, tamper](Evaluation evaluation) {
    tamper(evaluation);
    honest(evaluation);
  };
  HostDevice device;
  return check_case(device, host_family(family), dims, "oracle_fp32");
}

inline ::testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "'" << text << "' does not mention '" << part << "'";
}

inline ::testing::AssertionResult is_ok(const Row& row) {
  if (row.status == Status::ok) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << row.spec.label() << " is " << name_of(row.status) << ": " << row.message;
}

inline ::testing::AssertionResult is_wrong(const Row& row, const std::string& cause) {
  if (row.status == Status::wrong && !row.timing) return mentions(row.message, cause);
  return ::testing::AssertionFailure()
         << row.spec.label() << " is " << name_of(row.status) << ": " << row.message;
}

// The message of the UsageError that `work` throws.
template <class Work>
std::string refusal_of(const Work& work) {
  try {
    work();
  } catch (const UsageError& error) {
    return error.what();
  }
  return "(it was accepted)";
}

}  // namespace kbench::testing
