#include "runner/run_record.h"

#include "base/embedded.h"
#include "base/process.h"
#include "inputs/supplied_inputs.h"
#include "report/leaderboard.h"
#include "report/winners.h"
#include "results/result_json.h"

namespace kbench {
namespace {

std::string digest_of(const std::vector<Case>& cases) {
  Names parts;
  for (const Case& spec : cases) parts.push_back(spec.label() + join(assignments(spec.dims), " "));
  return digest(join(parts, "\n"));
}

std::string digest_of_code(const Catalogue& catalogue) {
  Names parts;
  for (Json problem : catalogue.problems) {
    for (const char* path : {"path", "workloads_path", "selector"})
      problem.erase(path);  // they differ between machines
    parts.push_back(dump_json(problem));
  }
  for (const Artifact& artifact : catalogue.artifacts)
    parts.push_back(concat(artifact.name, artifact.variant, ' ', artifact.digest));
  return digest(join(parts, "\n"));
}

// Of the supplied tensors that the cases use, and not of whole files, which may be huge.
std::string digest_of_inputs(const Settings& settings, const Families& families,
                             const std::vector<Case>& cases) {
  if (settings.input_files.empty()) return "";
  const SuppliedInputs supplied(settings.input_files, settings.input_mappings);
  std::map<std::string, std::string> digests;
  for (const Case& spec : cases) {
    const Family& family = find_family(families, spec.kernel);
    if (!family.describe) return supplied.digest_of_all();
    for (const TensorSpec& tensor : family.describe(spec.dims, "").tensors) {
      const auto bytes = supplied.find(tensor);
      if (bytes && !digests.contains(tensor.name)) digests[tensor.name] = digest(*bytes);
    }
  }
  return digest(dump_json(digests));
}

}  // namespace

Environment describe_environment(const Names& command) {
  return {std::string(version()), std::string(commit()), host_name(), utc_now(), command};
}

RunRecord::RunRecord(const RunOptions& options, const Names& command, const DeviceInfo& device,
                     const Catalogue& catalogue, const std::vector<Case>& sweep)
    : header_{device, describe_environment(command), options.settings, false, {}, options.shard},
      keeps_journal_(!options.journal.empty()) {
  const Shard shard = options.shard.value_or(Shard{});
  for (size_t i = shard.index - 1; i < sweep.size(); i += shard.count) cases_.push_back(sweep[i]);
  const std::string path = options.journal_path();
  if (!header_.shard && path.empty()) return;

  // Each key finishes the sentence "it is of a run with other ...".
  Json identity{{"settings", to_json(header_.settings)},
                {"rows", digest_of(sweep)},
                {"artifacts", digest_of_code(catalogue)},
                {"inputs", digest_of_inputs(options.settings, catalogue.families, sweep)}};
  if (header_.shard) header_.shard->sweep = digest(dump_json(identity));
  if (path.empty()) return;
  identity.update({{"rows", digest_of(cases_)},
                   {"code (another build of kbench)", digest(read_file(own_code_file(), kMaxArtifactBytes))},
                   {"hardware", header_.device.name}});
  journal_.emplace(path, identity, header_, options.resume);
  header_.environment.started = journal_->started();
  for (const Row& row : journal_->recovered()) done_.emplace(row.planned_identity(), row);
}

std::vector<Case> RunRecord::remaining() const {
  std::vector<Case> cases = cases_;
  std::erase_if(cases, [&](const Case& spec) { return done_.contains(spec.identity()); });
  return cases;
}

void RunRecord::add(const Row& row) {
  done_.emplace(row.planned_identity(), row);
  if (journal_) journal_->append(row);
}

void RunRecord::add_file(const Path& file, FileTime unread_at) {
  if (journal_) journal_->add_file(file, unread_at);
}

Result RunRecord::result() const {
  Result result = header_;
  for (const Case& spec : cases_) {
    if (const auto row = done_.find(spec.identity()); row != done_.end()) result.rows.push_back(row->second);
  }
  result.complete = result.rows.size() == cases_.size();
  mark_winners(result.rows);
  mark_ranks(result.rows);
  return result;
}

void RunRecord::tidy() const {
  if (journal_ && !keeps_journal_) journal_->remove();
}

}  // namespace kbench
