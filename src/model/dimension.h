#pragma once

#include <optional>

#include "base/fields.h"
#include "kbench/portable.h"

namespace kbench {

// One parameter of a family's shapes. Without a default it is required.
struct DimSpec {
  enum class Kind { size, real, flag, choice };

  std::string name;
  Kind kind = Kind::size;
  std::optional<Value> fallback{};
  Names choices{};
  int64_t least = 1;
  int64_t most = kMaxSize;

  // Reads a value as people type it ("1024", "1024.0", "1e3", "TRUE"). Throws UsageError.
  Value parse(std::string_view text) const;
  // "K=2..4 (4)"
  std::string synopsis() const;
};

DimSpec size_dim(std::string name, std::optional<int64_t> fallback = {}, int64_t least = 1,
                 int64_t most = kMaxSize);
DimSpec real_dim(std::string name, double fallback);
DimSpec flag_dim(std::string name, bool fallback);
// The first choice is the default.
DimSpec choice_dim(std::string name, Names choices);

// From a family's `dims`, as in "R D=4096 K=4(2..4) eps=1e-5 causal=true dtype=bf16|f32". Throws UsageError.
std::vector<DimSpec> parse_dim_specs(std::string_view text);

// The whole of `text` as a finite number.
std::optional<double> parse_number(std::string_view text);

}  // namespace kbench
