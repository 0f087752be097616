#include "report/dashboard.h"

#include <algorithm>
#include <numeric>

#include "base/embedded.h"
#include "report/leaderboard.h"
#include "report/problem_scores.h"
#include "results/model_speedup.h"
#include "results/result_json.h"

namespace kbench {
namespace {

double four_digits(double value) {
  const double scale = std::pow(10, 3 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

Json leaderboards_json(const std::vector<Row>& rows) {
  Json all = Json::array();
  for (const Leaderboard& leaderboard : leaderboards_of(rows)) {
    Json candidates = Json::array();
    for (const Candidate& one : leaderboard) {
      candidates.push_back({{"rank", one.rank},
                            {"impl", one.impl},
                            {"speedup", one.speedup},
                            {"speedup_ci", {one.interval.low, one.interval.high}},
                            {"marks", join(marks_of(one, leaderboard), ", ")}});
    }
    all.push_back({{"title", title_of(leaderboard)},
                   {"kernel", leaderboard.front().rows.front()->spec.kernel},
                   {"candidates", std::move(candidates)}});
  }
  return all;
}

}  // namespace

// A time of 0 stands for none, and is never drawn.
void Dashboard::add_history(const std::map<size_t, const Point*>& points, double threshold, Json& row) const {
  Json runs = Json::array();
  Json times = Json::array();
  Json regressions = Json::array();
  const Reading* reference = nullptr;
  Ruling ruling;
  bool is_suspect = false;
  for (const auto& [run, point] : points) {
    const Reading& reading = point->reading;
    const Judgement judgement =
        reference == nullptr ? Judgement{Verdict::added} : judge(*reference, reading, threshold);
    ruling = point->ruling.value_or(
        Ruling{{}, name_of(judgement.verdict), judgement.note, judgement.fails(false)});
    is_suspect = judgement.is_suspect;
    if (ruling.fails) regressions.push_back(runs.size());
    runs.push_back(run);
    times.push_back(reading.is_timed() ? four_digits(reading.kernel.value) : 0);
    // A gate that lacks `accepted` shows it only in its rulings.
    const bool is_accepted = runs_[point->run].is_accepted || ruling.verdict == kAccepted;
    if (moves_reference(reference, reading, threshold, is_accepted)) reference = &reading;
  }
  row["verdict"] = ruling.verdict;
  row["note"] = ruling.note;
  row["fails"] = ruling.fails;
  row["suspect"] = is_suspect;
  row["history"] = {
      {"runs", std::move(runs)}, {"us", std::move(times)}, {"regressions", std::move(regressions)}};
}

Json Dashboard::row_json(const Series& series, const std::vector<size_t>& rank_of_run,
                         double threshold) const {
  const Row& latest = series.latest;
  Json row = to_json(latest);
  for (const char* unused :
       {"kernel_stats", "baseline_stats", "baseline_error", "breakdown", "baseline_breakdown", "timeline",
        "baseline_timeline", "baseline_launches", "counters"})
    row.erase(unused);
  std::map<size_t, const Point*> points;
  for (const Point& point : series.points) points[rank_of_run[point.run]] = &point;
  add_history(points, threshold, row);
  // A nightly is the whole of what is to be there, where another run may be of one family.
  const size_t last_chance = runs_[latest_run_].exit_status
                                 ? latest_run_
                                 : latest_run_of_family_.at({latest.card.name, latest.spec.kernel});
  row["absent"] = last_chance != series.latest_run;
  if (missing_from_latest_.contains(latest.spec.identity()))
    row.update({{"verdict", name_of(Verdict::missing)}, {"fails", true}});
  return row;
}

bool Dashboard::is_later(size_t run, size_t other) const {
  return std::tie(runs_[run].started, run) >= std::tie(runs_[other].started, other);
}

void Dashboard::add(Result result) {
  const size_t run = runs_.size();
  runs_.push_back({result.environment.started, result.environment.commit, {}});
  std::map<Names, Ruling> rulings;
  if (result.gate) {
    runs_.back().exit_status = result.gate->exit_status;
    runs_.back().is_accepted = result.gate->accepted;
    for (const auto& [row, verdict, note, fails] : result.gate->rulings)
      rulings[row] = {{}, verdict, note, fails};
  }
  if (is_later(run, latest_run_)) {
    latest_run_ = run;
    missing_from_latest_.clear();
    for (const auto& [identity, ruling] : rulings) {
      if (ruling.fails && ruling.verdict == name_of(Verdict::missing)) missing_from_latest_.insert(identity);
    }
  }
  for (Row& row : result.rows) {
    size_t& family_run =
        latest_run_of_family_.try_emplace({row.card.name, row.spec.kernel}, run).first->second;
    if (is_later(run, family_run)) family_run = run;
    Names key = row.spec.identity();
    const auto ruling = rulings.find(key);
    key.push_back(row.card.name);
    Series& series = series_[key];
    if (series.points.empty()) order_.push_back(&series);
    series.points.push_back(
        {run, Reading(row), ruling == rulings.end() ? std::nullopt : std::optional(ruling->second)});
    if (series.points.size() > 1 && !is_later(run, series.latest_run)) continue;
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
    if (const auto status = runs_[run].exit_status) runs.back()["exit_status"] = *status;
  }
  Names rows;
  std::vector<const Row*> latest;
  std::vector<Row> of_latest_run;
  for (const Series* series : order_) {
    rows.push_back(dump_json(row_json(*series, rank, threshold)));
    latest.push_back(&series->latest);
    if (series->latest_run == latest_run_) of_latest_run.push_back(series->latest);
  }
  Json scores = Json::array();
  for (const auto& [impl, problems, solutions, right, faster, by_kernelbench] : score_problems(latest)) {
    scores.push_back({{"impl", impl},
                      {"problems", problems},
                      {"solutions", solutions},
                      {"right", right},
                      {"faster", faster}});
    if (by_kernelbench) scores.back()["kernelbench"] = *by_kernelbench;
  }
  // With no "<" in the data, no name can end its script element.
  const std::string data = replace_all(
      concat(R"({"runs":)", dump_json(runs), R"(,"scores":)", dump_json(scores), R"(,"leaderboards":)",
             dump_json(leaderboards_json(of_latest_run)), R"(,"models":)",
             dump_json(to_json(model_speedups(of_latest_run))), R"(,"rows":[)", join(rows, ","), "]}"),
      "<", "\\u003c");
  const auto part = [](const char* name) { return embedded_file(concat("src/report/page/", name)); };
  std::string page = replace_all(part("page.html"), "/* page.css */", part("page.css"));
  page = replace_all(page, "/* scripts */", concat(part("charts.js"), part("sweeps.js"), part("page.js")));
  return replace_all(page, "/* data */", data);
}

}  // namespace kbench
