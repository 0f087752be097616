#pragma once

#include <map>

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
  };

  // One row on one kind of card.
  struct Series {
    Row latest;
    size_t latest_run = 0;
    std::vector<std::pair<size_t, Reading>> readings;  // by run
  };

  bool is_later(size_t run, size_t other) const;

  std::vector<Run> runs_;
  std::map<Names, Series> series_;
  std::map<Names, size_t> latest_run_of_family_;  // by card and kernel
  std::vector<const Series*> order_;
};

}  // namespace kbench
