#pragma once

#include "base/json.h"
#include "kbench/call.h"

namespace kbench {

// The Python inside a worker. It is loaded by its first request, so a run without Python never needs one. A
// process can have only one.
class Interpreter {
 public:
  // `python` is as for ask_python. `stream` is the harness's, and null on the CPU.
  Interpreter(std::string python, Stream stream, Json settings);

  bool is_loaded() const { return functions_.request != nullptr; }

  // Calls a method of session.py's Session. Its failures become this program's own errors.
  Json request(const std::string& method, const Json& arguments = Json::object());
  void launch(int64_t handle) const;

  // Frees what a row left behind.
  void end_row();
  // Ends the process. Python's libraries do not survive the destructors of an ordinary exit.
  [[noreturn]] void exit(int status);

 private:
  void load();

  struct Functions {
    const char* (*request)(const char* json) = nullptr;
    const char* (*launch)(int64_t handle) = nullptr;
  };

  std::string python_;
  Stream stream_;
  Json settings_;
  Functions functions_;
};

// A call's dimensions and tensors, as the bridge takes them.
Json to_json(const Call& call);

}  // namespace kbench
