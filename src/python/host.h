#pragma once

#include "base/json.h"
#include "kbench/call.h"

namespace kbench {

// The Python that this process runs in. A process either is Python or has none.
class PythonHost {
 public:
  // Each returns a JSON reply that stays valid until the next. A launch that went well returns null.
  struct Callbacks {
    const char* (*request)(const char* json) = nullptr;
    const char* (*launch)(int64_t handle) = nullptr;
  };

  explicit PythonHost(Callbacks callbacks) : callbacks_(callbacks) {}
  // Of a process that has none. Every request throws Unsupported, with this reason.
  explicit PythonHost(std::string why_absent) : why_absent_(std::move(why_absent)) {}

  bool is_present() const { return callbacks_.request != nullptr; }

  // Calls a method of session.py's Session. Its failures become this program's own errors.
  Json request(const std::string& method, const Json& arguments = Json::object()) const;
  void launch(int64_t handle) const;

  // Comes before any other request. `stream` is the harness's, and null on the CPU.
  void start_session(Stream stream, const Json& settings) const;

 private:
  Callbacks callbacks_;
  std::string why_absent_;
};

// A call's dimensions and tensors, as Python takes them.
Json to_json(const Call& call);

}  // namespace kbench
