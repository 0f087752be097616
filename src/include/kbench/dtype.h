// Number formats, converted in plain arithmetic so that oracles owe nothing to the instructions
// that the kernels under test use. Their table is KB_DTYPES.
#pragma once

#include <cmath>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "kbench/abi.h"
#include "kbench/errors.h"
#include "kbench/portable.h"

struct __half;         // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)
struct __nv_fp8_e4m3;  // NOLINT(bugprone-reserved-identifier)
struct __nv_fp8_e5m2;  // NOLINT(bugprone-reserved-identifier)
struct __nv_fp8_e8m0;  // NOLINT(bugprone-reserved-identifier)

namespace kb {

// Two 4-bit elements, the earlier in the low half.
struct i4x2 {
  uint8_t bits;
};
struct u4x2 {
  uint8_t bits;
};
struct e2m1x2 {
  uint8_t bits;
};

#define KB_DTYPE_ENUMERATOR(name, ...) name,
enum class DType { KB_DTYPES(KB_DTYPE_ENUMERATOR) };

using bf16 = __nv_bfloat16;
using f16 = __half;
using e4m3 = __nv_fp8_e4m3;
using e5m2 = __nv_fp8_e5m2;
using e8m0 = __nv_fp8_e8m0;

enum class Encoding { ieee, no_infinity, finite, exponent_only, signed_whole, unsigned_whole };

struct Format {
  int bits;
  Encoding encoding;
  int mantissa_bits;
  int min_exponent;  // of the smallest normal number
  double largest;
};

KB_HD constexpr Format format_of(DType dtype) {
#define KB_DTYPE_FORMAT(name, type, bits, encoding, mantissa_bits, min_exponent, largest, ...) \
  case DType::name:                                                                            \
    return {bits, Encoding::encoding, mantissa_bits, min_exponent, largest};
  switch (dtype) { KB_DTYPES(KB_DTYPE_FORMAT) }
  return {};
}

KB_HD constexpr bool is_integer(DType dtype) { return format_of(dtype).encoding >= Encoding::signed_whole; }
KB_HD constexpr bool is_packed(DType dtype) { return format_of(dtype).bits < 8; }
KB_HD constexpr int64_t bytes_of(DType dtype, int64_t count) {
  return ceil_div(count * format_of(dtype).bits, 8);
}
// Of an element, or of the byte that a packed one lies in.
KB_HD constexpr int64_t size_of(DType dtype) { return bytes_of(dtype, 1); }

KB_HD constexpr double lowest_of(DType dtype) {
  const Format format = format_of(dtype);
  if (format.encoding == Encoding::unsigned_whole || format.encoding == Encoding::exponent_only) return 0;
  return format.encoding == Encoding::signed_whole ? -format.largest - 1 : -format.largest;
}

template <class T>
constexpr DType dtype_of() {
#define KB_DTYPE_OF(name, type, ...)                            \
  if constexpr (std::is_same_v<std::remove_const_t<T>, type>) { \
    return DType::name;                                         \
  } else
  KB_DTYPES(KB_DTYPE_OF) { static_assert(!std::is_same_v<T, T>, "this C++ type is no dtype"); }
}

std::string name_of(DType dtype);
// From kbench's own name for it, which is what a choice such as `dtype=bf16|f32` holds.
DType dtype_named(std::string_view name);

namespace detail {

template <class To, class From>
KB_HD To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

KB_HD inline double power_of_two(int exponent) {
  if (exponent < -1022) return bits_as<double>(uint64_t{1} << (exponent + 1074));
  return bits_as<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The exponent of `value`, raised to the format's smallest for subnormals.
KB_HD inline int exponent_in(const Format& format, double value) {
  const int exponent = static_cast<int>(bits_as<uint64_t>(value) >> 52 & 0x7ff) - 1023;
  return exponent > format.min_exponent ? exponent : format.min_exponent;
}

}  // namespace detail

// The gap between neighbouring numbers of `dtype` around `value`.
KB_HD inline double ulp(DType dtype, double value) {
  if (is_integer(dtype)) return 1;
  const Format format = format_of(dtype);
  return detail::power_of_two(detail::exponent_in(format, value) - format.mantissa_bits);
}

// Rounds to nearest, ties to even. A dtype without infinities saturates.
KB_HD inline double round_to(DType dtype, double value) {
  if (dtype == DType::f64 || std::isnan(value)) return value;
  const Format format = format_of(dtype);
  if (is_integer(dtype)) return fmin(fmax(rint(value), lowest_of(dtype)), format.largest);
  if (format.encoding == Encoding::exponent_only) value = fmax(value, 1 / format.largest);
  const int step = detail::exponent_in(format, value) - format.mantissa_bits;
  const double rounded = rint(value * detail::power_of_two(-step)) * detail::power_of_two(step);
  if (fabs(rounded) <= format.largest) return rounded;
  return copysign(format.encoding == Encoding::ieee ? HUGE_VAL : format.largest, value);
}

// The bit pattern of `value` in a floating-point `dtype` of up to 16 bits.
KB_HD KB_OUT_OF_LINE inline uint32_t encode(DType dtype, double value) {
  const Format format = format_of(dtype);
  const double magnitude = fabs(round_to(dtype, value));
  const int exponent = detail::exponent_in(format, magnitude);
  if (format.encoding == Encoding::exponent_only)
    return std::isnan(value) ? 0xff : static_cast<uint32_t>(exponent - format.min_exponent);
  const uint32_t sign_bit = 1U << (format.bits - 1);
  if (std::isnan(value)) return sign_bit - 1;
  const uint32_t sign = std::signbit(value) ? sign_bit : 0;
  if (std::isinf(magnitude)) return sign | (sign_bit - (1U << format.mantissa_bits));
  const auto units = static_cast<uint32_t>(magnitude * detail::power_of_two(format.mantissa_bits - exponent));
  return sign | ((static_cast<uint32_t>(exponent - format.min_exponent) << format.mantissa_bits) + units);
}

KB_HD KB_OUT_OF_LINE inline double decode(DType dtype, uint32_t bits) {
  const Format format = format_of(dtype);
  if (format.encoding == Encoding::exponent_only)
    return bits == 0xff ? NAN : detail::power_of_two(static_cast<int>(bits) + format.min_exponent);
  const uint32_t sign_bit = 1U << (format.bits - 1);
  const uint32_t implicit_one = 1U << format.mantissa_bits;
  const uint32_t body = bits & (sign_bit - 1);
  const double sign = (bits & sign_bit) != 0 ? -1 : 1;
  if (format.encoding == Encoding::no_infinity && body == sign_bit - 1) return NAN;
  if (format.encoding == Encoding::ieee && body >= sign_bit - implicit_one)
    return body == sign_bit - implicit_one ? sign * HUGE_VAL : NAN;
  const int field = static_cast<int>(body >> format.mantissa_bits);
  const uint32_t units = field == 0 ? body : (body & (implicit_one - 1)) | implicit_one;
  const int step = format.min_exponent + (field == 0 ? 0 : field - 1) - format.mantissa_bits;
  return sign * units * detail::power_of_two(step);
}

}  // namespace kb
