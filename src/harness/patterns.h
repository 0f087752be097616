// Inputs other than the family's own: the harder ones that are checked, and those of --distribution.
#pragma once

#include "harness/device.h"
#include "model/family.h"

namespace kbench {

enum class Pattern { family, normal, uniform, zeros, large, tiny, shifted, both_signs, outliers };

template <>
struct EnumNames<Pattern> {
  static constexpr auto kWhat = "distribution";
  static constexpr std::array kNames{"family",         "normal",       "uniform",
                                     "zeros",          "large values", "tiny values",
                                     "a shifted mean", "both signs",   "a few outliers"};
};

inline constexpr std::array kHarderPatterns{Pattern::large, Pattern::tiny, Pattern::shifted,
                                            Pattern::both_signs, Pattern::outliers};

// Patterns change floating-point inputs that are no weights: those with a declared range, or all if none has
// one.
bool is_varied(const TensorSpec& spec, const Problem& problem);

// Such a tensor stays a valid input, since the family keeps its pattern.
bool is_signed_by_family(const Family& family, Pattern pattern, const TensorSpec& spec);

// Changes the family's own values, at `data`, into the pattern.
void apply_pattern(Device& device, const Family& family, Pattern pattern, const TensorSpec& spec, void* data,
                   uint64_t seed);

}  // namespace kbench
