// The readers of users' files, as properties that hold for any bytes: each either refuses with a UsageError
// or returns something sound. The fuzzers and the seeded property tests share them.
#pragma once

#include <stdexcept>

#include "inputs/safetensors.h"
#include "inputs/table.h"

namespace kbench::testing {

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

inline const Families& fuzzed_families() {
  const auto make = [](const char* name, std::vector<DimSpec> dims) {
    const auto describe = [first = dims[0].name, second = dims[1].name](const Dims& given, std::string_view) {
      return settle({{output("out", DType::f32, {given.size(first), given.size(second)})}});
    };
    return Family{name, "", std::move(dims), describe, {}, {}, {}};
  };
  static const Families families{
      make("geglu", {size_dim("R"), size_dim("D"), choice_dim("dtype", {"bf16", "f32"})}),
      make("relax", {size_dim("T"), size_dim("C", 64), real_dim("c", 1), flag_dim("bias", true)})};
  return families;
}

// These return whether the bytes were accepted.
inline bool read_any_table(std::string_view bytes) {
  const Families& families = fuzzed_families();
  std::vector<Shape> shapes;
  try {
    shapes = parse_table(bytes, families, {&families.front(), &families.back()});
  } catch (const UsageError&) {
    return false;
  }
  require(!shapes.empty(), "a table has shapes");
  for (const Shape& shape : shapes) {
    require(!shape.name.empty(), "a shape has a name");
    require(find_family(families, shape.kernel).resolve(shape.dims) == shape.dims,
            "dimensions read back the same");
  }
  return true;
}

inline bool read_any_safetensors(std::string_view bytes) {
  StoredTensors tensors;
  try {
    tensors = parse_safetensors(bytes);
  } catch (const UsageError&) {
    return false;
  }
  size_t total = 0;
  for (const auto& [name, tensor] : tensors) {
    require(tensor.bytes.begin() >= bytes.begin() && tensor.bytes.end() <= bytes.end(),
            "a tensor lies in its file");
    total += tensor.bytes.size();
  }
  require(total <= bytes.size(), "tensors do not overlap");
  return true;
}

}  // namespace kbench::testing
