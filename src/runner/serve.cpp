#include "runner/serve.h"

#include "runner/catalogue.h"
#include "sweep/worker_main.h"

namespace kbench {

int serve_as_worker(const Platform& platform, const std::optional<PythonHost::Callbacks>& callbacks) {
  PythonHost python = callbacks ? PythonHost(*callbacks) : PythonHost("");
  return serve_cases([&](const Json& setup) {
    const int ordinal = setup.at("ordinal");
    const auto load_families = [&, ordinal](const Json& catalogue) {
      if (!callbacks) python = PythonHost(catalogue.value("why_no_python", ""));
      return load_catalogue(platform, catalogue, ordinal == kCpu, python);
    };
    WorkerContext context{.device = open_device(platform, ordinal),
                          .load_families = load_families,
                          .settings = settings_from_json(setup.at("settings")),
                          .devices_present = ordinal == kCpu ? 1 : platform.count_gpus()};
    if (!callbacks) return context;
    python.start_session(context.device->stream(), setup.at("settings"));
    context.is_dear_to_replace = true;
    context.after_row = [&] { python.request("end_row"); };
    // It is PyTorch's copy, which may not be the toolkit's.
    if (const std::string& version = context.device->info().cublaslt; !version.empty())
      context.details.set("cublaslt", version);
    return context;
  });
}

}  // namespace kbench
