#include "sweep/sweep.h"

#include <poll.h>

#include "base/interrupt.h"

namespace kbench {

const Worker& Sweep::add_worker(const Json& setup) {
  auto worker = std::make_unique<Worker>(setup, make_tool_());
  Lane& lane = lanes_.emplace_back();
  lane.setup = setup;
  lane.worker = std::move(worker);
  return *lane.worker;
}

void Sweep::run(const std::vector<Case>& cases, const Json& catalogue, const Listener& listener) {
  size_t next = 0;
  do {
    for (Lane& lane : lanes_) {
      std::optional<Row> row = lane.is_busy() ? lane.worker->poll_row(timeout_s_) : std::nullopt;
      // The signal may have reached the worker too, and then its death is no fault of the kernel.
      if (interrupted() && (!row || row->status == Status::crashed)) return;
      if (row && lane.worker->died_capturing() && !lane.running.avoids_capture) {
        lane.running.avoids_capture = true;
        lane.worker.reset();
        start(lane, lane.running, catalogue);
      } else if (row) {
        row->card = {lane.worker->device().name, lane.worker->device().uuid, host_name()};
        listener.finished(*row);
        if (!lane.worker->can_go_on()) lane.worker.reset();
      }
      if (lane.is_busy() || next == cases.size()) continue;
      start(lane, cases[next], catalogue);
      listener.started(cases[next++]);
    }
  } while (wait_for_news());
}

void Sweep::start(Lane& lane, Case spec, const Json& catalogue) const {
  if (!lane.worker) lane.worker = std::make_unique<Worker>(lane.setup, make_tool_());
  lane.running = std::move(spec);
  lane.worker->start(lane.running, catalogue);
}

bool Sweep::wait_for_news() const {
  std::vector<pollfd> busy;
  for (const Lane& lane : lanes_) {
    if (lane.is_busy()) busy.push_back({lane.worker->fd(), POLLIN, 0});
  }
  if (!busy.empty()) poll(busy.data(), busy.size(), 100);
  return !busy.empty();
}

}  // namespace kbench
