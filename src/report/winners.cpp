#include "report/winners.h"

#include <map>

namespace kbench {

void mark_winners(std::vector<Row>& rows) {
  std::map<Names, Row*> best;
  for (Row& row : rows) {
    const Value* sweep = row.details.find("sweep");
    if (sweep == nullptr || !row.timing) continue;
    Case group = row.spec;
    group.impl = to_text(*sweep);
    row.details.set("winner", false);
    Row*& leader = best[group.identity()];
    if (leader == nullptr || row.timing->speedup() > leader->timing->speedup()) leader = &row;
  }
  for (const auto& [group, row] : best) row->details.set("winner", true);
}

}  // namespace kbench
