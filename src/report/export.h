#pragma once

#include "results/row.h"

namespace kbench {

enum class ExportFormat { csv, markdown, google_benchmark, github_action, bencher };

template <>
struct EnumNames<ExportFormat> {
  static constexpr auto kWhat = "format";
  static constexpr std::array kNames{"csv", "markdown", "google-benchmark", "github-action", "bencher"};
};

// The dashboards' formats leave out rows without times, since they would read a null as a gain.
std::string export_result(const Result& result, ExportFormat format);

}  // namespace kbench
