#include "cli/run_record.h"

#include <ctime>
#include <iomanip>

#include "core/embedded.h"
#include "core/process.h"
#include "report/result_json.h"
#include "report/winners.h"

namespace kbench {
namespace {

Environment describe_environment(const Names& command) {
  const std::time_t now = std::time(nullptr);
  return {std::string(version()), std::string(commit()), host_name(),
          concat(std::put_time(std::gmtime(&now), "%FT%TZ")), command};
}

std::string digest_of(const std::vector<Case>& cases) {
  Names parts;
  for (const Case& spec : cases) parts.push_back(spec.label() + join(assignments(spec.dims), " "));
  return digest(join(parts, "\n"));
}

// Each key finishes the sentence "it is of a run with other ...".
Json journal_identity(const Result& header, const Catalogue& catalogue, const std::vector<Case>& cases) {
  Names inputs;
  for (const std::string& path : header.settings.input_files) {
    inputs.push_back(concat(std::filesystem::file_size(path), ' ',
                            std::filesystem::last_write_time(path).time_since_epoch().count()));
  }
  return {{"settings", to_json(header.settings)},
          {"rows", digest_of(cases)},
          {"code (another build of kbench)", digest(read_file("/proc/self/exe", size_t{1} << 31))},
          {"artifacts", digest(dump_json(to_json(catalogue.artifacts)))},
          {"inputs", inputs},
          {"hardware", header.device.name}};
}

}  // namespace

RunRecord::RunRecord(const RunOptions& options, const Names& command, const DeviceInfo& device,
                     const Catalogue& catalogue, const std::vector<Case>& sweep)
    : header_{device, describe_environment(command), options.settings, false, {}, options.shard},
      keeps_journal_(!options.journal.empty()) {
  const Shard shard = options.shard.value_or(Shard{});
  for (size_t i = shard.index - 1; i < sweep.size(); i += shard.count) cases_.push_back(sweep[i]);
  if (header_.shard) header_.shard->sweep = digest(digest_of(sweep) + dump_json(to_json(options.settings)));
  const std::string path = options.journal_path();
  if (path.empty()) return;
  journal_.emplace(path, journal_identity(header_, catalogue, cases_), header_, options.resume);
  header_.environment.started = journal_->started();
  for (const Row& row : journal_->recovered()) done_.emplace(row.spec.identity(), row);
}

std::vector<Case> RunRecord::remaining() const {
  std::vector<Case> cases = cases_;
  std::erase_if(cases, [&](const Case& spec) { return done_.contains(spec.identity()); });
  return cases;
}

void RunRecord::add(const Row& row) {
  done_.emplace(row.spec.identity(), row);
  if (journal_) journal_->append(row);
}

Result RunRecord::result() const {
  Result result = header_;
  for (const Case& spec : cases_) {
    if (const auto row = done_.find(spec.identity()); row != done_.end()) result.rows.push_back(row->second);
  }
  result.complete = result.rows.size() == cases_.size();
  mark_winners(result.rows);
  return result;
}

void RunRecord::tidy() const {
  if (journal_ && !keeps_journal_) journal_->remove();
}

}  // namespace kbench
