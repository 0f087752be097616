#pragma once

#include <cuda_runtime_api.h>

#include <map>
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

// A library's handle for the current GPU, which `create(&handle)` makes on first use. Each lambda has handles
// of its own. They are never destroyed: the runtime may be gone by the time that static objects are.
template <class Pointer, class Create>
Pointer handle_of_current_gpu(const Create& create) {
  static std::map<int, Pointer> handles;
  int ordinal = 0;
  cudaGetDevice(&ordinal);
  Pointer& handle = handles[ordinal];
  if (handle == nullptr) create(&handle);
  return handle;
}

}  // namespace kb
