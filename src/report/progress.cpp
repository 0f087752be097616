#include "report/progress.h"

#include <unistd.h>

#include <cmath>
#include <iostream>

#include "report/text_table.h"

namespace kbench {

std::string progress_line(size_t done, size_t total, double seconds, std::string_view label, size_t columns) {
  constexpr size_t kBarWidth = 20;
  const size_t filled = total == 0 ? kBarWidth : kBarWidth * done / total;
  std::string line =
      concat('[', std::string(filled, '#'), std::string(kBarWidth - filled, '.'), "] ", done, '/', total);
  if (done > 0) {
    const double left = std::ceil(seconds * static_cast<double>(total - done) / static_cast<double>(done));
    line += left < 120 ? concat(", ", left, " s left") : concat(", ", std::round(left / 60), " min left");
  }
  return concat(line, "  ", label).substr(0, columns);
}

void ProgressBar::advance() {
  ++done_;
  seconds_at_last_row_ = clock_.seconds();
}

void ProgressBar::show(std::string_view label) const {
  if (!visible_) return;
  const size_t known_width = line_width(STDERR_FILENO);
  const size_t columns = known_width == SIZE_MAX ? 80 : known_width;
  std::cerr << concat('\r', progress_line(done_, total_, seconds_at_last_row_, label, columns - 1), "\x1b[K");
}

void ProgressBar::clear() const {
  if (visible_) std::cerr << "\r\x1b[K";
}

}  // namespace kbench
