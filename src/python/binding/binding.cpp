// The C functions that the Python package calls through ctypes. A C ABI lets one build serve every Python.
#include "report/compare.h"
#include "report/dashboard.h"
#include "report/leaderboard.h"
#include "report/result_table.h"
#include "results/result_file.h"
#include "results/result_json.h"
#include "runner/floors.h"
#include "runner/live_run.h"
#include "runner/serve.h"
#include "sweep/worker_main.h"

namespace kbench {
namespace {

const Platform& platform() {
  static const Platform real = real_platform();
  return real;
}

Json answer(const std::string& method, const Json& arguments, PythonHost::Callbacks callbacks) {
  if (method == "run") return to_json(run_live(arguments, PythonHost(callbacks), platform()));
  if (method == "floors") return measure_floors(arguments, platform());
  if (method == "keywords") return live_keywords();
  if (method == "load") return to_json(read_result(arguments.at("path").get<std::string>()));
  if (method == "tell_parent") {
    tell_parent(arguments);
    return nullptr;
  }
  Result result = result_from_json(arguments.at("result"));
  if (method == "rank") {
    mark_ranks(result.rows);
    return to_json(result);
  }
  if (method == "table") return result_table(result, {arguments.at("colour"), arguments.at("width")});
  if (method == "page") {
    Dashboard page;
    page.add(result);
    return page.html(CompareRules().threshold);
  }
  if (method != "save") throw UsageError("the library has no method ", method);
  write_output(arguments.at("path").get<std::string>(), result_text(result));
  return nullptr;
}

}  // namespace
}  // namespace kbench

extern "C" {

// Takes [method, arguments], and returns {"answer"} or {"failure"}, valid until this thread's next call.
KB_EXPORT const char* kbench_call(const char* request, kbench::PythonHost::Callbacks callbacks) {
  using namespace kbench;
  Json reply;
  try {
    const Json parsed = Json::parse(request);
    reply["answer"] = answer(parsed.at(0), parsed.at(1), callbacks);
  } catch (const std::exception& error) {
    reply["failure"] = {{"is_usage", dynamic_cast<const UsageError*>(&error) != nullptr},
                        {"message", error.what()}};
  }
  thread_local std::string text;
  text = dump_json(reply);
  return text.c_str();
}

KB_EXPORT int kbench_serve(kbench::PythonHost::Callbacks callbacks) {
  return kbench::serve_as_worker(kbench::platform(), callbacks);
}
}
