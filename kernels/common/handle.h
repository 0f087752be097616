#pragma once

#include <memory>

namespace kb {

template <auto Destroy>
struct DestroyWith {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};

// Owns a handle of a C library.
template <class Pointer, auto Destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, DestroyWith<Destroy>>;

}  // namespace kb
