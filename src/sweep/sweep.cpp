#include "sweep/sweep.h"

#include <poll.h>

#include "sweep/interrupt.h"

namespace kbench {

const Worker& Sweep::add_worker(const Json& setup) {
  auto worker = std::make_unique<Worker>(setup);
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
      if (row) {
        row->card = {lane.worker->device().name, lane.worker->device().uuid, host_name()};
        listener.finished(*row);
        // A fault is sticky for the process, and a wrong kernel may have written anywhere.
        if (row->failed() || one_row_per_worker_) lane.worker.reset();
      }
      if (lane.is_busy() || next == cases.size()) continue;
      if (!lane.worker) lane.worker = std::make_unique<Worker>(lane.setup);
      lane.worker->start(cases[next], catalogue);
      listener.started(cases[next++]);
    }
  } while (wait_for_news());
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
