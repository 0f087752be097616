#include "results/journal_format.h"

#include "results/result_json.h"

namespace kbench {
namespace {

constexpr int kJournalVersion = 1;

Json parse_row(std::string_view text, size_t line) {
  return with_context(concat("line ", line, " is damaged; delete that line to go on"),
                      [&] { return parse_json(text); });
}

}  // namespace

Json journal_header(const Json& identity, const Result& run) {
  return {{"journal_version", kJournalVersion}, {"identity", identity}, {"run", to_json(run)}};
}

std::string_view whole_lines(std::string_view text) { return text.substr(0, text.rfind('\n') + 1); }

JournalContents parse_journal(std::string_view text) {
  const Names lines = split(whole_lines(text), "\n");
  if (lines.empty()) throw UsageError("its first line is cut short, so it holds no rows");
  size_t line = 0;
  try {
    const Json header = parse_json(lines.front());
    if (header.at("journal_version") != kJournalVersion)
      throw UsageError("it is of a newer version: upgrade kbench");
    JournalContents contents{header.at("identity"), result_from_json(header.at("run"))};
    for (line = 1; line < lines.size(); ++line) {
      const Json row = parse_row(lines[line], line + 1);
      contents.result.rows.push_back(row_from_json(row));
      for (const Json& file : row.value("files", Json::array())) contents.files.push_back(file);
    }
    return contents;
  } catch (const Json::exception&) {
    throw UsageError("line ", line + 1, " is damaged; delete ", line == 0 ? "the journal" : "that line",
                     " to go on");
  }
}

}  // namespace kbench
