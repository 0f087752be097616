#include "harness/wrong_places.h"

#include <algorithm>

#include "model/tensor.h"

namespace kbench {
namespace {

using Marks = std::vector<bool>;

// "3", "5 to 9", ...
Names runs_of(const Marks& marks) {
  Names runs;
  for (auto first = std::ranges::find(marks, true); first != marks.end();) {
    const auto end = std::find(first, marks.end(), false);
    runs.push_back(
        concat(first - marks.begin(), end - first > 1 ? concat(" to ", end - marks.begin() - 1) : ""));
    first = std::find(end, marks.end(), true);
  }
  return runs;
}

// "31 modulo 32". A wrong element can pass by chance, so a few of the period's places may be right.
std::string find_period(const Marks& marks) {
  constexpr size_t kMaxPeriod = 1024;
  constexpr size_t kMaxRuns = 2;
  std::vector<size_t> marked;
  for (size_t i = 0; i < marks.size(); ++i) {
    if (marks[i]) marked.push_back(i);
  }
  for (size_t period = 2; period <= std::min(kMaxPeriod, marks.size() / 2); ++period) {
    Marks residues(period);
    size_t covered = 0;
    for (const size_t index : marked) {
      if (residues[index % period]) continue;
      residues[index % period] = true;
      covered += ceil_div(marks.size() - index % period, period);
      if (10 * marked.size() < 9 * covered || covered == marks.size()) break;
    }
    if (10 * marked.size() < 9 * covered || covered == marks.size()) continue;
    if (const Names runs = runs_of(residues); runs.size() <= kMaxRuns)
      return concat(join(runs, " or "), " modulo ", period);
  }
  return {};
}

// Empty when every index has a wrong element.
std::string describe_axis(const Marks& marks, const std::string& noun) {
  constexpr size_t kMaxRuns = 3;
  const auto count = std::ranges::count(marks, true);
  if (count == std::ssize(marks)) return {};
  const Names runs = runs_of(marks);
  if (runs.size() <= kMaxRuns) return concat(noun, count > 1 ? "s " : " ", join(runs, " and "));
  if (const std::string period = find_period(marks); !period.empty())
    return concat("every ", noun, " that is ", period);
  return concat(count, " of the ", marks.size(), " ", noun, "s");
}

std::string noun_for(size_t axis, size_t axes) {
  if (axes == 1) return "element";
  return axis + 1 == axes ? "column" : axis + 2 == axes ? "row" : concat("axis-", axis, " position");
}

// Leading axes lie on top of each other.
void draw_map(int64_t rows, int64_t columns, const Marks& is_wrong, WrongElements& wrong) {
  constexpr int64_t kMaxRows = 12;
  constexpr int64_t kMaxColumns = 48;
  const int64_t cell_rows = ceil_div(rows, kMaxRows);
  const int64_t cell_columns = ceil_div(columns, kMaxColumns);
  struct Cell {
    int64_t all = 0;
    int64_t wrong = 0;
  };
  std::vector cells(ceil_div(rows, cell_rows), std::vector<Cell>(ceil_div(columns, cell_columns)));
  for (int64_t i = 0; i < std::ssize(is_wrong); ++i) {
    Cell& cell = cells[i / columns % rows / cell_rows][i % columns / cell_columns];
    ++cell.all;
    cell.wrong += is_wrong[i] ? 1 : 0;
  }
  wrong.cell = {cell_rows, cell_columns};
  for (const std::vector<Cell>& row : cells) {
    std::string& line = wrong.map.emplace_back();
    for (const Cell& cell : row) line += cell.wrong == 0 ? '.' : 2 * cell.wrong > cell.all ? '#' : '+';
  }
}

}  // namespace

WrongElements locate_wrong(const std::string& tensor, const Extents& extents,
                           const std::vector<bool>& is_wrong) {
  Names places;
  int64_t stride = std::ssize(is_wrong);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    stride /= extents[axis];
    Marks marks(extents[axis]);
    for (int64_t i = 0; i < std::ssize(is_wrong); ++i) {
      if (is_wrong[i]) marks[i / stride % extents[axis]] = true;
    }
    if (std::string place = describe_axis(marks, noun_for(axis, extents.size())); !place.empty())
      places.push_back(place);
  }
  WrongElements wrong{tensor, places.empty() ? "all over the tensor" : "in " + join(places, ", and in ")};
  draw_map(matrix_rows(extents), matrix_columns(extents), is_wrong, wrong);
  return wrong;
}

}  // namespace kbench
