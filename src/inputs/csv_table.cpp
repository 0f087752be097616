#include "inputs/csv_table.h"

#include <algorithm>

namespace kbench {
namespace {

constexpr std::string_view kDelimiters = ",;\t|";
constexpr size_t kMaxLinesAboveHeader = 100;

// What a spreadsheet shows where a formula failed.
bool is_error_value(const std::string& cell) {
  return contains(
      {"#REF!", "#N/A", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"},
      cell);
}

struct Cell {
  std::string text;
  bool is_quoted = false;

  bool starts_comment() const { return !is_quoted && text.starts_with('#') && !is_error_value(text); }
};

using Record = std::vector<Cell>;

Names texts_of(const Record& record) {
  Names texts;
  for (const Cell& cell : record) texts.push_back(cell.text);
  return texts;
}

class RecordReader {
 public:
  RecordReader(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) {}

  bool at_end() const { return text_.empty(); }
  size_t line() const { return line_; }
  char delimiter() const { return delimiter_; }

  void skip_line() {
    text_.remove_prefix(std::min(text_.find('\n'), text_.size() - 1) + 1);
    ++line_;
  }

  // The cells of the next record, trimmed and without empty ones at the end. None for a comment. In a header,
  // a lone # names the index column.
  Record next(bool is_header = false) {
    const std::string first = trim(text_.substr(0, text_.find_first_of(std::string{delimiter_, '\n'})));
    if ((Cell{first}.starts_comment() && !(is_header && first == "#")) || first.starts_with("//")) {
      skip_line();
      return {};
    }
    Record cells;
    do {
      if (cells.size() == kMaxColumns) throw UsageError("over the limit of ", kMaxColumns, " columns");
      cells.push_back(next_cell());
    } while (take() == delimiter_);
    while (!cells.empty() && cells.back().text.empty()) cells.pop_back();
    // A spreadsheet quotes a comment that holds the delimiter.
    const bool is_comment = cells.size() == 1 && Cell{cells.front().text}.starts_comment();
    return is_comment ? Record{} : cells;
  }

 private:
  char peek() const { return text_.empty() ? '\n' : text_.front(); }

  char take() {
    const char c = peek();
    if (c == '\n') ++line_;
    if (!text_.empty()) text_.remove_prefix(1);
    return c;
  }

  Cell next_cell() {
    while (peek() == ' ') take();
    const bool is_quoted = peek() == '"';
    std::string cell;
    while (peek() == '"') {
      for (take(); peek() != '"'; cell += take()) {
        if (at_end()) throw UsageError("a quote is never closed");
      }
      take();
      if (peek() == '"') cell += '"';
    }
    std::string rest;
    while (peek() != delimiter_ && peek() != '\n') rest += take();
    if (!is_quoted) rest = trim(rest);
    return {trim(cell + rest.substr(0, rest.find(" # "))), is_quoted};
  }

  std::string_view text_;
  char delimiter_;
  size_t line_ = 1;
};

class ColumnNames {
 public:
  explicit ColumnNames(const Names& dimension_names) {
    for (const std::string& name : dimension_names) dimensions_.push_back(lower(name));
  }

  ptrdiff_t count_in(const Names& cells) const {
    return std::ranges::count_if(
        cells, [&](const std::string& cell) { return is_reserved_key(cell) || is_dimension(cell); });
  }

  // Stricter than the search for the header, since a title or a shape must not pass.
  bool is_plainly_header(const Names& cells) const {
    return count_in(cells) >= 2 && 2 * count_in(cells) > std::ssize(cells) &&
           std::ranges::any_of(cells, [&](const std::string& cell) { return is_dimension(cell); }) &&
           std::ranges::none_of(cells,
                                [](const std::string& cell) { return parse_number(cell).has_value(); });
  }

 private:
  bool is_dimension(const std::string& cell) const { return contains(dimensions_, lower(cell)); }

  Names dimensions_;
};

struct Header {
  Names columns;
  size_t line;
  RecordReader rest;
};

[[noreturn]] void refuse_second_header(size_t first_line) {
  throw UsageError("this is a second header, unlike that of line ", first_line,
                   ": use one for all shapes, or two files");
}

// The first line, under any delimiter, with the most cells that name a column.
Header find_header(std::string_view text, const ColumnNames& known) {
  std::optional<Header> best;
  size_t first_plain_line = SIZE_MAX;
  for (const char delimiter : kDelimiters) {
    RecordReader start(text, delimiter);
    for (; !start.at_end() && start.line() <= kMaxLinesAboveHeader; start.skip_line()) {
      Header candidate{{}, start.line(), start};
      try {
        candidate.columns = texts_of(candidate.rest.next(true));
      } catch (const UsageError&) {
        continue;  // a title need not be valid CSV
      }
      // A comment may open as the index column does.
      if (!candidate.columns.empty() && candidate.columns.front() == "#" &&
          !known.is_plainly_header(candidate.columns))
        continue;
      if (known.is_plainly_header(candidate.columns))
        first_plain_line = std::min(first_plain_line, candidate.line);
      if (known.count_in(candidate.columns) > (best ? known.count_in(best->columns) : 0)) best = candidate;
    }
  }
  if (!best)
    throw UsageError("no header in the first ", kMaxLinesAboveHeader,
                     " lines: one line must name the columns, as in name,R,D");
  if (first_plain_line < best->line - 1)
    with_context(concat("line ", best->line), [&] { refuse_second_header(first_plain_line); });
  return *best;
}

// Spreadsheets and data frames put an unnamed index first.
bool is_index_column(const Names& columns, size_t index) {
  return index == 0 && (columns[0].empty() || columns[0].starts_with("Unnamed:"));
}

// The line under a Markdown table's header.
bool is_rule(const Names& cells) {
  return std::ranges::all_of(
      cells, [](const std::string& cell) { return cell.find_first_not_of("-:") == std::string::npos; });
}

void fill_entry(TableEntry& entry, const Header& header, const Record& cells) {
  const Names& columns = header.columns;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string& text = cells[i].text;
    if (text.empty() || is_index_column(columns, i)) continue;
    if (i >= columns.size() && cells[i].starts_comment()) return;
    if (i >= columns.size() || columns[i].empty())
      throw UsageError("'", printable(text), "' is in column ", i + 1, ", which has no heading");
    if (is_error_value(text) && !is_note_key(columns[i]))
      throw UsageError("column ", printable(columns[i]), " holds the spreadsheet error ", text);
    const bool follows_size = i > 0 && !is_index_column(columns, i - 1) && !is_reserved_key(columns[i - 1]);
    const bool is_label = is_reserved_key(columns[i]) && !is_note_key(columns[i]);
    if (follows_size && !is_label && header.rest.delimiter() == ',' && !cells[i].is_quoted)
      refuse_thousands(concat(cells[i - 1].text, ',', text));
    entry.take(columns[i], text);
  }
}

}  // namespace

std::vector<TableEntry> parse_csv_table(std::string_view text, const Names& dimension_names) {
  const ColumnNames known(dimension_names);
  Header header = find_header(text, known);
  std::vector<TableEntry> entries;
  while (!header.rest.at_end()) {
    TableEntry entry{concat("line ", header.rest.line())};
    with_context(entry.where, [&] {
      const Record cells = header.rest.next();
      const Names texts = texts_of(cells);
      if (texts == header.columns || is_rule(texts)) return;
      if (known.is_plainly_header(texts)) refuse_second_header(header.line);
      fill_entry(entry, header, cells);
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
