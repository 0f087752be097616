// Seeded values that depend only on the seed and the index, so any device can fill a tensor in parallel.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "core/portable.h"

namespace kbench {

struct Distribution {
  enum class Kind { normal, uniform };

  Kind kind = Kind::normal;
  double center = 0;
  double spread = 1;     // the standard deviation, or half the width
  int64_t zero_run = 0;  // when set, every third run of this many elements is zero
};

constexpr Distribution normal(double stddev, double mean = 0) {
  return {Distribution::Kind::normal, mean, stddev};
}

constexpr Distribution uniform(double low, double high) {
  return {Distribution::Kind::uniform, (low + high) / 2, (high - low) / 2};
}

// The SplitMix64 finaliser.
KB_HD constexpr uint64_t mix_bits(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
  return bits ^ bits >> 31;
}

// Stable across machines and releases, unlike std::hash.
constexpr uint64_t hash_text(std::string_view text, uint64_t seed = 0) {
  uint64_t hash = mix_bits(seed + text.size() + 1);
  for (const char c : text) hash = mix_bits(hash + static_cast<unsigned char>(c));
  return hash;
}

KB_HD inline double seeded_value(const Distribution& distribution, uint64_t seed, int64_t index) {
  if (distribution.zero_run > 0 && index / distribution.zero_run % 3 == 0) return 0;
  const uint64_t bits = mix_bits(seed + 0x9e3779b97f4a7c15ULL * static_cast<uint64_t>(index + 1));
  const float u = static_cast<float>((bits >> 40) + 1) * 0x1p-24F;
  const float v = static_cast<float>(bits & 0xffffff) * 0x1p-24F;
  const float unit = distribution.kind == Distribution::Kind::uniform
                         ? 2 * v - 1
                         : sqrtf(-2 * logf(u)) * cosf(6.2831853F * v);  // Box-Muller
  return distribution.center + distribution.spread * unit;
}

}  // namespace kbench
