#include "sweep/worker_main.h"

#include <sys/prctl.h>

#include <csignal>
#include <cstdio>

#include "harness/run_case.h"
#include "report/result_json.h"
#include "sweep/channel.h"

namespace kbench {

int serve_cases(const std::function<WorkerContext(const Json& setup)>& open) {
  // Ctrl-C is the parent's to handle, and a hung kernel must not outlive it.
  std::signal(SIGINT, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "kbench-worker");
  Channel parent{FileDescriptor(kWorkerFd)};
  const auto setup = parent.receive();
  if (!setup) return kExitUsage;

  WorkerContext context;
  try {
    context = open(*setup);
  } catch (const std::exception& error) {
    parent.send({{"refusal", error.what()}});
    return kExitNoDevice;
  }
  parent.send({{"ready", to_json(context.device->info())}, {"devices_present", context.devices_present}});

  const Announce announce = [&](const std::string& activity) { parent.send({{"activity", activity}}); };
  Families families;
  while (const auto message = parent.receive()) {
    if (message->contains("catalogue")) families = context.load_families(message->at("catalogue"));
    const Case spec = case_from_json(*message);
    const Row row =
        run_case(*context.device, find_family(families, spec.kernel), spec, context.settings, announce);
    std::fflush(stdout);
    parent.send({{"row", to_json(row)}});
  }
  return kExitOk;
}

}  // namespace kbench
