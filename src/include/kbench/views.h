// Tensors as oracles and checks see them: flat, row-major arrays of any dtype.
#pragma once

#include "kbench/dtype.h"

namespace kb {

struct Input {
  const void* data = nullptr;
  DType dtype = DType::f64;

  KB_HD explicit operator bool() const { return data != nullptr; }

  KB_HD double operator[](int64_t index) const {
    if (dtype == DType::f64) return static_cast<const double*>(data)[index];
    if (dtype == DType::f32) return static_cast<const float*>(data)[index];
    if (dtype == DType::bf16)
      return detail::bits_as<float>(uint32_t{static_cast<const uint16_t*>(data)[index]} << 16);
    return read_rarer(*this, index);
  }

  // Of an integer dtype. It is exact where a double is not, past 2^53.
  KB_HD int64_t integer(int64_t index) const {
    const Format format = format_of(dtype);
    if (format.encoding != Encoding::signed_whole) return static_cast<int64_t>(bits(index));
    const int unused = 64 - format.bits;
    return static_cast<int64_t>(bits(index) << unused) >> unused;
  }

  KB_HD uint64_t bits(int64_t index) const {
    switch (format_of(dtype).bits) {
      case 4:
        return static_cast<const uint8_t*>(data)[index / 2] >> (index % 2 * 4) & 0xf;
      case 8:
        return static_cast<const uint8_t*>(data)[index];
      case 16:
        return static_cast<const uint16_t*>(data)[index];
      case 32:
        return load<uint32_t>(index);
      default:
        return load<uint64_t>(index);
    }
  }

 private:
  template <class Word>
  KB_HD Word load(int64_t index) const {
    Word word = 0;
    memcpy(&word, static_cast<const Word*>(data) + index, sizeof word);
    return word;
  }

  KB_HD KB_OUT_OF_LINE static double read_rarer(Input view, int64_t index) {
    return is_integer(view.dtype) ? static_cast<double>(view.integer(index))
                                  : decode(view.dtype, static_cast<uint32_t>(view.bits(index)));
  }
};

struct Output {
  void* data = nullptr;
  DType dtype = DType::f64;
  float* slack = nullptr;

  KB_HD explicit operator bool() const { return data != nullptr; }

  // Rounds and saturates as round_to does. An integer goes into i64 exactly.
  template <class Number>
  KB_HD void set(int64_t index, Number value) const {
    if (dtype == DType::f64) {
      static_cast<double*>(data)[index] = static_cast<double>(value);
    } else if (dtype == DType::f32) {
      static_cast<float*>(data)[index] = static_cast<float>(value);
    } else if (std::is_integral_v<Number> && dtype == DType::i64) {
      static_cast<int64_t*>(data)[index] = static_cast<int64_t>(value);
    } else {
      write_rarer(*this, index, static_cast<double>(value));
    }
  }

  // Says that the definition itself leaves this element open by `amount`, as a rounding tie does.
  KB_HD void leave_open(int64_t index, double amount) const {
    if (slack != nullptr) slack[index] = static_cast<float>(amount);
  }

  // Adds `amount` to this element's tolerance, where its rounding error depends on the inputs. Unlike an open
  // element's, its whole error is reported, and counts towards the relative L2 error.
  KB_HD void widen_tolerance(int64_t index, double amount) const { leave_open(index, -amount); }

 private:
  KB_HD KB_OUT_OF_LINE static void write_rarer(Output view, int64_t index, double value) {
    const int64_t bits = !is_integer(view.dtype) ? encode(view.dtype, value)
                         : std::isnan(value)     ? 0
                                                 : static_cast<int64_t>(round_to(view.dtype, value));
    switch (format_of(view.dtype).bits) {
      case 4: {
        uint8_t& pair = static_cast<uint8_t*>(view.data)[index / 2];
        const int shift = static_cast<int>(index % 2) * 4;
        pair = static_cast<uint8_t>((pair & ~(0xf << shift)) | (bits & 0xf) << shift);
        break;
      }
      case 8:
        static_cast<uint8_t*>(view.data)[index] = static_cast<uint8_t>(bits);
        break;
      case 16:
        static_cast<uint16_t*>(view.data)[index] = static_cast<uint16_t>(bits);
        break;
      case 32:
        static_cast<int32_t*>(view.data)[index] = static_cast<int32_t>(bits);
        break;
      default:
        static_cast<int64_t*>(view.data)[index] = bits;
    }
  }
};

}  // namespace kb
