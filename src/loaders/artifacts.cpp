#include "plugin/artifacts.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <iostream>

#include "plugin/compile_cache.h"
#include "shapes/grid.h"

namespace kbench {
namespace {

struct Job {
  Artifact artifact;
  Names flags;
  std::string messages{};
};

bool is_source(const ArtifactOptions& options, const Path& path) {
  if (!options.backend.empty()) return lower(options.backend) == "source";
  if (path.extension() == ".cu" || path.extension() == ".so") return path.extension() == ".cu";
  throw UsageError(path.string(),
                   " ends in neither .cu nor .so: say what it is with --backend source or installed");
}

std::vector<Fields> variants_of(const ArtifactOptions& options) {
  return with_context("--define", [&] { return expand_grid(options.defines, kMostVariants); });
}

// The file's stem, or more of its path where that would be ambiguous.
std::string name_for(const Path& path, const Names& all, const Names& taken) {
  const auto alike = [&](auto part) {
    return std::ranges::count_if(all, [&](const Path& other) { return part(other) == part(path); }) > 1;
  };
  if (alike([](const Path& p) { return p.filename(); })) return path.parent_path() / path.stem();
  return alike([](const Path& p) { return p.stem(); }) || contains(taken, path.stem().string())
             ? path.filename()
             : path.stem();
}

void add_jobs(const ArtifactOptions& options, const Artifact& plain, bool is_baseline,
              std::vector<Job>& jobs) {
  const std::vector<Fields> variants = variants_of(options);
  for (const Fields& defines : variants) {
    Job& job = jobs.emplace_back(Job{plain, options.nvcc_flags});
    for (const Field& define : defines) {
      const std::string word = concat(define.name, '=', to_text(define.value));
      job.flags.push_back("-D" + word);
      const bool varies = std::ranges::any_of(
          variants, [&](const Fields& other) { return *other.find(define.name) != define.value; });
      if (varies && !is_baseline) job.artifact.variant += '+' + word;
    }
    if (!defines.empty()) job.artifact.details.set("defines", join(assignments(defines), " "));
    if (is_baseline) return;
  }
}

void compile_all(std::vector<Job>& jobs, int capability) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < jobs.size(); i = next++) {
      Artifact& artifact = jobs[i].artifact;
      if (!artifact.library.empty()) continue;
      const Compilation compiled = compile_cached(artifact.source, jobs[i].flags, capability);
      artifact.library = compiled.library;
      artifact.details.merge(compiled.details);
      jobs[i].messages = compiled.messages;
    }
  };
  std::vector<std::future<void>> threads(
      std::clamp<size_t>(std::thread::hardware_concurrency(), 1, jobs.size()));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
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

void check_artifact_options(const ArtifactOptions& options) {
  const Names backends{"source", "installed"};
  if (!options.backend.empty() && !find_name(backends, options.backend)) {
    throw UsageError(unknown_name("backend", options.backend, backends));
  }
  bool compiles = false;
  for (const std::string& path : options.paths) {
    if (access(path.c_str(), R_OK) != 0) throw UsageError("cannot read ", path, ": ", errno_text());
    if (std::ranges::count(options.paths, path) > 1) throw UsageError("--artifact ", path, " is given twice");
    compiles |= is_source(options, path);
  }
  if (!compiles && (!options.defines.empty() || !options.nvcc_flags.empty())) {
    throw UsageError("--define and --nvcc-flag need an --artifact to compile");
  }
  variants_of(options);
}

std::vector<Artifact> build_artifacts(const ArtifactOptions& options, const Names& baselines,
                                      const Names& taken, int capability) {
  std::vector<Job> jobs;
  for (const std::string& path : options.paths) {
    Artifact plain{path, name_for(path, options.paths, taken), "", "", {}};
    if (is_source(options, path)) {
      add_jobs(options, plain, find_name(baselines, plain.name).has_value(), jobs);
    } else {
      plain.library = std::filesystem::absolute(path);
      plain.details.set("library_digest", digest(read_file(path, size_t{1} << 31)));
      jobs.push_back({plain, {}});
    }
  }
  if (!jobs.empty()) compile_all(jobs, capability);

  std::vector<Artifact> artifacts;
  Names printed;
  for (const Job& job : jobs) {
    if (!contains(printed, job.messages)) std::cerr << printed.emplace_back(job.messages);
    artifacts.push_back(job.artifact);
  }
  for (const std::string& path : options.paths) {
    const auto is_built = [&](const Artifact& artifact) {
      return artifact.source == path && !artifact.library.empty();
    };
    if (std::ranges::none_of(artifacts, is_built)) throw UsageError(path, " did not compile");
  }
  return artifacts;
}

}  // namespace kbench
