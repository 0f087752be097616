#include "sweep/worker_main.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <mutex>

#include "harness/run_case.h"
#include "results/result_json.h"
#include "sweep/channel.h"

namespace kbench {
namespace {

const Channel* to_parent = nullptr;

// A fault is sticky for the process, and a wrong kernel may have written anywhere. A worker that is dear is
// kept unless there is a sign of either.
bool tidy_for_next_row(const WorkerContext& context, const Row& row) {
  if (row.spoils_worker || (row.failed() && !context.is_dear_to_replace)) return false;
  try {
    context.device->synchronize();
    context.after_row();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void tell_parent(const Json& message) {
  static std::mutex sending;
  const std::scoped_lock lock(sending);
  if (to_parent != nullptr) to_parent->send(message);
}

int serve_cases(const std::function<WorkerContext(const Json& setup)>& open) {
  // Interrupts are the parent's to handle: Slurm signals a job's children first, which would read as a crash.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  prctl(PR_SET_NAME, "kbench-worker");
  // A child that kept this open would hide the worker's death.
  fcntl(kWorkerFd, F_SETFD, FD_CLOEXEC);
  static Channel parent{FileDescriptor(kWorkerFd)};
  const auto setup = parent.receive();
  if (!setup) return kExitUsage;
  // A hung kernel must not outlive the parent. A forked worker has its final parent only by now.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  to_parent = &parent;

  WorkerContext context;
  try {
    context = open(*setup);
  } catch (const std::exception& error) {
    tell_parent({{"refusal", error.what()}});
    return kExitNoDevice;
  }
  tell_parent({{"ready", to_json(context.device->info())}, {"devices_present", context.devices_present}});

  const Announce announce = [&](const std::string& activity) { tell_parent({{"activity", activity}}); };
  Families families;
  while (const auto message = parent.receive()) {
    if (message->contains("catalogue")) families = context.load_families(message->at("catalogue"));
    Case spec = case_from_json(*message);
    spec.timer_is_default = message->at("timer_is_default");
    spec.avoids_capture = message->at("avoids_capture");
    spec.speedup_to_beat = message->at("speedup_to_beat");
    Row row = run_case(*context.device, find_family(families, spec.kernel), spec, context.settings, announce);
    if (row.status == Status::ok) row.details.merge(context.details);
    const bool goes_on = tidy_for_next_row(context, row);
    std::fflush(stdout);
    tell_parent({{"row", to_json(row)}, {"can_go_on", goes_on}});
  }
  return kExitOk;
}

}  // namespace kbench
