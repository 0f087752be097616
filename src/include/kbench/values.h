// Seeded values that depend only on the seed and the index, so any device can fill a tensor in parallel.
#pragma once

#include <cmath>
#include <cstdint>

#include "kbench/portable.h"

namespace kb {

struct Distribution {
  enum class Kind { usual, normal, uniform, integers, permutation, offsets, mask };

  Kind kind = Kind::usual;
  double first = 0;
  double second = 0;
};

constexpr Distribution normal(double mean, double stddev) {
  return {Distribution::Kind::normal, mean, stddev};
}
constexpr Distribution uniform(double low, double high) { return {Distribution::Kind::uniform, low, high}; }

// From `low` up to, but without, `high`.
constexpr Distribution integers(int64_t low, int64_t high) {
  return {Distribution::Kind::integers, static_cast<double>(low), static_cast<double>(high)};
}

// Each run of `count` elements is 0 to count - 1, shuffled. A shorter tensor is a sample without repeats.
constexpr Distribution permutation(int64_t count) {
  return {Distribution::Kind::permutation, static_cast<double>(count)};
}

// Sorted along the last axis, from 0 to `total`: the bounds of segments of unequal length.
constexpr Distribution offsets(int64_t total) {
  return {Distribution::Kind::offsets, static_cast<double>(total)};
}

// 1 with this probability, and otherwise 0.
constexpr Distribution mask(double probability) { return {Distribution::Kind::mask, probability}; }

// The SplitMix64 finaliser.
KB_HD constexpr uint64_t mix_bits(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
  return bits ^ bits >> 31;
}

KB_HD constexpr uint64_t random_bits(uint64_t seed, int64_t index) {
  return mix_bits(seed + 0x9e3779b97f4a7c15ULL * static_cast<uint64_t>(index + 1));
}

namespace detail {

// A Feistel network is one-to-one on its bits, and stays so when it is repeated until it lands below `count`.
KB_HD inline int64_t shuffled(int64_t place, int64_t count, uint64_t seed) {
  constexpr int kRounds = 6;
  int half_bits = 1;
  while (int64_t{1} << (2 * half_bits) < count) ++half_bits;
  const uint64_t half_mask = (uint64_t{1} << half_bits) - 1;
  auto value = static_cast<uint64_t>(place);
  do {
    for (int round = 0; round < kRounds; ++round) {
      const uint64_t low = value & half_mask;
      const uint64_t scrambled = random_bits(random_bits(seed, round), static_cast<int64_t>(low)) & half_mask;
      value = low << half_bits | ((value >> half_bits) ^ scrambled);
    }
  } while (value >= static_cast<uint64_t>(count));
  return static_cast<int64_t>(value);
}

// Each bound lies anywhere within its own share of the total, so they come out sorted.
KB_HD inline double offset_at(int64_t place, int64_t count, double total, double fraction) {
  if (place == 0) return 0;
  if (place == count - 1) return total;
  return floor(total * (static_cast<double>(place) + fraction - 0.5) / static_cast<double>(count - 1));
}

}  // namespace detail

// Element `index` of a tensor. Only offsets need the length of its last axis.
KB_HD inline double seeded_value(const Distribution& distribution, uint64_t seed, int64_t index,
                                 int64_t row_length = 1) {
  using Kind = Distribution::Kind;
  const auto [kind, first, second] = distribution;
  const uint64_t bits = random_bits(seed, index);
  const double fraction = static_cast<double>(bits >> 11) * 0x1p-53;
  const float u = static_cast<float>((bits >> 40) + 1) * 0x1p-24F;
  const float v = static_cast<float>(bits & 0xffffff) * 0x1p-24F;
  switch (kind) {
    case Kind::uniform:
      return (first + second) / 2 + (second - first) / 2 * (2 * v - 1);
    case Kind::integers:
      return first + floor((second - first) * fraction);
    case Kind::permutation: {
      const auto count = static_cast<int64_t>(first);
      return static_cast<double>(detail::shuffled(index % count, count, random_bits(seed, index / count)));
    }
    case Kind::offsets:
      return detail::offset_at(index % row_length, row_length, first, fraction);
    case Kind::mask:
      return fraction < first ? 1 : 0;
    default:
      return first + second * (sqrtf(-2 * logf(u)) * cosf(6.2831853F * v));  // Box-Muller
  }
}

}  // namespace kb
