#include "runner/repro.h"

#include <algorithm>

namespace kbench {
namespace {

Names own_problems(const Case& spec, const Catalogue& catalogue, const RunOptions& options) {
  for (const Json& problem : catalogue.problems) {
    if (problem.at("name") == spec.kernel && problem.contains("selector")) return {problem.at("selector")};
  }
  return options.problems;
}

ArtifactOptions own_artifacts(const Case& spec, const Catalogue& catalogue, const ArtifactOptions& all) {
  Names keys;
  for (const Implementation* side : sides_of(spec, catalogue)) keys.push_back(side->artifact);
  ArtifactOptions own;
  Names defined;
  for (const Artifact& artifact : catalogue.artifacts) {
    if (artifact.kernel != spec.kernel || !(artifact.declares_family || contains(keys, artifact.key())))
      continue;
    add_unique(own.paths, artifact.source);
    own.backend = all.backend;
    if (parse_artifact_path(all, artifact.source).kind == ArtifactKind::cuda_source)
      own.nvcc_flags = all.nvcc_flags;
    if (artifact.details.find("defines") == nullptr) continue;
    for (const std::string& word : split(artifact.details.choice("defines"), " "))
      add_unique(defined, word.substr(0, word.find('=')));
  }
  // With all their values, since those name the variant.
  for (const std::string& word : split(join(all.defines, " "), " ")) {
    if (contains(defined, word.substr(0, word.find('=')))) own.defines.push_back(word);
  }
  return own;
}

}  // namespace

std::string repro_command(const Case& spec, const Shape& shape, const Catalogue& catalogue,
                          const RunOptions& options) {
  Names words{"kbench", "--kernel", spec.kernel};
  const auto add = [&](const Names& more) { words.insert(words.end(), more.begin(), more.end()); };
  add(shape.selector);
  for (const std::string& problem : own_problems(spec, catalogue, options)) add({"--problem", problem});
  if (!options.python.empty()) add({"--python", options.python});
  add(own_artifacts(spec, catalogue, options.artifacts).flags());
  add({"--impl", spec.impl, "--baseline", spec.baseline});
  if (spec.pass != Pass::forward) add({"--pass", name_of(spec.pass)});
  if (!spec.timer_is_default) add({"--timer", name_of(spec.timer)});
  add({"--cache", name_of(spec.cache)});
  add(flags_for(options.settings));
  if (options.timeout_s != RunOptions().timeout_s) add({"--timeout", shortest(options.timeout_s)});
  if (options.on_cpu()) add({"--device", "cpu"});
  return shell_command(words);
}

}  // namespace kbench
