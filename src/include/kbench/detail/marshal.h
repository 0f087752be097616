// What both sides of the C ABI use to cross it. No part of the API.
#pragma once

#include <algorithm>
#include <memory>

#include "kbench/abi.h"
#include "kbench/fields.h"

namespace kb::abi {

// Keeps alive what the ABI's structs point to.
class Storage {
 public:
  template <class T>
  const T* keep(T value) {
    auto held = std::make_shared<T>(std::move(value));
    held_.push_back(held);
    return held.get();
  }

  const char* text(const std::string& value) { return keep(value)->c_str(); }

  // Of convert(item) for each item.
  template <class Items, class Convert>
  kb_list list(const Items& items, const Convert& convert) {
    std::vector<decltype(convert(*items.begin()))> converted;
    for (const auto& item : items) converted.push_back(convert(item));
    const auto* kept = keep(std::move(converted));
    return {kept->data(), kept->size()};
  }

 private:
  std::vector<std::shared_ptr<const void>> held_;
};

// A struct of another release, which may be shorter or longer than ours.
template <class T>
T read_sized(const void* source) {
  T value{};
  memcpy(&value, source, std::min(*static_cast<const size_t*>(source), sizeof value));
  return value;
}

template <class T>
std::vector<T> read_list(kb_list list) {
  std::vector<T> items;
  for (const auto* next = static_cast<const char*>(list.items); items.size() < list.count;) {
    next += items.emplace_back(read_sized<T>(next)).size;
  }
  return items;
}

inline std::string read_text(const char* text) { return text == nullptr ? "" : text; }

inline kb_list write_fields(const Fields& fields, Storage& storage) {
  return storage.list(fields, [&](const Field& field) {
    kb_field raw{sizeof raw, storage.text(field.name), static_cast<int32_t>(field.value.index()), 0, 0, ""};
    if (const auto* flag = std::get_if<bool>(&field.value)) raw.whole = *flag ? 1 : 0;
    if (const auto* whole = std::get_if<int64_t>(&field.value)) raw.whole = *whole;
    if (const auto* real = std::get_if<double>(&field.value)) raw.real = *real;
    if (const auto* text = std::get_if<std::string>(&field.value)) raw.text = storage.text(*text);
    return raw;
  });
}

inline Fields read_fields(kb_list list) {
  Fields fields;
  for (const kb_field& raw : read_list<kb_field>(list)) {
    const std::string name = read_text(raw.name);
    if (raw.kind == KB_FIELD_FLAG) fields.set(name, raw.whole != 0);
    if (raw.kind == KB_FIELD_WHOLE) fields.set(name, raw.whole);
    if (raw.kind == KB_FIELD_REAL) fields.set(name, raw.real);
    if (raw.kind == KB_FIELD_TEXT) fields.set(name, read_text(raw.text));
  }
  return fields;
}

inline const kb_error* make_error(int32_t kind, const char* what) {
  thread_local std::string message;
  thread_local kb_error error;
  message = what;
  error = {sizeof error, kind, message.c_str()};
  return &error;
}

// Exceptions stop here, and become the ABI's errors.
template <class Work>
const kb_error* guarded(const Work& work) {
  try {
    work();
    return nullptr;
  } catch (const UsageError& error) {
    return make_error(KB_ERROR_INVALID, error.what());
  } catch (const Unsupported& error) {
    return make_error(KB_ERROR_UNSUPPORTED, error.what());
  } catch (const CheckFailure& error) {
    return make_error(KB_ERROR_WRONG, error.what());
  } catch (const std::exception& error) {
    return make_error(KB_ERROR_FAULT, error.what());
  }
}

// And here they become exceptions again.
inline void raise(const kb_error* error) {
  if (error == nullptr) return;
  const std::string message = read_text(error->message);
  if (error->kind == KB_ERROR_INVALID) throw UsageError(message);
  if (error->kind == KB_ERROR_UNSUPPORTED) throw Unsupported(message);
  if (error->kind == KB_ERROR_WRONG) throw CheckFailure(message);
  throw DeviceFault(message);
}

}  // namespace kb::abi
