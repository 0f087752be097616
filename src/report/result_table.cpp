#include "report/result_table.h"

#include <algorithm>
#include <map>

#include "report/leaderboard.h"
#include "report/problem_scores.h"
#include "report/text_table.h"
#include "results/model_speedup.h"

namespace kbench {
namespace {

using Rows = std::vector<const Row*>;
using Align = TextTable::Align;

constexpr std::array kVariantHeadings{"impl", "baseline", "timer", "cache"};
constexpr int kTimedColumns = 7;

Names variant_of(const Row& row) {
  return {row.spec.impl, row.spec.baseline, name_of(row.spec.timer), name_of(row.spec.cache)};
}

// Coloured only when the interval leaves no doubt.
Cell speedup_cell(double speedup, std::optional<Interval> interval) {
  const Colour colour = !interval            ? Colour::bold
                        : interval->low > 1  ? Colour::green
                        : interval->high < 1 ? Colour::red
                                             : Colour::none;
  return {fixed(speedup, 2) + "x", colour};
}

std::string rate_text(const Timing& timing) {
  const double rate = timing.bound == Bound::compute ? timing.tflops() : timing.gbps();
  return concat(fixed(rate, rate < 10    ? 2
                            : rate < 100 ? 1
                                         : 0),
                timing.bound == Bound::compute ? " TFLOP/s" : " GB/s");
}

// Settings that all of a family's rows share go in its title, and the others get a column.
class FamilyTable {
 public:
  FamilyTable(Rows rows, bool timed) : rows_(std::move(rows)), is_timed_(timed) {
    table_.add_column("shape");
    for (size_t i = 0; i < kVariantHeadings.size(); ++i) {
      varies_[i] = std::ranges::any_of(
          rows_, [&](const Row* row) { return variant_of(*row)[i] != variant_of(*rows_[0])[i]; });
      if (varies_[i]) table_.add_column(kVariantHeadings[i]);
    }
    if (timed) {
      table_.add_column("kernel us", Align::right);
      table_.add_column("baseline us", Align::right, 2);
      table_.add_column("speedup", Align::right);
      table_.add_column("95% interval", Align::right, 4);
      table_.add_column("rate", Align::right, 1);
      table_.add_column("floor/kernel", Align::right, 3);
      table_.add_column("bound", Align::left, 5);
    }
    table_.add_column("rel L2 error", Align::right, timed ? 6 : 0);
    for (const Row* row : rows_) add_row(*row);
    add_means();
  }

  std::string render(Terminal terminal) const {
    const Names shared = variant_of(*rows_.front());
    Names title;
    for (size_t i = 0; i < shared.size(); ++i) {
      if (!varies_[i]) title.push_back(concat(kVariantHeadings[i], ' ', shared[i]));
    }
    return concat(paint(rows_.front()->spec.kernel, Colour::bold, terminal.colour), "  ", join(title, ", "),
                  '\n', table_.render(terminal.colour, terminal.width));
  }

 private:
  std::vector<Cell> leading_cells(const std::string& label, const Names& variant) const {
    std::vector<Cell> cells{{label}};
    for (size_t i = 0; i < variant.size(); ++i) {
      if (varies_[i]) cells.push_back({variant[i]});
    }
    return cells;
  }

  void add_row(const Row& row) {
    std::vector<Cell> cells = leading_cells(row.spec.shape, variant_of(row));
    if (row.status != Status::ok) {
      // A failure's message was printed as its row ended.
      table_.add_row(cells, row.failed()
                                ? Cell{name_of(row.status), Colour::red}
                                : Cell{concat(name_of(row.status), ": ", row.headline()), Colour::yellow});
      return;
    }
    if (row.timing) {
      const Timing& timing = *row.timing;
      const auto interval = timing.interval;
      cells.insert(
          cells.end(),
          {{time_text(timing.kernel_us())},
           {time_text(timing.baseline_us())},
           speedup_cell(timing.speedup(), interval),
           {interval ? concat(fixed(interval->low, 2), " - ", fixed(interval->high, 2)) : "", Colour::dim},
           {timing.has_floor() ? rate_text(timing) : ""},
           {timing.has_floor() ? percent(timing.floor_us / timing.kernel_us()) : ""},
           {timing.has_floor() ? name_of(timing.bound) : ""}});
      // Its baseline is only itself.
      if (row.unchecked) std::fill_n(cells.end() - kTimedColumns + 1, 3, Cell{});
    } else if (is_timed_) {
      cells.resize(cells.size() + kTimedColumns);
    }
    const double error = row.kernel_side.error.value_or(ErrorSummary{}).rel_l2;
    cells.push_back({row.unchecked ? "unchecked" : error == 0 ? "exact" : scientific(error, 1)});
    const Value* winner = row.details.find("winner");
    Names marks;
    if (winner != nullptr && *winner == Value(true)) marks.emplace_back("winner");
    if (!row.best_baseline.empty()) marks.push_back("best: " + row.best_baseline);
    if (!row.warnings.empty()) marks.emplace_back("!");
    table_.add_row(cells, {join(marks, " "), row.warnings.empty() ? Colour::green : Colour::yellow});
  }

