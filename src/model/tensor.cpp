#include "core/tensor.h"

namespace kbench {

int64_t TensorSpec::count() const {
  int64_t total = 1;
  for (const int64_t extent : extents) {
    if (extent < 1) throw UsageError("tensor ", name, " ", extents_text(extents), " has no elements");
    if (__builtin_mul_overflow(total, extent, &total) || total > kMaxElements) {
      throw UsageError("tensor ", name, " ", extents_text(extents), " overflows the limit of 2^48 elements");
    }
  }
  return total;
}

std::string TensorSpec::element_name(int64_t index) const {
  Extents position(extents.size());
  for (size_t axis = extents.size(); axis-- > 0;) {
    position[axis] = index % extents[axis];
    index /= extents[axis];
  }
  return name + extents_text(position);
}

TensorSpec input(std::string name, DType dtype, Extents extents, Distribution distribution) {
  return {std::move(name), dtype, std::move(extents), Role::input, distribution};
}

TensorSpec weight(std::string name, DType dtype, Extents extents, Distribution distribution) {
  return {std::move(name), dtype, std::move(extents), Role::weight, distribution};
}

TensorSpec output(std::string name, DType dtype, Extents extents, Tolerance tolerance) {
  return {std::move(name), dtype, std::move(extents), Role::output, {}, tolerance};
}

std::string extents_text(const Extents& extents) {
  Names numbers;
  for (const int64_t extent : extents) numbers.push_back(std::to_string(extent));
  return concat('[', join(numbers, ","), ']');
}

}  // namespace kbench
