#pragma once

#include <optional>

#include "core/fields.h"
#include "core/text.h"

namespace kbench {

// Every size fits an int, so kernels need 64 bits only for products.
constexpr int64_t kMaxSize = (int64_t{1} << 31) - 1;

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

// The whole of `text` as a finite number.
std::optional<double> parse_number(std::string_view text);

}  // namespace kbench