  void add_means() {
    using Series = std::pair<Pass, Names>;
    std::map<Series, Samples> speedups;
    std::map<Series, size_t> counts;
    for (const Row* row : rows_) {
      const Series series{row->spec.pass, variant_of(*row)};
      ++counts[series];
      if (row->timing && !row->unchecked) speedups[series].push_back(row->timing->speedup());
    }
    for (const auto& [series, samples] : speedups) {
      if (samples.size() < 2) continue;
      const auto& [pass, variant] = series;
      std::vector<Cell> cells = leading_cells("geometric mean" + shape_suffix(pass), variant);
      cells.insert(cells.end(), {{}, {}, speedup_cell(geometric_mean(samples), std::nullopt)});
      const bool partial = samples.size() < counts[series];
      table_.add_row(cells, {partial ? concat("of ", samples.size(), " rows in ", counts[series]) : ""});
    }
  }

  Rows rows_;
  bool is_timed_;
  std::array<bool, kVariantHeadings.size()> varies_{};
  TextTable table_;
};

std::string problem_shares(const Result& result) {
  Rows rows;
  for (const Row& row : result.rows) rows.push_back(&row);
  std::string text;
  for (const auto& [impl, problems, solutions, right, faster, by_kernelbench] : score_problems(rows)) {
    const auto share = [total = solutions](int count) {
      return concat(" (", percent(1.0 * count / total), ')');
    };
    text +=
        impl.empty() ? concat("The solutions of ", problems, problems == 1 ? " problem" : " problems") : impl;
    text += concat(": ", right, " of ", solutions, impl.empty() ? " right" : " problems right", share(right));
    if (!result.settings.check_only) text += concat(", ", faster, " right and faster", share(faster));
    if (by_kernelbench)
      text += concat("; by KernelBench's own rule, ", *by_kernelbench, " right", share(*by_kernelbench));
    text += '\n';
  }
  return text;
}

std::string closing_count(const Result& result) {
  Names counts;
  for (const std::string& status : enum_names<Status>()) {
    const auto count = std::ranges::count_if(
        result.rows, [&](const Row& row) { return name_of(row.status) == status && !row.is_dropped(); });
    if (count > 0) counts.push_back(concat(count, ' ', status));
  }
  if (const auto dropped = std::ranges::count_if(result.rows, &Row::is_dropped); dropped > 0)
    counts.push_back(concat(dropped, " dropped as slower"));
  return concat(counts.empty() ? "no rows" : join(counts, ", "), " on ", result.device.name,
                result.complete ? "" : " (incomplete)", '\n');
}

}  // namespace

std::string result_table(const Result& result, Terminal terminal) {
  Names kernels;
  std::map<std::string, Rows> rows;
  for (const Row& row : result.rows) {
    if (row.is_dropped()) continue;
    add_unique(kernels, row.spec.kernel);
    rows[row.spec.kernel].push_back(&row);
  }
  std::string text;
  for (const std::string& kernel : kernels) {
    text.append(FamilyTable(rows[kernel], !result.settings.check_only).render(terminal)).append("\n");
    for (const Row* row : rows[kernel])
      text += breakdown_text(*row, terminal) + explanation_text(*row, terminal);
  }
  for (const Leaderboard& leaderboard : leaderboards_of(result.rows))
    text.append(leaderboard_text(leaderboard, terminal)).append("\n");
  const auto has_plain_baseline = [](const Row& row) {
    return row.timing && row.baseline_kind == "plain" && row.best_baseline.empty();
  };
  Names plain;
  for (const Row& row : result.rows) {
    if (result.device.is_gpu && has_plain_baseline(row)) add_unique(plain, row.spec.kernel);
  }
  if (!plain.empty())
    text += wrapped(concat("The baseline of ", join(plain, ", "),
                           " is plain code: --baseline best finds the one to beat."),
                    0, terminal.width);
  for (const ModelSpeedup& speedup : model_speedups(result.rows))
    text += wrapped(describe(speedup), 0, terminal.width);
  return text + problem_shares(result) + closing_count(result);
}

}  // namespace kbench
