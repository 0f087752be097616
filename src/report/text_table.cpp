#include "report/text_table.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/process.h"

namespace kbench {
namespace {

constexpr size_t kMostCellBytes = 2000;

size_t width_of(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char c) { return (c & 0xc0) != 0x80; });
}

std::string markdown_cell(std::string_view text) {
  std::string cell = " ";
  for (const char c : text) {
    if (std::string_view("\\`*_[]<>|&~$@").find(c) != std::string_view::npos) cell += '\\';
    cell += c;
  }
  return cell + " |";
}

}  // namespace

bool wants_colour(int fd) {
  return isatty(fd) != 0 && environment_variable("NO_COLOR").empty() &&
         environment_variable("TERM") != "dumb";
}

std::string paint(std::string_view text, Colour colour, bool enabled) {
  constexpr std::array kCodes{0, 1, 2, 31, 32, 33};
  if (!enabled || colour == Colour::none || text.empty()) return std::string(text);
  return concat("\x1b[", kCodes.at(static_cast<size_t>(colour)), 'm', text, "\x1b[0m");
}

std::string time_text(double microseconds) {
  return fixed(microseconds, microseconds < 100 ? 2 : microseconds < 10'000 ? 1 : 0);
}

void TextTable::add_column(const std::string& heading, Align align) {
  aligns_.push_back(align);
  lines_.front().cells.push_back({heading, Colour::dim});
}

void TextTable::add_row(std::vector<Cell> cells, Cell remark) {
  for (Cell& cell : cells) cell.text = printable(cell.text, kMostCellBytes);
  remark.text = printable(remark.text, kMostCellBytes);
  lines_.push_back({std::move(cells), std::move(remark)});
}

std::string TextTable::render(bool colour) const {
  std::vector<size_t> widths(aligns_.size());
  for (const Line& line : lines_) {
    for (size_t i = 0; i < line.cells.size(); ++i)
      widths.at(i) = std::max(widths.at(i), width_of(line.cells[i].text));
  }
  std::string text;
  for (const auto& [cells, remark] : lines_) {
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths[i] - width_of(cells[i].text), ' ');
      const std::string painted = paint(cells[i].text, cells[i].colour, colour);
      text.append("  ").append(aligns_[i] == Align::left ? painted + padding : padding + painted);
    }
    text.append("  ").append(paint(remark.text, remark.colour, colour));
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

std::string TextTable::markdown() const {
  const bool has_remarks =
      std::ranges::any_of(lines_, [](const Line& line) { return !line.remark.text.empty(); });
  std::string text;
  for (const Line& line : lines_) {
    text += '|';
    for (size_t i = 0; i < aligns_.size(); ++i)
      text += markdown_cell(i < line.cells.size() ? line.cells[i].text : "");
    text.append(has_remarks ? markdown_cell(line.remark.text) : "").append("\n");
    if (&line != &lines_.front()) continue;
    for (const Align align : aligns_) text += align == Align::left ? "| --- " : "| ---: ";
    text += has_remarks ? "| --- |\n" : "|\n";
  }
  return text;
}

}  // namespace kbench
