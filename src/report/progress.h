#pragma once

#include "base/stopwatch.h"
#include "base/text.h"

namespace kbench {

// "[#####.....] 3/12, 8 s left  label", cut to `columns`.
std::string progress_line(size_t done, size_t total, double seconds, std::string_view label, size_t columns);

// A one-line bar on standard error.
class ProgressBar {
 public:
  ProgressBar(size_t total, bool visible) : total_(total), visible_(visible) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void advance();
  void show(std::string_view label) const;
  // Call before writing anything else to the terminal.
  void clear() const;

 private:
  size_t total_;
  bool visible_;
  size_t done_ = 0;
  double seconds_at_last_row_ = 0;
  Stopwatch clock_;
};

}  // namespace kbench
