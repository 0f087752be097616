#include "loaders/artifacts.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <iostream>
#include <thread>

#include "base/interrupt.h"
#include "loaders/cache_folder.h"
#include "loaders/compile_cache.h"
#include "loaders/variants.h"

namespace kbench {
namespace {

struct Job {
  Artifact artifact;
  Names flags;
  Compilation compiled{};
};

bool has_identifier(std::string_view text, std::string_view name) {
  const auto continues = [&](size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    if (!continues(at - 1) && !continues(at + name.size())) return true;
  }
  return false;
}

Names macros_used_in(const Names& files, Names macros) {
  std::erase_if(macros, [&](const std::string& macro) {
    return std::ranges::none_of(
        files, [&](const Path& file) { return has_identifier(read_file(file, kMaxArtifactBytes), macro); });
  });
  return macros;
}

// The file's stem, or more of its path where that would be ambiguous. A longer name that --impl or --baseline
// uses stays, so that a row of a batch can be run alone.
std::string name_for(const ArtifactPath& own, const std::vector<ArtifactPath>& all,
                     const ArtifactNames& names) {
  if (own.kind == ArtifactKind::python_module) return concat(own.file, '.', own.function);
  const Path path = own.file;
  const auto named = [&](const Path& file) {
    return concat(file.string(), own.function.empty() ? "" : ".", own.function);
  };
  const auto alike = [&](auto part) {
    return std::ranges::any_of(all, [&](const ArtifactPath& other) {
      return other.file != own.file && part(Path(other.file)) == part(path);
    });
  };
  const auto is_asked_for = [&](const Path& file) {
    const auto matches = [&](const std::string& name) { return (name + '+').starts_with(named(file) + '+'); };
    return std::ranges::any_of(names.impls, matches) || std::ranges::any_of(names.baselines, matches);
  };
  const Path with_folder = path.parent_path() / path.stem();
  if (alike([](const Path& p) { return p.filename(); }) ||
      (path.has_parent_path() && is_asked_for(with_folder)))
    return named(with_folder);
  const bool needs_suffix = alike([](const Path& p) { return p.stem(); }) ||
                            contains(names.taken, path.stem().string()) || is_asked_for(path.filename());
  return named(needs_suffix ? path.filename() : path.stem());
}

// One for each combination of `macros`.
std::vector<Job> jobs_for(const ArtifactOptions& options, const Artifact& plain, const Names& macros) {
  const DefineGrid grid(options.defines);
  std::vector<Job> jobs;
  for (const auto& [artifact, defines] : grid.variants_of(plain, macros, grid.names())) {
    Job& job = jobs.emplace_back(Job{artifact, options.nvcc_flags});
    for (const std::string& word : assignments(defines)) job.flags.push_back("-D" + word);
  }
  return jobs;
}

void compile_all(std::vector<Job>& jobs, int capability) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < jobs.size() && !interrupted(); i = next++)
      jobs[i].compiled = compile_cached(jobs[i].artifact.source, jobs[i].flags, capability);
  };
  std::vector<std::future<void>> threads(
      std::min<size_t>(std::max(std::thread::hardware_concurrency(), 1U), jobs.size()));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
  if (interrupted()) throw UsageError("interrupted while compiling");
}

// The swept macros that each source uses. Where its own text does not have them all, it takes a compilation
// to learn what it includes.
std::map<std::string, Names> find_used_macros(const ArtifactOptions& options,
                                              const std::vector<Artifact>& sources, int capability,
                                              Names& messages) {
  const Names swept = DefineGrid(options.defines).swept_names();
  std::map<std::string, Names> used;
  std::vector<Job> probes;
  for (const Artifact& source : sources) {
    used[source.source] = swept;
    if (macros_used_in({source.source}, swept) != swept)
      probes.push_back(jobs_for(options, source, {}).front());
  }
  compile_all(probes, capability);
  for (const auto& [artifact, flags, compiled] : probes) {
    add_unique(messages, compiled.messages);
    if (!compiled.library.empty()) used[artifact.source] = macros_used_in(compiled.own_files, swept);
  }
  // Another kind of artifact may be the one that uses it.
  if (sources.size() < options.paths.size()) return used;
  for (const std::string& macro : swept) {
    if (std::ranges::none_of(used, [&](const auto& entry) { return contains(entry.second, macro); }))
      messages.push_back(concat("warning: --define ", macro, " has several values, but no source uses it\n"));
  }
  return used;
}

std::vector<Job> compile_sources(const ArtifactOptions& options, const std::vector<Artifact>& sources,
                                 const Names& baselines, int capability) {
  Names messages;
  const auto used = find_used_macros(options, sources, capability, messages);
  std::vector<Job> jobs;
  for (const Artifact& source : sources) {
    const Names macros = find_name(baselines, source.name) ? Names{} : used.at(source.source);
    std::ranges::move(jobs_for(options, source, macros), std::back_inserter(jobs));
  }
  compile_all(jobs, capability);
  for (const Job& job : jobs) add_unique(messages, job.compiled.messages);
  std::cerr << join(messages, "");
  return jobs;
}

