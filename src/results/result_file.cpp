#include "results/result_file.h"

#include <set>

#include "results/journal_format.h"
#include "results/result_json.h"

namespace kbench {
namespace {

constexpr size_t kMaxResultBytes = size_t{1} << 30;

std::optional<Result> parse_result(const std::string& text) {
  if (text.starts_with(kJournalOpening)) return parse_journal(text).result;
  const Json json = parse_json(text);
  if (!json.is_object() || !json.contains("schema_version")) return std::nullopt;
  if (json["schema_version"] != kSchemaVersion) {
    throw UsageError("it has schema version ", printable(dump_json(json["schema_version"])),
                     ", and this kbench reads version ", kSchemaVersion, ": upgrade kbench");
  }
  try {
    Result result = result_from_json(json);
    std::set<Names> seen;
    for (const Row& row : result.rows) {
      if (!seen.insert(row.spec.identity()).second)
        throw UsageError("the row ", printable(row.spec.label(), 400), " is there twice");
    }
    return result;
  } catch (const Json::exception& error) {
    throw UsageError("it is damaged: ", error.what());
  }
}

}  // namespace

std::optional<Result> read_if_result(const Path& path) {
  const std::string text = read_file(path, kMaxResultBytes);
  return with_context(path.string(), [&] { return parse_result(text); });
}

Result read_result(const Path& path) {
  if (auto result = read_if_result(path)) return std::move(*result);
  throw UsageError(path.string(), " is not a kbench result: it has no schema_version");
}

}  // namespace kbench
