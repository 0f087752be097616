#include "report/text_table.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/process.h"

namespace kbench {
namespace {

constexpr size_t kMaxCellBytes = 2000;
constexpr std::string_view kGap = "  ";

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

size_t line_width(int fd) {
  winsize window{};
  if (ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) return window.ws_col;
  const size_t columns = std::strtoul(environment_variable("COLUMNS").c_str(), nullptr, 10);
  return columns > 0 ? columns : SIZE_MAX;
}

std::string wrapped(const std::string& text, size_t indent, size_t width) {
  Names lines;
  for (const std::string& word : split(text, " ")) {
    if (lines.empty() || width_of(lines.back()) + 1 + width_of(word) > width) {
      lines.push_back(std::string(indent, ' ') + word);
    } else {
      lines.back() += ' ' + word;
    }
  }
  return join(lines, "\n") + '\n';
}

std::string paint(std::string_view text, Colour colour, bool enabled) {
  constexpr std::array kCodes{0, 1, 2, 31, 32, 33};
  if (!enabled || colour == Colour::none || text.empty()) return std::string(text);
  return concat("\x1b[", kCodes.at(static_cast<size_t>(colour)), 'm', text, "\x1b[0m");
}

std::string time_text(double microseconds) {
  return fixed(microseconds, microseconds < 100 ? 2 : microseconds < 10'000 ? 1 : 0);
}

void TextTable::add_column(const std::string& heading, Align align, int dispensable) {
  dispensable_.push_back(dispensable);
  aligns_.push_back(align);
  lines_.front().cells.push_back({heading, Colour::dim});
}

void TextTable::add_row(std::vector<Cell> cells, Cell remark) {
  for (Cell& cell : cells) cell.text = printable(cell.text, kMaxCellBytes);
  remark.text = printable(remark.text, kMaxCellBytes);
  lines_.push_back({std::move(cells), std::move(remark)});
}

std::vector<size_t> TextTable::widths_within(size_t width) const {
  std::vector<size_t> widths(aligns_.size());
  for (const Line& line : lines_) {
    for (size_t i = 0; i < line.cells.size(); ++i)
      widths.at(i) = std::max(widths.at(i), kGap.size() + width_of(line.cells[i].text));
  }
  for (std::vector<int> ranks = dispensable_; std::reduce(widths.begin(), widths.end()) > width;) {
    const auto next = std::ranges::max_element(ranks);
    if (std::exchange(*next, 0) == 0) break;
    widths[next - ranks.begin()] = 0;
  }
  return widths;
}

std::string TextTable::render(bool colour, size_t width) const {
  const std::vector<size_t> widths = widths_within(width);
  std::string text;
  for (const auto& [cells, remark] : lines_) {
    size_t used = 0;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (widths[i] == 0) continue;
      used += widths[i];
      const std::string padding(widths[i] - kGap.size() - width_of(cells[i].text), ' ');
      const std::string painted = paint(cells[i].text, cells[i].colour, colour);
      text.append(kGap).append(aligns_[i] == Align::left ? painted + padding : padding + painted);
    }
    const bool fits = remark.text.empty() || used + kGap.size() + width_of(remark.text) <= width;
    if (fits) text.append(kGap).append(paint(remark.text, remark.colour, colour));
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
    if (!fits) text += paint(wrapped(remark.text, 2 * kGap.size(), width), remark.colour, colour);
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
