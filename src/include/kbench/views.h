// Tensors as oracles and checks see them: flat arrays of any dtype, read and written as doubles.
#pragma once

#include "core/dtype.h"

namespace kbench {

struct Input {
  const void* data = nullptr;
  DType dtype = DType::f64;

  KB_HD explicit operator bool() const { return data != nullptr; }

  KB_HD double operator[](int64_t index) const {
    switch (dtype) {
      case DType::f64:
        return static_cast<const double*>(data)[index];
      case DType::f32:
        return static_cast<const float*>(data)[index];
      case DType::e4m3:
        return decode(DType::e4m3, static_cast<const uint8_t*>(data)[index]);
      default:
        return decode(dtype, static_cast<const uint16_t*>(data)[index]);
    }
  }
};

struct Output {
  void* data = nullptr;
  DType dtype = DType::f64;
  float* slack = nullptr;

  KB_HD explicit operator bool() const { return data != nullptr; }

  KB_HD void set(int64_t index, double value) const {
    switch (dtype) {
      case DType::f64:
        static_cast<double*>(data)[index] = value;
        break;
      case DType::f32:
        static_cast<float*>(data)[index] = static_cast<float>(value);
        break;
      case DType::e4m3:
        static_cast<uint8_t*>(data)[index] = static_cast<uint8_t>(encode(DType::e4m3, value));
        break;
      default:
        static_cast<uint16_t*>(data)[index] = static_cast<uint16_t>(encode(dtype, value));
    }
  }

  // Says that the definition itself leaves this element open by `amount`, as a rounding tie does.
  KB_HD void leave_open(int64_t index, double amount) const {
    if (slack != nullptr) slack[index] = static_cast<float>(amount);
  }
};

inline void convert_on_host(Output destination, Input source, int64_t count) {
  for (int64_t i = 0; i < count; ++i) destination.set(i, source[i]);
}

}  // namespace kbench
