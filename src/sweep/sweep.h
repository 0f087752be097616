#pragma once

#include <functional>

#include "sweep/worker.h"

namespace kbench {

struct WorkerKind {
  std::string name;
  StartWorker start;
};

// The worker that a case needs. Cases with different keys never share one.
struct Assignment {
  WorkerKind kind;
  Names key;
  std::function<Json()> catalogue;
};

using Assign = std::function<Assignment(const Case& spec)>;

// Deals cases to a worker for each device. A whole case, so both its sides, runs on one.
class Sweep {
 public:
  struct Listener {
    std::function<void(const Row& row)> finished;
    std::function<void(const Case& spec)> started = [](const Case&) {};
    NoteFile note_file = [](const Path&, FileTime) {};
    std::function<double(const Case& spec)> speedup_to_beat = [](const Case&) { return 0.0; };
  };

  Sweep(double timeout_s, MakeTool make_tool) : timeout_s_(timeout_s), make_tool_(std::move(make_tool)) {}

  // A device whose worker starts with its first case.
  void add_device(const Json& setup);
  // The same, with a worker that starts now. Throws NoDevice.
  const Worker& add_worker(const Json& setup, const WorkerKind& kind);
  // Returns early on an interrupt. Throws NoDevice when a device cannot be opened again after a fault.
  void run(const std::vector<Case>& cases, const Assign& assign, const Listener& listener);

 private:
  struct Lane {
    Json setup;
    std::unique_ptr<Worker> worker{};
    std::string kind{};
    std::optional<Names> key{};  // none until its worker has had a case
    Case running{};

    bool is_busy() const { return worker && worker->is_busy(); }
  };

  void replace_worker(Lane& lane, const WorkerKind& kind) const;
  void start(Lane& lane, Case spec, const Assign& assign) const;
  // False when no worker is busy.
  bool wait_for_news() const;

  double timeout_s_;
  MakeTool make_tool_;
  std::vector<Lane> lanes_;
};

}  // namespace kbench
