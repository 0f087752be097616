#include "base/interrupt.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace kbench {
namespace {

std::atomic<bool> was_interrupted = false;
bool is_catching = false;

}  // namespace

void catch_interrupts() {
  is_catching = true;
  const auto note = [](int /*signal*/) { was_interrupted = true; };
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, note);
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
}

bool catches_interrupts() { return is_catching; }

bool interrupted() { return was_interrupted; }

}  // namespace kbench
