#include "harness/patterns.h"

#include <algorithm>

namespace kbench {
namespace {

// Powers of two, so that they change no mantissa. Normal values this much larger overflow an fp32
// exponential.
constexpr double kLarge = 0x1p7;
constexpr double kTiny = 0x1p-12;

// As many times the spread as leaves the dtype a few bits to tell values apart.
double shift_in_spreads(DType dtype) {
  const int bits = format_of(dtype).bits;
  return bits >= 32 ? 1024 : bits == 16 ? 32 : 2;
}

// The RMS says little of values that already lie far from zero.
double spread_of(const ErrorSums& values) {
  return std::min(values.expected_rms(), (values.most_expected - values.least_expected) / 2);
}

// Up to twice, and to just inside the range, so that rounding leaves the values in it.
double stretch_within(const Range& range, const ErrorSums& values) {
  const double largest = std::max(values.most_expected, -values.least_expected);
  return largest > 0 ? std::clamp(0.99 * std::min(-range.low, range.high) / largest, 1.0, 2.0) : 1;
}

bool can_vary(const TensorSpec& spec) {
  return spec.is_read() && spec.role != Role::weight && !is_integer(spec.dtype);
}

}  // namespace

bool is_varied(const TensorSpec& spec, const Problem& problem) {
  const auto has_range = [](const TensorSpec& other) { return can_vary(other) && other.range.is_declared(); };
  return has_range(spec) || (can_vary(spec) && std::ranges::none_of(problem.tensors, has_range));
}

bool is_signed_by_family(const Family& family, Pattern pattern, const TensorSpec& spec) {
  return pattern == Pattern::both_signs && family.sign_patterned_inputs && !spec.range.is_declared();
}

void apply_pattern(Device& device, const Family& family, Pattern pattern, const TensorSpec& spec, void* data,
                   uint64_t seed) {
  if (is_signed_by_family(family, pattern, spec)) return;
  const Output tensor{data, spec.dtype};
  const auto rms = [&] { return device.measure({data, spec.dtype}, spec.count()).expected_rms(); };
  const auto replace = [&](Distribution values) {
    device.apply(Seeding{tensor, values, seed}, spec.count());
  };
  Distortion distortion{tensor, seed};
  switch (pattern) {
    case Pattern::family:
      return;
    case Pattern::normal:
      return replace(normal(0, rms()));
    case Pattern::uniform:
      return replace(uniform(0, std::sqrt(3) * rms()));
    case Pattern::zeros:
      return replace(uniform(0, 0));
    case Pattern::large:
      distortion.scale = kLarge;
      break;
    case Pattern::tiny:
      distortion.scale = kTiny;
      break;
    case Pattern::shifted:
      distortion.shift =
          shift_in_spreads(spec.dtype) * spread_of(device.measure({data, spec.dtype}, spec.count()));
      break;
    case Pattern::both_signs:
      distortion.flips_signs = true;
      // Problems often draw from 0 to 1, where no clamp acts and a maximum may as well start from 0.
      if (family.draw_inputs) {
        distortion.scale = stretch_within(spec.range, device.measure({data, spec.dtype}, spec.count()));
        distortion.negative_count = spec.count() / 4;
      }
      break;
    case Pattern::outliers:
      distortion.outlier_scale = kLarge;
  }
  device.apply(distortion, spec.count());
}

}  // namespace kbench
