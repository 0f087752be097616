// The result file's format, in both directions. docs/result.schema.json describes it.
#pragma once

#include "base/json.h"
#include "results/row.h"

namespace kbench {

constexpr int kSchemaVersion = 1;

Json to_json(const Case& spec);
Json to_json(Row row);
// The result's "device", "capability", "cuda" and "environment", as far as a device decides them.
Json to_json(const DeviceInfo& device);
Json to_json(const Result& result);

// These throw Json::exception or UsageError on what the writers above would not write.
Case case_from_json(const Json& json);
Row row_from_json(const Json& json);
DeviceInfo device_from_json(const Json& json);
Result result_from_json(const Json& json);

// Indented, with each row on one line.
std::string result_text(const Result& result);

}  // namespace kbench
