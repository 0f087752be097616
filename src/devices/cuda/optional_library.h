#pragma once

#include <dlfcn.h>

namespace kbench {

// A library that kbench can do without. It stays loaded, as NVIDIA's keep threads and exit hooks.
class OptionalLibrary {
 public:
  explicit OptionalLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW)) {}

  explicit operator bool() const { return handle_ != nullptr; }

  // Calls a function that returns 0 on success. False if it fails or is missing.
  template <class... Args>
  bool call(const char* name, Args... args) const {
    void* function = handle_ == nullptr ? nullptr : dlsym(handle_, name);
    return function != nullptr && reinterpret_cast<int (*)(Args...)>(function)(args...) == 0;
  }

 private:
  void* handle_;
};

}  // namespace kbench
