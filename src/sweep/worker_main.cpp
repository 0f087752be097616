#include "sweep/worker_main.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>

#include "harness/run_case.h"
#include "results/result_json.h"
#include "sweep/channel.h"

namespace kbench {
namespace {

// A fault is sticky for the process, and a wrong kernel may have written anywhere. A worker that is dear is
// kept unless there is a sign of either.
bool tidy_for_next_row(const WorkerContext& context, const Row& row) {
  if (row.spoils_worker || (row.failed() && !context.is_dear_to_replace())) return false;
  try {
    context.device->synchronize();
    context.after_row();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

int serve_cases(const std::function<WorkerContext(const Json& setup)>& open) {
  // Interrupts are the parent's to handle: Slurm signals a job's children first, which would read as a crash.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  // A hung kernel must not outlive the parent.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "kbench-worker");
  // A child that kept this open would hide the worker's death.
  fcntl(kWorkerFd, F_SETFD, FD_CLOEXEC);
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
    Case spec = case_from_json(*message);
    spec.timer_is_default = message->at("timer_is_default");
    spec.avoids_capture = message->at("avoids_capture");
    const Row row =
        run_case(*context.device, find_family(families, spec.kernel), spec, context.settings, announce);
    const bool goes_on = tidy_for_next_row(context, row);
    std::fflush(stdout);
    parent.send({{"row", to_json(row)}, {"can_go_on", goes_on}});
  }
  return kExitOk;
}

}  // namespace kbench