Artifact with_library(Artifact artifact, const Path& library) {
  const std::string bytes = read_file(library, kMaxArtifactBytes);
  artifact.original = std::filesystem::absolute(library);
  artifact.copy = keep_private_copy(bytes);
  artifact.digest = digest(bytes);
  return artifact;
}

std::string first_error(const std::string& messages) {
  for (const std::string& line : split(messages, "\n")) {
    if (lower(line).find("error") != std::string::npos) return printable(line, 400);
  }
  return {};
}

std::vector<Artifact> variants_built_from(const std::string& source, const std::vector<Job>& jobs) {
  std::vector<Artifact> variants;
  for (const auto& [artifact, flags, compiled] : jobs) {
    if (artifact.source != source) continue;
    Artifact& variant =
        variants.emplace_back(compiled.library.empty() ? artifact : with_library(artifact, compiled.library));
    variant.details.merge(compiled.details);
    variant.files = compiled.own_files;
    if (compiled.library.empty())
      variant.defect = concat(source, " did not compile\n", first_error(compiled.messages));
    // nvcc does not build the same bytes twice.
    variant.digest = digest(compiled.digest + join(flags, "\n"));
  }
  const bool any_compiled =
      std::ranges::any_of(variants, [](const Artifact& one) { return one.defect.empty(); });
  for (Artifact& variant : variants) variant.is_excused = any_compiled;
  return variants;
}

}  // namespace

Names ArtifactOptions::flags() const {
  Names words;
  if (!backend.empty()) words = {"--backend", backend};
  for (const std::string& path : paths) words.insert(words.end(), {"--artifact", path});
  for (const std::string& define : defines) words.insert(words.end(), {"--define", define});
  for (const std::string& flag : nvcc_flags) words.push_back("--nvcc-flag=" + flag);
  return words;
}

ArtifactPath parse_artifact_path(const ArtifactOptions& options, const std::string& text) {
  const std::string backend = lower(options.backend);
  std::error_code ignored;
  const size_t colon = std::filesystem::exists(text, ignored) ? std::string::npos : text.rfind(':');
  const std::string file = text.substr(0, colon);
  const std::string function = colon == std::string::npos ? "" : text.substr(colon + 1);
  const Path suffix = Path(file).extension();
  if (suffix == ".py") return {ArtifactKind::python_file, file, function};
  if (suffix == ".json") return {ArtifactKind::solution, text, ""};
  if (backend == "installed" && !function.empty()) return {ArtifactKind::python_module, file, function};
  if (backend == "source" || (backend.empty() && suffix == ".cu"))
    return {ArtifactKind::cuda_source, text, ""};
  if (backend == "installed" || suffix == ".so") return {ArtifactKind::library, text, ""};
  throw UsageError(
      text, " ends in none of .cu, .so, .py and .json: say what it is with --backend source or installed");
}

void check_artifact_options(const ArtifactOptions& options) {
  const Names backends{"source", "installed"};
  if (!options.backend.empty() && !find_name(backends, options.backend))
    throw UsageError(unknown_name("backend", options.backend, backends));
  bool compiles = false;
  bool has_python_file = false;
  for (const std::string& text : options.paths) {
    const ArtifactPath path = parse_artifact_path(options, text);
    if (path.kind != ArtifactKind::python_module && access(path.file.c_str(), R_OK) != 0)
      throw UsageError("cannot read ", path.file, ": ", errno_text());
    if (std::ranges::count(options.paths, text) > 1) throw UsageError("--artifact ", text, " is given twice");
    compiles |= path.kind == ArtifactKind::cuda_source;
    has_python_file |= path.kind == ArtifactKind::python_file;
  }
  if (!compiles && !options.nvcc_flags.empty())
    throw UsageError("--nvcc-flag needs an --artifact to compile");
  if (!compiles && !has_python_file && !options.defines.empty())
    throw UsageError("--define needs an --artifact to compile, or a Python file");
  const DefineGrid parsed(options.defines);
}

std::vector<Artifact> build_artifacts(const ArtifactOptions& options, const ArtifactNames& names,
                                      int capability) {
  std::vector<ArtifactPath> paths;
  for (const std::string& text : options.paths) paths.push_back(parse_artifact_path(options, text));
  const auto plain = [&](size_t i) { return Artifact{options.paths[i], name_for(paths[i], paths, names)}; };
  std::vector<Artifact> sources;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].kind == ArtifactKind::cuda_source) sources.push_back(plain(i));
  }
  const std::vector<Job> jobs = compile_sources(options, sources, names.baselines, capability);

  std::vector<Artifact> artifacts;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].kind == ArtifactKind::cuda_source) {
      std::ranges::move(variants_built_from(options.paths[i], jobs), std::back_inserter(artifacts));
    } else if (paths[i].kind == ArtifactKind::library) {
      Artifact& library = artifacts.emplace_back(with_library(plain(i), paths[i].file));
      library.details.set("library_digest", library.digest);
    } else {
      artifacts.push_back(plain(i));
    }
  }
  if (!paths.empty()) trim_cache();
  return artifacts;
}

}  // namespace kbench
