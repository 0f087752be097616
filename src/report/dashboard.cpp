#include "report/dashboard.h"

#include <algorithm>
#include <numeric>

#include "base/embedded.h"
#include "results/result_json.h"

namespace kbench {
namespace {

double four_digits(double value) {
  const double scale = std::pow(10, 3 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

// Each reading is judged against the last one that was ok. A time of 0 stands for none, and is never drawn.
void add_history(const std::map<size_t, const Reading*>& readings, double threshold, Json& row) {
  Json runs = Json::array();
  Json times = Json::array();
  Json regressions = Json::array();
  const Reading* last_ok = nullptr;
  Judgement judgement{Verdict::added};
  for (const auto& [run, reading] : readings) {
    if (last_ok != nullptr) judgement = judge(*last_ok, *reading, threshold);
    if (is_regression(judgement.verdict)) regressions.push_back(runs.size());
    runs.push_back(run);
    times.push_back(reading->is_timed() ? four_digits(reading->kernel.value) : 0);
    if (reading->status == Status::ok) last_ok = reading;
  }
  row["verdict"] = name_of(judgement.verdict);
  row["note"] = judgement.note;
  row["history"] = {
      {"runs", std::move(runs)}, {"us", std::move(times)}, {"regressions", std::move(regressions)}};
}

}  // namespace

bool Dashboard::is_later(size_t run, size_t other) const {
  return std::tie(runs_[run].started, run) >= std::tie(runs_[other].started, other);
}

void Dashboard::add(Result result) {
  const size_t run = runs_.size();
  runs_.push_back({result.environment.started, result.environment.commit});
  for (Row& row : result.rows) {
    size_t& family_run =
        latest_run_of_family_.try_emplace({row.card.name, row.spec.kernel}, run).first->second;
    if (is_later(run, family_run)) family_run = run;
    Names key = row.spec.identity();
    key.push_back(row.card.name);
    Series& series = series_[key];
    if (series.readings.empty()) order_.push_back(&series);
    series.readings.emplace_back(run, Reading(row));
    if (series.readings.size() > 1 && !is_later(run, series.latest_run)) continue;
    series.latest_run = run;
    series.latest = std::move(row);
  }
}

std::string Dashboard::html(double threshold) const {
  std::vector<size_t> by_time(runs_.size());
  std::iota(by_time.begin(), by_time.end(), 0);
  std::ranges::stable_sort(by_time, {}, [&](size_t run) -> const std::string& { return runs_[run].started; });
  std::vector<size_t> rank(runs_.size());
  Json runs = Json::array();
  for (const size_t run : by_time) {
    rank[run] = runs.size();
    runs.push_back({{"started", runs_[run].started}, {"commit", runs_[run].commit}});
  }
  Names rows;
  for (const Series* series : order_) {
    Json row = to_json(series->latest);
    for (const char* unused :
         {"kernel_stats", "baseline_stats", "baseline_error", "breakdown", "baseline_breakdown"})
      row.erase(unused);
    row["absent"] = latest_run_of_family_.at({series->latest.card.name, series->latest.spec.kernel}) !=
                    series->latest_run;
    std::map<size_t, const Reading*> readings;
    for (const auto& [run, reading] : series->readings) readings[rank[run]] = &reading;
    add_history(readings, threshold, row);
    rows.push_back(dump_json(row));
  }
  // With no "<" in the data, no name can end its script element.
  const std::string data = replace_all(
      concat(R"({"runs":)", dump_json(runs), R"(,"rows":[)", join(rows, ","), "]}"), "<", "\\u003c");
  const auto part = [](const char* name) { return embedded_file(concat("src/report/page/", name)); };
  std::string page = replace_all(part("page.html"), "/* page.css */", part("page.css"));
  page = replace_all(page, "/* scripts */", concat(part("charts.js"), part("page.js")));
  return replace_all(page, "/* data */", data);
}

}  // namespace kbench
