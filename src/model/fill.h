// What every device does to one element when it fills a tensor.
#pragma once

#include "kbench/values.h"
#include "kbench/views.h"
#include "model/tensor.h"

namespace kbench {

// Elements that share a byte must be written by one thread.
KB_HD constexpr int elements_written_together(DType dtype) { return is_packed(dtype) ? 2 : 1; }

struct Seeding {
  Output tensor;
  Distribution distribution;
  uint64_t seed = 0;
  int64_t row_length = 1;

  KB_HD void operator()(int64_t index) const {
    tensor.set(index, seeded_value(distribution, seed, index, row_length));
  }
};

struct Conversion {
  Output tensor;
  Input source;

  KB_HD void operator()(int64_t index) const {
    if (is_integer(source.dtype)) {
      tensor.set(index, source.integer(index));
    } else {
      tensor.set(index, source[index]);
    }
  }
};

// Changes values in place, and keeps them finite. Those that are not finite are masks, and stay.
struct Distortion {
  static constexpr uint64_t kOutlierOneIn = 512;

  Output tensor{};
  uint64_t seed = 0;
  double scale = 1;
  double shift = 0;
  double outlier_scale = 1;
  bool flips_signs = false;
  int64_t negative_count = 0;  // of the first elements

  KB_HD void operator()(int64_t index) const {
    const double old = Input{tensor.data, tensor.dtype}[index];
    if (!std::isfinite(old)) return;
    const uint64_t bits = random_bits(seed, index);
    double value = old * scale + shift;
    if (bits % kOutlierOneIn == 0) value *= outlier_scale;
    if (flips_signs && bits >> 63 != 0) value = -value;
    if (index < negative_count) value = -fabs(value);
    tensor.set(index, fmin(fmax(value, lowest_of(tensor.dtype)), format_of(tensor.dtype).largest));
  }
};

struct StridedCopy {
  StridedLayout layout;
  std::byte* strided = nullptr;
  std::byte* dense = nullptr;
  bool gathers = false;  // into `dense`

  KB_HD void operator()(int64_t index) const {
    std::byte* spread = strided + layout.offset_of(index) * layout.element_bytes;
    std::byte* packed = dense + index * layout.element_bytes;
    memcpy(gathers ? packed : spread, gathers ? spread : packed, layout.element_bytes);
  }
};

inline void convert_on_host(Output destination, Input source, int64_t count) {
  for (int64_t index = 0; index < count; ++index) Conversion{destination, source}(index);
}

}  // namespace kbench
