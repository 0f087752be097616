#pragma once

namespace kbench {

// From here on SIGINT, SIGTERM and SIGHUP only set a flag, so that the finished rows can be saved.
void catch_interrupts();
bool catches_interrupts();
bool interrupted();

}  // namespace kbench
