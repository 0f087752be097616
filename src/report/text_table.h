#pragma once

#include "base/text.h"

namespace kbench {

enum class Colour { none, bold, dim, red, green, yellow };

// Whether `fd` is a terminal that takes escape codes, and NO_COLOR is not set.
bool wants_colour(int fd);
// Of a terminal, or else COLUMNS, or else no limit.
size_t line_width(int fd);
std::string paint(std::string_view text, Colour colour, bool enabled);
// Three significant digits or more, and never an exponent.
std::string time_text(double microseconds);

// Breaks at spaces, and starts each line with `indent` of them.
std::string wrapped(const std::string& text, size_t indent, size_t width);

struct Cell {
  std::string text;
  Colour colour = Colour::none;
};

// Aligned columns for a terminal.
class TextTable {
 public:
  enum class Align { left, right };

  // Where lines are too long, the columns with the highest `dispensable` above 0 are left out first.
  void add_column(const std::string& heading, Align align = Align::left, int dispensable = 0);
  // `remark` follows the cells, without widening any column.
  void add_row(std::vector<Cell> cells, Cell remark = {});
  // A remark that does not fit goes on lines of its own.
  std::string render(bool colour, size_t width = SIZE_MAX) const;
  // Cells stay text, whatever marks they hold. Remarks, if any, get a last column.
  std::string markdown() const;

 private:
  struct Line {
    std::vector<Cell> cells;
    Cell remark;
  };

  // Zero for a column that is left out.
  std::vector<size_t> widths_within(size_t width) const;

  std::vector<Align> aligns_;
  std::vector<int> dispensable_;
  std::vector<Line> lines_{1};
};

}  // namespace kbench
