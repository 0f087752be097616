#pragma once

#include "base/text.h"

namespace kbench {

enum class Colour { none, bold, dim, red, green, yellow };

// Whether `fd` is a terminal that takes escape codes, and NO_COLOR is not set.
bool wants_colour(int fd);
std::string paint(std::string_view text, Colour colour, bool enabled);
// Three significant digits or more, and never an exponent.
std::string time_text(double microseconds);

struct Cell {
  std::string text;
  Colour colour = Colour::none;
};

// Aligned columns for a terminal.
class TextTable {
 public:
  enum class Align { left, right };

  void add_column(const std::string& heading, Align align = Align::left);
  // `remark` follows the cells, without widening any column.
  void add_row(std::vector<Cell> cells, Cell remark = {});
  std::string render(bool colour) const;
  // Cells stay text, whatever marks they hold. Remarks, if any, get a last column.
  std::string markdown() const;

 private:
  struct Line {
    std::vector<Cell> cells;
    Cell remark;
  };

  std::vector<Align> aligns_;
  std::vector<Line> lines_{1};
};

}  // namespace kbench
