#include "report/row_details.h"

#include <algorithm>

#include "report/text_table.h"

namespace kbench {
namespace {

using Align = TextTable::Align;

constexpr size_t kMaxNameBytes = 100;

std::string totals_table(const Row& row, Terminal terminal) {
  TextTable table;
  table.add_column("impl");
  for (const char* heading : {"launches", "total us", "each us"}) table.add_column(heading, Align::right);
  for (const auto& [impl, kernels] : {std::tie(row.spec.impl, row.kernel_side.breakdown),
                                      std::tie(row.spec.baseline, row.baseline_side.breakdown)}) {
    for (const auto& [name, count, total_us] : kernels) {
      table.add_row({{impl},
                     {concat(count)},
                     {time_text(total_us)},
                     {time_text(total_us / static_cast<double>(count))}},
                    {printable(name, kMaxNameBytes)});
    }
  }
  return table.render(terminal.colour, terminal.width);
}

// A kernel that starts early may only be waiting, so it is given just the time after the earlier ones have
// ended.
std::string timeline(const std::string& impl, const std::vector<KernelSpan>& spans, Terminal terminal) {
  constexpr double kBarWidth = 40;
  if (spans.size() < 2) return {};
  const double length_us = std::ranges::max(spans, {}, &KernelSpan::end_us).end_us;
  const auto place = [&](double us) { return static_cast<size_t>(std::lround(kBarWidth * us / length_us)); };
  TextTable table;
  table.add_column(concat(impl, ": 0 to ", time_text(length_us), " us"));
  table.add_column("own us", Align::right);
  double earlier_end_us = 0;
  for (const auto& [name, start_us, end_us] : spans) {
    const double alone_from_us = std::clamp(earlier_end_us, start_us, end_us);
    std::string bar(place(start_us), ' ');
    bar.resize(place(alone_from_us), '-');
    bar.resize(std::max(place(end_us), place(start_us) + 1), '#');
    table.add_row({{bar}, {time_text(end_us - alone_from_us)}}, {printable(name, kMaxNameBytes)});
    earlier_end_us = std::max(earlier_end_us, end_us);
  }
  return table.render(terminal.colour, terminal.width);
}

std::string dim3_text(Extents extents) {
  while (extents.size() > 1 && extents.back() == 1) extents.pop_back();
  Names sizes;
  for (const int64_t extent : extents) sizes.push_back(concat(extent));
  return join(sizes, "x");
}

std::string launch_text(const KernelLaunch& launch) {
  return concat(printable(launch.name, kMaxNameBytes), ": grid ", dim3_text(launch.grid), ", block ",
                dim3_text(launch.block), ", ", launch.registers, " registers, ", launch.shared_bytes,
                " shared and ", launch.local_bytes, " local bytes, occupancy ", percent(launch.occupancy),
                " (", launch.occupancy_limit, "), ", fixed(launch.waves, 2), " waves");
}

std::string counters_text(const Details& counters, double compulsory_bytes) {
  Names parts;
  const auto add = [&](const char* name, const auto& format) {
    if (counters.find(name) != nullptr) parts.push_back(format(counters.real(name)));
  };
  add("dram_bytes", [&](double bytes) { return concat("DRAM ", fixed(bytes / compulsory_bytes, 1), "x"); });
  add("l2_bytes", [&](double bytes) {
    return concat("L2 ", fixed(bytes / compulsory_bytes, 1), "x the compulsory bytes");
  });
  add("sectors_per_request", [](double sectors) { return fixed(sectors, 1) + " sectors a request"; });
  add("bank_conflicts", [](double conflicts) { return significant(conflicts, 2) + " bank conflicts"; });
  add("tensor_utilisation", [](double share) { return "tensor cores " + percent(share); });
  add("achieved_occupancy", [](double share) { return "achieved occupancy " + percent(share); });
  for (const auto& [name, value] : counters) {
    if (name.starts_with("stall_") && counters.real(name) >= 0.15)
      parts.push_back(concat(name, ' ', percent(counters.real(name))));
  }
  return join(parts, ", ");
}

}  // namespace

std::string wrong_elements_map(const Row& row) {
  if (!row.wrong_elements) return {};
  const auto& [tensor, where, cell, map] = *row.wrong_elements;
  std::string text = concat("  ", tensor, ", in cells of ", cell.at(0), 'x', cell.at(1),
                            ": # mostly wrong, + partly, . right\n");
  for (const std::string& line : map) text += concat("    ", line, '\n');
  return text;
}

std::string breakdown_text(const Row& row, Terminal terminal) {
  if (row.kernel_side.breakdown.empty()) return {};
  const std::string timelines = timeline(row.spec.impl, row.kernel_side.timeline, terminal) +
                                timeline(row.spec.baseline, row.baseline_side.timeline, terminal);
  return concat(
      wrapped(concat("one call of ", row.spec.label(), "; kernels that overlap each count in full"), 0,
              terminal.width),
      totals_table(row, terminal),
      timelines.empty() ? "" : "its first launches: # alone, - beside an earlier one, so perhaps waiting\n",
      timelines, '\n');
}

std::string explanation_text(const Row& row, Terminal terminal) {
  if (row.findings.empty()) return {};
  std::string text = concat("why ", row.spec.label(), '\n');
  for (const KernelLaunch& launch : row.kernel_side.launches) {
    text += wrapped(launch_text(launch), 2, terminal.width);
    const auto counted = std::ranges::find(row.counters, launch.name, &KernelCounters::name);
    if (counted != row.counters.end())
      text += wrapped(counters_text(counted->values, row.timing->bytes), 4, terminal.width);
  }
  for (size_t i = 0; i < row.findings.size(); ++i)
    text += wrapped(row.findings[i], 5, terminal.width).replace(2, 2, concat(i + 1, '.'));
  return text + '\n';
}

}  // namespace kbench
