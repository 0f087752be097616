#include "report/export.h"

#include <algorithm>
#include <functional>

#include "base/json.h"
#include "report/text_table.h"

namespace kbench {
namespace {

std::string full_name(const Row& row) { return join(row.spec.identity(), "/"); }

// A spreadsheet may start a new cell after any of these, whatever the quotes, so each start is defused.
std::string csv_text(std::string_view text) {
  std::string safe;
  bool at_start = true;
  for (const char c : printable(text, text.size())) {
    if (at_start && std::string_view("=+-@").find(c) != std::string_view::npos) safe += '\'';
    safe += c;
    at_start = c == ';' || c == ',' || (at_start && (c == ' ' || c == '"'));
  }
  return safe.find_first_of(",;\"") == std::string::npos ? safe : '"' + replace_all(safe, "\"", "\"\"") + '"';
}

std::string to_csv(const Result& result) {
  constexpr size_t kTimingColumns = 9;
  std::string text =
      "kernel,shape,impl,baseline,timer,cache,dims,device,status,kernel_us,baseline_us,speedup,speedup_low,"
      "speedup_high,floor_us,bound,gbps,tflops,rel_l2,message\n";
  for (const Row& row : result.rows) {
    Names cells = row.spec.identity();
    cells.insert(cells.end(), {join(assignments(row.spec.dims), " "), row.card.name, name_of(row.status)});
    if (const auto& timing = row.timing) {
      const auto interval = timing->interval;
      cells.insert(cells.end(), {shortest(timing->kernel_us()), shortest(timing->baseline_us()),
                                 shortest(timing->speedup()), interval ? shortest(interval->low) : "",
                                 interval ? shortest(interval->high) : ""});
      const Names floor{shortest(timing->floor_us), name_of(timing->bound), shortest(timing->gbps()),
                        shortest(timing->tflops())};
      for (const std::string& cell : floor) cells.push_back(timing->has_floor() ? cell : "");
    } else {
      cells.resize(cells.size() + kTimingColumns);
    }
    cells.insert(cells.end(),
                 {row.kernel_side.error ? shortest(row.kernel_side.error->rel_l2) : "", row.message});
    std::ranges::transform(cells, cells.begin(), csv_text);
    text.append(join(cells, ",")).append("\n");
  }
  return text;
}

std::string to_markdown(const Result& result) {
  TextTable table;
  for (const char* heading : {"kernel", "shape", "impl", "baseline", "timer", "cache"})
    table.add_column(heading);
  for (const char* heading : {"kernel us", "baseline us", "speedup", "floor us"})
    table.add_column(heading, TextTable::Align::right);
  for (const Row& row : result.rows) {
    std::vector<Cell> cells;
    for (const std::string& part : row.spec.identity()) cells.push_back({part});
    if (const auto& timing = row.timing) {
      cells.insert(cells.end(), {{time_text(timing->kernel_us())},
                                 {time_text(timing->baseline_us())},
                                 {fixed(timing->speedup(), 2) + "x"},
                                 {timing->has_floor() ? time_text(timing->floor_us) : ""}});
    }
    table.add_row(cells, {row.status == Status::ok ? join(row.warnings, "; ")
                                                   : concat(name_of(row.status), ": ", row.message)});
  }
  return table.markdown();
}

// compare.py gives every sample the same weight in its overall mean, so each row has as many: its samples'
// quantiles.
void add_google_benchmark(const Row& row, const Timing& timing, size_t repetitions, Json& json) {
  const Value* iters = row.details.find("iters");
  const auto add = [&](const std::string& name, const Json& kind, double us) {
    Json entry{{"name", name},
               {"run_name", full_name(row)},
               {"repetitions", repetitions},
               {"threads", 1},
               {"iterations",
                iters != nullptr && std::holds_alternative<int64_t>(*iters) ? std::get<int64_t>(*iters) : 1},
               {"real_time", us},
               {"cpu_time", us},
               {"time_unit", "us"}};
    entry.update(kind);
    json["benchmarks"].push_back(std::move(entry));
  };
  Samples sorted = timing.kernel;
  std::ranges::sort(sorted);
  for (size_t i = 0; i < repetitions; ++i)
    add(full_name(row), {{"run_type", "iteration"}, {"repetition_index", i}},
        sorted[(2 * i + 1) * sorted.size() / (2 * repetitions)]);
  add(full_name(row) + "_median",
      {{"run_type", "aggregate"}, {"aggregate_name", "median"}, {"aggregate_unit", "time"}},
      timing.kernel_us());
}

size_t fewest_rounds(const Result& result) {
  size_t fewest = SIZE_MAX;
  for (const Row& row : result.rows) {
    if (row.timing) fewest = std::min(fewest, row.timing->kernel.size());
  }
  return fewest;
}

void add_github_action(const Row& row, const Timing& timing, Json& json) {
  json.push_back(
      {{"name", full_name(row)},
       {"unit", "us"},
       {"value", timing.kernel_us()},
       {"extra", concat(fixed(timing.speedup(), 2), "x ", row.spec.baseline, " on ", row.card.name)}});
}

void add_bencher(const Row& row, const Timing& timing, Json& json) {
  const double us = timing.kernel_us();
  const Interval interval = level_interval(timing.kernel).value_or(Interval{us, us});
  json[full_name(row)]["latency"] = {
      {"value", 1e3 * us}, {"lower_value", 1e3 * interval.low}, {"upper_value", 1e3 * interval.high}};
}

std::string timed_rows(const Result& result, Json json,
                       const std::function<void(const Row&, const Timing&, Json&)>& add) {
  for (const Row& row : result.rows) {
    if (row.timing) add(row, *row.timing, json);
  }
  return dump_json(json, 2) + '\n';
}

}  // namespace

std::string export_result(const Result& result, ExportFormat format) {
  switch (format) {
    case ExportFormat::csv:
      return to_csv(result);
    case ExportFormat::markdown:
      return to_markdown(result);
    case ExportFormat::github_action:
      return timed_rows(result, Json::array(), add_github_action);
    case ExportFormat::bencher:
      return timed_rows(result, Json::object(), add_bencher);
    default:
      const Json context = {{"date", result.environment.started},
                            {"host_name", result.environment.host},
                            {"executable", "kbench"},
                            {"device", result.device.name}};
      return timed_rows(
          result, {{"context", context}, {"benchmarks", Json::array()}},
          [repetitions = fewest_rounds(result)](const Row& row, const Timing& timing, Json& json) {
            add_google_benchmark(row, timing, repetitions, json);
          });
  }
}

}  // namespace kbench
