// Shorthand for running one case in a test.
#pragma once

#include <gtest/gtest.h>

#include "devices/host/host_device.h"
#include "devices/host/host_family.h"
#include "harness/run_case.h"
#include "inputs/grid.h"
#include "kbench/publish.h"
#include "loaders/abi.h"
#include "loaders/loader.h"
#include "runner/families.h"

namespace kbench::testing {

inline Family built_in(std::string_view name) { return find_family(built_in_families(), name); }

// As a user's library would bring it.
inline Family through_abi(kb::Family family) {
  family.shapes = "[]";
  return assemble(import_family(kb::abi::publish(family)));
}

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

// Checks host code as an implementation of `family`, under the limits of `precision`.
inline Row check_host_kernel(Family family, const std::string& dims,
                             const std::function<void(const Call&)>& kernel,
                             const std::string& precision = "") {
  family.oracle_fp32 = [&](const Call& call) {
    kernel(call);
    return OracleReport{};
  };
  family = host_family(family);
  family.implementations.front().precision = precision;
  HostDevice device;
  return check_case(device, family, dims, "oracle_fp32");
}

// Checks the family's own fp32 oracle, with `tamper` applied to its arguments first.
inline Row check_mutant(const Family& family, const std::string& dims,
                        const std::function<void(Arguments&)>& tamper) {
  return check_host_kernel(family, dims, [&](const Call& call) {
    Arguments arguments = call.arguments();
    tamper(arguments);
    family.oracle_fp32(Call(arguments));
  });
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
