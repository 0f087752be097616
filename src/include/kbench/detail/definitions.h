// The bodies of the API's functions that need no CUDA. No part of the API.
#pragma once

#include <charconv>

#include "kbench/family.h"

namespace kb {
namespace detail {

KB_DEFINITION void append_number(std::string& text, int64_t number) { text += std::to_string(number); }
KB_DEFINITION void append_number(std::string& text, uint64_t number) { text += std::to_string(number); }

KB_DEFINITION void append_number(std::string& text, double number) {
  char digits[32];
  text.append(digits,
              std::to_chars(digits, digits + sizeof digits, number, std::chars_format::general, 6).ptr);
}

}  // namespace detail

KB_DEFINITION std::string name_of(DType dtype) {
#define KB_DTYPE_NAME(name, ...) #name,
  constexpr const char* kNames[] = {KB_DTYPES(KB_DTYPE_NAME)};
  return dtype == DType::boolean ? "bool" : kNames[static_cast<int>(dtype)];
}

KB_DEFINITION DType dtype_named(std::string_view name) {
  for (int index = 0; index < KB_DTYPE_COUNT; ++index) {
    if (name_of(static_cast<DType>(index)) == name) return static_cast<DType>(index);
  }
  throw UsageError("there is no dtype named ", name);
}

KB_DEFINITION Fields::Fields() = default;
KB_DEFINITION Fields::Fields(std::initializer_list<Field> fields) : fields_(fields) {}
KB_DEFINITION Fields::Fields(const Fields& other) = default;
KB_DEFINITION Fields::Fields(Fields&& other) noexcept = default;
KB_DEFINITION Fields& Fields::operator=(const Fields& other) = default;
KB_DEFINITION Fields& Fields::operator=(Fields&& other) noexcept = default;
KB_DEFINITION Fields::~Fields() = default;

KB_DEFINITION bool Fields::operator==(const Fields& other) const { return fields_ == other.fields_; }

KB_DEFINITION void Fields::set(const std::string& name, Value value) {
  for (Field& field : fields_) {
    if (field.name != name) continue;
    field.value = std::move(value);
    return;
  }
  fields_.push_back({name, std::move(value)});
}

KB_DEFINITION void Fields::merge(const Fields& other, const std::string& prefix) {
  for (const auto& [name, value] : other.fields_) set(prefix + name, value);
}

KB_DEFINITION Fields Fields::with(const std::string& name, Value value) const {
  Fields changed = *this;
  changed.set(name, std::move(value));
  return changed;
}

KB_DEFINITION const Value* Fields::find(std::string_view name) const {
  for (const Field& field : fields_) {
    if (field.name == name) return &field.value;
  }
  return nullptr;
}

template <class T>
const T& Fields::get(std::string_view name, const char* kind) const {
  const Value* value = find(name);
  if (const T* held = std::get_if<T>(value)) return *held;
  if (value != nullptr) throw std::invalid_argument(concat("dimension ", name, " is not ", kind));
  std::string message = concat("there is no dimension ", name, "; this shape has");
  for (const Field& field : fields_) message.append(" ").append(field.name);
  throw std::invalid_argument(message);
}

KB_DEFINITION int64_t Fields::size(std::string_view name) const { return get<int64_t>(name, "a size"); }
KB_DEFINITION int Fields::as_int(std::string_view name) const { return static_cast<int>(size(name)); }
KB_DEFINITION double Fields::real(std::string_view name) const { return get<double>(name, "a real"); }
KB_DEFINITION bool Fields::flag(std::string_view name) const { return get<bool>(name, "a flag"); }
KB_DEFINITION const std::string& Fields::choice(std::string_view name) const {
  return get<std::string>(name, "a choice");
}

KB_DEFINITION Values::Values(Distribution seeded) : distribution(seeded) {}

KB_DEFINITION TensorSpec TensorSpec::strided(Extents elements) && {
  strides = std::move(elements);
  return std::move(*this);
}

KB_DEFINITION TensorSpec TensorSpec::touching(double byte_count) && {
  touched_bytes = byte_count;
  return std::move(*this);
}

KB_DEFINITION TensorSpec TensorSpec::within(double low, double high, double least_rms) && {
  range = {low, high, least_rms};
  return std::move(*this);
}

KB_DEFINITION TensorSpec TensorSpec::changing(std::function<void(const Call&)> generate) && {
  generate_changed = std::move(generate);
  return std::move(*this);
}

KB_DEFINITION int64_t TensorSpec::count() const {
  int64_t total = 1;
  for (const int64_t extent : extents) total *= extent;
  return total;
}

KB_DEFINITION TensorSpec input(std::string name, DType dtype, Extents extents, Values values) {
  return {std::move(name), dtype, std::move(extents), Role::input, std::move(values)};
}

KB_DEFINITION TensorSpec weight(std::string name, DType dtype, Extents extents, Values values) {
  return {std::move(name), dtype, std::move(extents), Role::weight, std::move(values)};
}

KB_DEFINITION TensorSpec output(std::string name, DType dtype, Extents extents, Limit limit) {
  return {std::move(name), dtype, std::move(extents), Role::output, {}, limit};
}

KB_DEFINITION TensorSpec state(std::string name, DType dtype, Extents extents, Values values, Limit limit) {
  return {std::move(name), dtype, std::move(extents), Role::state, std::move(values), limit};
}

KB_DEFINITION Reason::Reason(const char* why) : text(why == nullptr ? "" : why) {}
KB_DEFINITION Reason::Reason(std::string why) : text(std::move(why)) {}

KB_DEFINITION Call::Call(Arguments arguments) : arguments_(std::move(arguments)) {}

KB_DEFINITION bool Call::has(std::string_view name) const { return find(name) != nullptr; }
KB_DEFINITION DType Call::dtype(std::string_view name) const { return require(name).dtype; }
KB_DEFINITION int64_t Call::extent(std::string_view name, int axis) const {
  return require(name).extents.at(axis);
}
KB_DEFINITION int64_t Call::stride(std::string_view name, int axis) const {
  return require(name).strides.at(axis);
}

KB_DEFINITION Input Call::in(std::string_view name) const { return view(name, Part::given); }
KB_DEFINITION Input Call::result(std::string_view name) const { return view(name, Part::result); }
KB_DEFINITION Input Call::expected(std::string_view name) const { return view(name, Part::expected); }

KB_DEFINITION Output Call::out(std::string_view name) const {
  const Tensor* found = find(name, Part::result);
  return found == nullptr ? Output{} : Output{found->data, found->dtype, found->slack};
}

KB_DEFINITION const Tensor* Call::find(std::string_view name) const {
  for (const Tensor& tensor : arguments_.tensors) {
    if (tensor.name == name) return &tensor;
  }
  return nullptr;
}

KB_DEFINITION const Tensor* Call::find(std::string_view name, Part part) const {
  for (const Tensor& tensor : arguments_.tensors) {
    if (tensor.name == name && tensor.part == part) return &tensor;
  }
  return nullptr;
}

KB_DEFINITION const Tensor& Call::require(std::string_view name) const {
  if (const Tensor* found = find(name)) return *found;
  std::string message = concat("there is no tensor ", name, "; this shape has");
  for (const Tensor& tensor : arguments_.tensors) message.append(" ").append(tensor.name);
  throw std::invalid_argument(message);
}

KB_DEFINITION const Tensor& Call::require(std::string_view name, DType wanted) const {
  const Tensor& found = require(name);
  if (found.dtype == wanted) return found;
  throw std::invalid_argument(
      concat("tensor ", name, " is ", name_of(found.dtype), ", not ", name_of(wanted)));
}

KB_DEFINITION Input Call::view(std::string_view name, Part part) const {
  const Tensor* found = find(name, part);
  return found == nullptr ? Input{} : Input{found->data, found->dtype};
}

}  // namespace kb
