// Python's few functions are looked up by name, so that kbench builds without its headers.
#include "python/host.h"

#include <dlfcn.h>

#include <cstdio>

#include "base/errors.h"
#include "model/tensor.h"
#include "python/survey.h"

namespace kbench {
namespace {

class LibPython {
 public:
  // Global, since extension modules expect to find its symbols already there.
  explicit LibPython(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
    if (handle_ == nullptr) throw Unsupported("Python cannot be loaded: ", dlerror());
  }

  void* find(const char* name) const { return dlsym(handle_, name); }

  template <class Result, class... Parameters>
  Result call(const char* name, Parameters... arguments) const {
    if (find(name) == nullptr) throw Unsupported("this Python has no ", name);
    return reinterpret_cast<Result (*)(Parameters...)>(find(name))(arguments...);
  }

 private:
  void* handle_;
};

Json survey_interpreter(const std::string& python) {
  try {
    return ask_python(python, "interpreter");
  } catch (const UsageError& error) {
    throw Unsupported(error.what());
  }
}

Json read_reply(const char* text) {
  Json reply = Json::parse(text);
  if (!reply.contains("failure")) return std::move(reply.at("answer"));
  const std::string kind = reply["failure"].at("kind");
  const std::string message = reply["failure"].at("message");
  if (kind == "Unsupported") throw Unsupported(message);
  if (kind == "CheckFailure") throw CheckFailure(message);
  throw DeviceFault(message);
}

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

Interpreter::Interpreter(std::string python, Stream stream, Json settings)
    : python_(std::move(python)), stream_(stream), settings_(std::move(settings)) {}

void Interpreter::load() {
  const Json found = survey_interpreter(python_);
  const std::string executable = found.at("executable");
  if (found.value("torch", "").empty())
    throw Unsupported(executable, " has no PyTorch: install it with `", executable,
                      " -m pip install torch`, or choose another --python");
  if (found.value("library", "").empty()) {
    throw Unsupported(
        executable, " comes without a shared libpython: install that (libpython3-dev on Debian and Ubuntu), ",
        "or choose another --python");
  }
  const LibPython library(found.at("library"));
  if (void* utf8_mode = library.find("Py_UTF8Mode")) *static_cast<int*>(utf8_mode) = 1;
  // From this name Python finds its virtual environment.
  library.call<void>("Py_SetProgramName",
                     library.call<wchar_t*>("Py_DecodeLocale", executable.c_str(), nullptr));
  library.call<void>("Py_InitializeEx", 0);
  const Json setup{{"path", found.at("path")},
                   {"stream", address_of(stream_)},
                   {"settings", settings_},
                   {"functions", address_of(&functions_)}};
  library.call<int>("PyRun_SimpleString",
                    bootstrap_source("worker", {keep_private_copy(dump_json(setup))}).c_str());
  if (!is_loaded()) throw Unsupported(executable, " could not start inside kbench; its own message is above");
  // Each call into Python takes the lock for itself, and its other threads can run in between.
  library.call<void*>("PyEval_SaveThread");
}

Json Interpreter::request(const std::string& method, const Json& arguments) {
  if (!is_loaded()) load();
  return read_reply(functions_.request(dump_json(Json::array({method, arguments})).c_str()));
}

void Interpreter::launch(int64_t handle) const {
  if (const char* failure = functions_.launch(handle)) read_reply(failure);
}

void Interpreter::end_row() {
  if (is_loaded()) request("end_row");
}

void Interpreter::exit(int status) {
  if (is_loaded()) functions_.request(R"(["exit", {}])");
  std::fflush(nullptr);
  std::_Exit(status);
}

Json to_json(const Call& call) {
  constexpr std::array kParts{"given", "result", "expected"};
  constexpr std::array kRoles{"input", "weight", "output", "state"};
  Json tensors = Json::array();
  for (const Tensor& tensor : call.arguments().tensors) {
    tensors.push_back({{"name", tensor.name},
                       {"part", kParts.at(static_cast<size_t>(tensor.part))},
                       {"role", kRoles.at(static_cast<size_t>(tensor.role))},
                       {"dtype", torch_name(tensor.dtype)},
                       {"extents", tensor.extents},
                       {"strides", tensor.strides},
                       {"data", address_of(tensor.data)},
                       {"slack", address_of(tensor.slack)}});
  }
  return {{"dims", fields_to_json(call.dims())},
          {"tensors", tensors},
          {"precision", call.precision()},
          {"seed", call.seed()}};
}

}  // namespace kbench
