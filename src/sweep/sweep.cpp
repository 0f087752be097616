#include "sweep/sweep.h"

#include <poll.h>

#include "base/interrupt.h"

namespace kbench {

void Sweep::add_device(const Json& setup) { lanes_.push_back({setup}); }

const Worker& Sweep::add_worker(const Json& setup, const WorkerKind& kind) {
  add_device(setup);
  replace_worker(lanes_.back(), kind);
  return *lanes_.back().worker;
}

void Sweep::run(const std::vector<Case>& cases, const Assign& assign, const Listener& listener) {
  size_t next = 0;
  do {
    for (Lane& lane : lanes_) {
      std::optional<Row> row =
          lane.is_busy() ? lane.worker->poll_row(timeout_s_, listener.note_file) : std::nullopt;
      // The signal may have reached the worker too, and then its death is no fault of the kernel.
      if (interrupted() && (!row || row->status == Status::crashed)) return;
      if (row && lane.worker->died_capturing() && !lane.running.avoids_capture) {
        lane.running.avoids_capture = true;
        lane.worker.reset();
        start(lane, lane.running, assign);
      } else if (row) {
        row->card = {lane.worker->device().name, lane.worker->device().uuid, host_name()};
        listener.finished(*row);
        if (!lane.worker->can_go_on()) lane.worker.reset();
      }
      if (lane.is_busy() || next == cases.size()) continue;
      Case spec = cases[next];
      spec.speedup_to_beat = listener.speedup_to_beat(spec);
      start(lane, std::move(spec), assign);
      listener.started(cases[next++]);
    }
  } while (wait_for_news());
}

void Sweep::replace_worker(Lane& lane, const WorkerKind& kind) const {
  lane.worker.reset();
  lane.worker = std::make_unique<Worker>(kind.start, lane.setup, make_tool_());
  lane.kind = kind.name;
  lane.key.reset();
}

void Sweep::start(Lane& lane, Case spec, const Assign& assign) const {
  const Assignment needed = assign(spec);
  if (!lane.worker || lane.kind != needed.kind.name || (lane.key && *lane.key != needed.key))
    replace_worker(lane, needed.kind);
  lane.running = std::move(spec);
  lane.worker->start(lane.running, lane.key ? Json() : needed.catalogue());
  lane.key = needed.key;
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
