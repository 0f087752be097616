#pragma once

#include <map>
#include <set>

#include "report/verdict.h"

namespace kbench {

// Gathers runs, in any order, into one self-contained page. Of all but a row's latest run it keeps little.
class Dashboard {
 public:
  void add(Result result);
  bool empty() const { return runs_.empty(); }
  std::string html(double threshold) const;

 private:
  struct Run {
    std::string started;
    std::string commit;
    std::optional<int> exit_status;  // of a nightly
    bool is_accepted = false;
  };

  // One row in one run. A nightly's own ruling stands, so that the page cannot disagree with the gate.
  struct Point {
    size_t run;
    Reading reading;
    std::optional<Ruling> ruling;  // without its row
  };

  // One row on one kind of GPU.
  struct Series {
    Row latest;
    size_t latest_run = 0;
    std::vector<Point> points;
  };

  bool is_later(size_t run, size_t other) const;
  void add_history(const std::map<size_t, const Point*>& points, double threshold, Json& row) const;
  Json row_json(const Series& series, const std::vector<size_t>& rank_of_run, double threshold) const;

  std::vector<Run> runs_;
  std::map<Names, Series> series_;
  std::map<Names, size_t> latest_run_of_family_;  // by GPU and kernel
  std::vector<const Series*> order_;
  size_t latest_run_ = 0;
  std::set<Names> missing_from_latest_;  // by its gate
};

}  // namespace kbench
