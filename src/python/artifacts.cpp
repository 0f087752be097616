#include "python/artifacts.h"

#include "loaders/cache_folder.h"
#include "loaders/variants.h"
#include "python/implementations.h"
#include "python/survey.h"

namespace kbench {
namespace {

// The one that it names, the only one, the one that --kernel names, or else the one that its name starts
// with.
const Json* problem_solved_by(const Artifact& artifact, const Json& problems, const Names& kernels) {
  Names names;
  for (const Json& problem : problems) names.push_back(problem.at("name"));
  if (const auto named = find_name(names, artifact.python.value("kernel", ""))) return &problems[*named];
  if (names.size() == 1) return &problems.front();
  const Json* nearest = nullptr;
  for (const Json& problem : problems) {
    const std::string name = problem.at("name");
    const bool is_longer = nearest == nullptr || name.size() > nearest->at("name").get<std::string>().size();
    if (Path(artifact.source).filename().string().starts_with(name) && is_longer) nearest = &problem;
  }
  const auto selected = kernels.size() == 1 ? find_name(names, kernels.front()) : std::nullopt;
  if (nearest == nullptr && selected) return &problems[*selected];
  if (nearest == nullptr && !names.empty())
    throw UsageError(artifact.source,
                     " could solve any of the problems: start its file's name with that of one");
  return nearest;
}

}  // namespace

void survey_python_artifacts(const std::string& python, const ArtifactOptions& options, const Json& problems,
                             const Names& kernels, std::vector<Artifact>& artifacts) {
  std::vector<Artifact*> files;
  Json questions = Json::array();
  for (Artifact& artifact : artifacts) {
    const ArtifactPath path = parse_artifact_path(options, artifact.source);
    if (path.kind == ArtifactKind::python_module) {
      artifact.python = {{"form", "module"}, {"module", path.file}, {"function", path.function}};
    } else if (path.is_python()) {
      files.push_back(&artifact);
      questions.push_back({{"path", path.file}, {"function", path.function}});
    }
  }
  const Json answers = files.empty() ? Json() : ask_python(python, "artifacts", {{"artifacts", questions}});
  for (size_t i = 0; i < files.size(); ++i) files[i]->python = answers.at(i);

  for (Artifact& artifact : artifacts) {
    Json& spec = artifact.python;
    if (spec.is_null()) continue;
    artifact.digest = digest(spec.value("text", "") + dump_json(spec.value("solution", Json())));
    artifact.defect = spec.value("defect", "");
    spec["cache"] = cache_folder();
    if (const Json* problem = problem_solved_by(artifact, problems, kernels)) {
      artifact.kernel = problem->at("name");
      spec["problem"] = spec["kernel"] = artifact.kernel;
    } else if (spec.at("form") == "solution" || spec.value("function", "") == "ModelNew") {
      throw UsageError(artifact.source, " solves a problem, so give that with --problem");
    }
  }
}

std::vector<Artifact> with_python_variants(const std::vector<Artifact>& artifacts,
                                           const ArtifactOptions& options, const Names& baselines) {
  const DefineGrid grid(options.defines);
  std::vector<Artifact> expanded;
  Names all_constants;
  bool are_all_known = true;
  for (const Artifact& plain : artifacts) {
    if (!plain.python.contains("constants")) {
      are_all_known &= plain.defect.empty() && plain.details.find("defines") == nullptr;
      expanded.push_back(plain);
      continue;
    }
    const Names constants = plain.python.at("constants");
    for (const std::string& name : constants) add_unique(all_constants, name);
    Names swept = find_name(baselines, plain.name) ? Names{} : grid.swept_names();
    std::erase_if(swept, [&](const std::string& name) { return !contains(constants, name); });
    for (auto& [artifact, defines] : grid.variants_of(plain, swept, constants)) {
      artifact.python["defines"] = fields_to_json(defines);
      artifact.digest += join(assignments(defines), " ");
      expanded.push_back(std::move(artifact));
    }
  }
  for (const std::string& name : grid.names()) {
    if (are_all_known && !contains(all_constants, name))
      throw UsageError("--define: ", unknown_name("top-level constant", name, all_constants));
  }
  return expanded;
}

Exports open_python_artifact(const PythonHost& python, const Artifact& artifact) {
  const Json& spec = artifact.python;
  Implementation implementation = python_implementation(python, spec);
  if (spec.contains("problem")) {
    implementation.passes_public_rule = [&python, spec](const Dims& dims) -> std::optional<bool> {
      const Json passes = python.request("public_verdict", {{"spec", spec}, {"dims", fields_to_json(dims)}});
      return passes.is_null() ? std::nullopt : std::optional(passes.get<bool>());
    };
  }
  return {.implementation = DeclaredImplementation{implementation, spec.value("kernel", "")}};
}

}  // namespace kbench
