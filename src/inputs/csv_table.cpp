#include "inputs/csv_table.h"

#include <algorithm>

namespace kbench {
namespace {

constexpr std::string_view kDelimiters = ",;\t|";
constexpr size_t kMostLinesAboveHeader = 100;

class RecordReader {
 public:
  RecordReader(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) {}

  bool at_end() const { return text_.empty(); }
  size_t line() const { return line_; }

  void skip_line() {
    text_.remove_prefix(std::min(text_.find('\n'), text_.size() - 1) + 1);
    ++line_;
  }

  // The cells of the next record, trimmed and without empty ones at the end. None for a comment.
  Names next() {
    const std::string_view start = text_.substr(std::min(text_.find_first_not_of(' '), text_.size()));
    if (start.starts_with('#') || start.starts_with("//")) {
      skip_line();
      return {};
    }
    Names cells;
    do {
      if (cells.size() == kMostColumns) throw UsageError("over the limit of ", kMostColumns, " columns");
      cells.push_back(next_cell());
    } while (take() == delimiter_);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    return !cells.empty() && cells.front().starts_with('#') ? Names{} : cells;
  }

 private:
  char peek() const { return text_.empty() ? '\n' : text_.front(); }

  char take() {
    const char c = peek();
    if (c == '\n') ++line_;
    if (!text_.empty()) text_.remove_prefix(1);
    return c;
  }

  std::string next_cell() {
    while (peek() == ' ') take();
    std::string cell;
    while (peek() == '"') {
      for (take(); peek() != '"'; cell += take()) {
        if (at_end()) throw UsageError("a quote is never closed");
      }
      take();
      if (peek() == '"') cell += '"';
    }
    while (peek() != delimiter_ && peek() != '\n') cell += take();
    return trim(cell);
  }

  std::string_view text_;
  char delimiter_;
  size_t line_ = 1;
};

struct Header {
  Names columns;
  RecordReader rest;
};

// The first line, under any delimiter, with the most cells that name a column.
Header find_header(std::string_view text, const Names& dimension_names) {
  Names known;
  for (const std::string& name : dimension_names) known.push_back(lower(name));
  const auto is_column = [&](const std::string& cell) {
    return is_reserved_key(cell) || contains(known, lower(cell));
  };
  std::optional<Header> best;
  ptrdiff_t best_score = 0;
  for (const char delimiter : kDelimiters) {
    RecordReader start(text, delimiter);
    for (; !start.at_end() && start.line() <= kMostLinesAboveHeader; start.skip_line()) {
      Header candidate{{}, start};
      try {
        candidate.columns = candidate.rest.next();
      } catch (const UsageError&) {
        continue;  // a title need not be valid CSV
      }
      const ptrdiff_t score = std::ranges::count_if(candidate.columns, is_column);
      if (score > best_score) std::tie(best, best_score) = std::pair(candidate, score);
    }
  }
  if (best) return *best;
  throw UsageError("no header in the first ", kMostLinesAboveHeader,
                   " lines: one line must name the columns, as in name,R,D");
}

// Spreadsheets and data frames put an unnamed index first.
bool is_index_column(const Names& columns, size_t index) {
  return index == 0 && (columns[0].empty() || columns[0].starts_with("Unnamed:"));
}

void fill_entry(TableEntry& entry, const Names& columns, const Names& cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].empty() || is_index_column(columns, i)) continue;
    if (i >= columns.size() && cells[i].starts_with('#')) return;
    if (i >= columns.size() || columns[i].empty()) {
      throw UsageError("'", printable(cells[i]), "' is in column ", i + 1, ", which has no heading");
    }
    entry.take(columns[i], std::string(cells[i], 0, cells[i].find(" # ")));
  }
}

}  // namespace

std::vector<TableEntry> parse_csv_table(std::string_view text, const Names& dimension_names) {
  Header header = find_header(text, dimension_names);
  std::vector<TableEntry> entries;
  while (!header.rest.at_end()) {
    TableEntry entry{concat("line ", header.rest.line())};
    with_context(entry.where, [&] {
      const Names cells = header.rest.next();
      if (cells != header.columns) fill_entry(entry, header.columns, cells);
      if (contains({"total", "totals", "sum", "grand total"}, lower(entry.name)))
        throw UsageError("'", entry.name, "' looks like a row of sums: remove it, or give it another name");
    });
    if (entry.name.empty() && entry.dims.empty()) continue;
    require_room_for_entry(entries);
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace kbench
