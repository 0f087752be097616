#pragma once

#include <functional>
#include <memory>

#include "results/row.h"

namespace kbench {

// A program that a worker runs under, for one case.
class Tool {
 public:
  virtual ~Tool() = default;

  // What goes in front of the worker's own command.
  virtual Names command() const = 0;
  // Call once the worker has ended.
  virtual void add_findings(Row& row) const = 0;
};

// Gives null for no tool.
using MakeTool = std::function<std::unique_ptr<Tool>()>;

}  // namespace kbench
