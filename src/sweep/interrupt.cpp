#include "sweep/interrupt.h"

#include <csignal>
#include <initializer_list>

namespace kbench {
namespace {

volatile std::sig_atomic_t was_interrupted = 0;

}  // namespace

void catch_interrupts() {
  const auto note = [](int /*signal*/) { was_interrupted = 1; };
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, note);
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
}

bool interrupted() { return was_interrupted != 0; }

}  // namespace kbench
