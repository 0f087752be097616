// For each row, the run that later nights are held against.
#pragma once

#include "base/files.h"
#include "report/compare.h"

namespace kbench {

class References {
 public:
  References() = default;
  // Each `ok` row of one night.
  explicit References(Result night);
  // Throws UsageError.
  static References read(const Path& path);
  void write(const Path& path) const;

  bool empty() const { return nights_.empty(); }
  // Throws UsageError for another kind of GPU.
  Changes compare(const Result& night, const CompareRules& rules) const;
  // A reference moves when its row is new or faster, or when the night is accepted.
  void update(Result night, const Changes& changes, bool accepts);

 private:
  std::vector<Result> nights_;  // each with only the rows that are references
};

}  // namespace kbench
