#pragma once

#include <functional>

#include "sweep/worker.h"

namespace kbench {

// Deals cases to a worker for each device. A whole case, so both its sides, runs on one.
class Sweep {
 public:
  struct Listener {
    std::function<void(const Row& row)> finished;
    std::function<void(const Case& spec)> started;
  };

  Sweep(double timeout_s, MakeTool make_tool) : timeout_s_(timeout_s), make_tool_(std::move(make_tool)) {}

  // Starts a worker with this setup. Throws NoDevice.
  const Worker& add_worker(const Json& setup);
  // Returns early on an interrupt. Throws NoDevice when a device cannot be opened again after a fault.
  void run(const std::vector<Case>& cases, const Json& catalogue, const Listener& listener);

 private:
  struct Lane {
    Json setup;
    std::unique_ptr<Worker> worker;
    Case running;

    bool is_busy() const { return worker && worker->is_busy(); }
  };

  void start(Lane& lane, Case spec, const Json& catalogue) const;
  // False when no worker is busy.
  bool wait_for_news() const;

  double timeout_s_;
  MakeTool make_tool_;
  std::vector<Lane> lanes_;
};

}  // namespace kbench
