#include "python/host.h"

#include "base/errors.h"
#include "model/tensor.h"

namespace kbench {
namespace {

Json read_reply(const char* text) {
  if (text == nullptr) throw DeviceFault("Python gave no reply");
  Json reply = Json::parse(text);
  if (!reply.contains("failure")) return std::move(reply.at("answer"));
  const std::string kind = reply["failure"].at("kind");
  const std::string message = reply["failure"].at("message");
  if (kind == "Unsupported") throw Unsupported(message);
  if (kind == "OutOfMemory") throw OutOfMemory(message);
  if (kind == "WrongResult") throw CheckFailure(message);
  throw DeviceFault(message);
}

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

Json PythonHost::request(const std::string& method, const Json& arguments) const {
  if (!is_present()) throw Unsupported(why_absent_);
  return read_reply(callbacks_.request(dump_json(Json::array({method, arguments})).c_str()));
}

void PythonHost::launch(int64_t handle) const {
  if (const char* failure = callbacks_.launch(handle)) read_reply(failure);
}

void PythonHost::start_session(Stream stream, const Json& settings) const {
  request("start", {{"stream", address_of(stream)}, {"settings", settings}});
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
          {"seed", call.seed()},
          {"l2_bytes", call.l2_bytes()}};
}

}  // namespace kbench
