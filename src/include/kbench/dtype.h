// Number formats, converted in plain arithmetic so that oracles owe nothing to the instructions
// that the kernels under test use.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/named_enum.h"
#include "core/portable.h"

namespace kbench {

enum class DType { f32, bf16, f16, e4m3, f64 };

template <>
struct EnumNames<DType> {
  static constexpr auto kWhat = "dtype";
  static constexpr std::array kNames{"f32", "bf16", "f16", "e4m3", "f64"};
};

constexpr double kE4m3Max = 448;

struct FloatFormat {
  int bytes;
  int mantissa_bits;
  int min_exponent;  // of the smallest normal number
  double largest;
};

KB_HD constexpr FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::f32:
      return {4, 23, -126, 0x1.fffffep127};
    case DType::bf16:
      return {2, 7, -126, 0x1.fep127};
    case DType::f16:
      return {2, 10, -14, 65504};
    case DType::e4m3:
      return {1, 3, -6, kE4m3Max};
    default:
      return {8, 52, -1022, 0x1.fffffffffffffp1023};
  }
}

KB_HD constexpr int64_t size_of(DType dtype) { return format_of(dtype).bytes; }

namespace detail {

template <class To, class From>
KB_HD To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

KB_HD inline double power_of_two(int exponent) {
  return bits_as<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The exponent of `value`, raised to the format's smallest for subnormals.
KB_HD inline int exponent_in(const FloatFormat& format, double value) {
  const int exponent = static_cast<int>(bits_as<uint64_t>(value) >> 52 & 0x7ff) - 1023;
  return exponent > format.min_exponent ? exponent : format.min_exponent;
}

}  // namespace detail

// The gap between neighbouring numbers of a 32-bit or narrower `dtype` around `value`.
KB_HD inline double ulp(DType dtype, double value) {
  const FloatFormat format = format_of(dtype);
  return detail::power_of_two(detail::exponent_in(format, value) - format.mantissa_bits);
}

// Rounds to nearest, ties to even. e4m3 has no infinity and saturates.
KB_HD inline double round_to(DType dtype, double value) {
  if (dtype == DType::f64 || std::isnan(value)) return value;
  const FloatFormat format = format_of(dtype);
  const int step = detail::exponent_in(format, value) - format.mantissa_bits;
  const double rounded = rint(value * detail::power_of_two(-step)) * detail::power_of_two(step);
  if (fabs(rounded) <= format.largest) return rounded;
  return copysign(dtype == DType::e4m3 ? kE4m3Max : HUGE_VAL, value);
}

// The bit pattern of `value` in an 8- or 16-bit `dtype`.
KB_HD inline uint32_t encode(DType dtype, double value) {
  const FloatFormat format = format_of(dtype);
  const uint32_t sign_bit = 1U << (8 * format.bytes - 1);
  if (std::isnan(value)) return sign_bit - 1;
  const uint32_t sign = std::signbit(value) ? sign_bit : 0;
  const double magnitude = fabs(round_to(dtype, value));
  if (std::isinf(magnitude)) return sign | (sign_bit - (1U << format.mantissa_bits));
  const int exponent = detail::exponent_in(format, magnitude);
  const auto units = static_cast<uint32_t>(magnitude * detail::power_of_two(format.mantissa_bits - exponent));
  return sign | ((static_cast<uint32_t>(exponent - format.min_exponent) << format.mantissa_bits) + units);
}

KB_HD inline double decode(DType dtype, uint32_t bits) {
  if (dtype == DType::bf16) return detail::bits_as<float>(bits << 16);
  const FloatFormat format = format_of(dtype);
  const uint32_t sign_bit = 1U << (8 * format.bytes - 1);
  const uint32_t implicit_one = 1U << format.mantissa_bits;
  const uint32_t body = bits & (sign_bit - 1);
  const uint32_t first_special = dtype == DType::e4m3 ? sign_bit - 1 : sign_bit - implicit_one;
  if (body >= first_special && (dtype == DType::e4m3 || body > first_special)) return NAN;
  const int field = static_cast<int>(body >> format.mantissa_bits);
  const uint32_t units = field == 0 ? body : (body & (implicit_one - 1)) | implicit_one;
  const int step = format.min_exponent + (field == 0 ? 0 : field - 1) - format.mantissa_bits;
  const double magnitude = body == first_special ? HUGE_VAL : units * detail::power_of_two(step);
  return (bits & sign_bit) != 0 ? -magnitude : magnitude;
}

}  // namespace kbench
