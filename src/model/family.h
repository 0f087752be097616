// A Family says what an operation is. It holds no timing, allocation or printing code.
#pragma once

#include <optional>

#include "core/dimension.h"
#include "core/implementation.h"
#include "core/tensor.h"
#include "core/views.h"

namespace kbench {

struct Part {
  std::string name;
  Dims dims;
};

// What one shape of a family asks for.
struct Problem {
  std::vector<TensorSpec> tensors;
  double flops = 0;
  std::optional<DType>
      matrix_dtype{};                // set when tensor cores could do the flops, which then bound the floor
  int64_t steps = 0;                 // set for loops, to report the time of one step
  std::vector<Part> parts{};         // also timed alone, as details.<name>_us
  std::vector<Part> extra_checks{};  // also checked, where this shape would forgive a mistake

  // The compulsory traffic: each tensor once.
  size_t bytes_read() const;
  size_t bytes_written() const;
};

// The arguments of an oracle. A state tensor is in both maps, at different addresses.
struct Evaluation {
  Dims dims;
  DeviceInfo device{};
  Stream stream = nullptr;
  std::function<void*(size_t bytes)> allocate{};  // lasts until the oracle's work is done
  std::function<void(Output, Input, int64_t count)> convert{};
  std::map<std::string, Input, std::less<>> inputs{};
  std::map<std::string, Output, std::less<>> outputs{};

  // Empty views for tensors that this shape does not have.
  Input in(std::string_view name) const;
  Output out(std::string_view name) const;

  template <class T>
  T* scratch(int64_t count) const {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }
};

using Oracle = std::function<void(const Evaluation&)>;

struct Family {
  std::string name;
  std::string summary;
  std::vector<DimSpec> dims;
  // Throws UsageError for dimensions that contradict each other. Only tolerances may depend on `precision`.
  std::function<Problem(const Dims&, std::string_view precision)> describe;
  Oracle oracle;
  Oracle oracle_fp32;  // the same code in fp32, for --device cpu
  std::vector<Implementation> implementations;
  Names default_impls{"tuned"};
  std::string default_baseline = "reference";
  std::string shape_table{};  // JSON, as users write it
  // Figures about an implementation's results, which it finds among the inputs.
  std::function<Details(const Evaluation&)> inspect{};

  // These throw UsageError with the nearest name.
  const DimSpec& dim(std::string_view dim_name) const;
  const Implementation& implementation(std::string_view impl_name) const;
  // Parses `given`, adds defaults, and checks that the result is a valid shape.
  Dims resolve(const Fields& given) const;
};

using Families = std::vector<Family>;

const Family& find_family(const Families& families, std::string_view name);

}  // namespace kbench
