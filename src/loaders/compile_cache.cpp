// An entry is a folder named by everything that is known before compiling. Its manifest lists the files that
// the last compilation read, with their hashes, and the paths that must stay absent. Libraries are never
// overwritten, as a run may be about to copy one.
#include "loaders/compile_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/embedded.h"
#include "base/errors.h"
#include "base/json.h"
#include "base/process.h"
#include "loaders/cache_folder.h"
#include "loaders/nvcc.h"
#include "loaders/toolkit.h"

namespace kbench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPublicHeaders = "src/include/";

std::string entry_key(const Names& command, const Path& source, const Names& flags) {
  Names parts = command;
  parts.insert(parts.end(), flags.begin(), flags.end());
  parts.insert(parts.end(), {source, nvcc_release(command.front())});
  for (const std::string& header : embedded_paths(kPublicHeaders)) parts.emplace_back(embedded_file(header));
  parts.emplace_back(prebuilt_api());
  if (!flags.empty()) parts.push_back(fs::current_path());  // a flag may hold a relative path
  for (const char* variable : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH",
                               "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "LIBRARY_PATH"}) {
    parts.push_back(environment_variable(variable));
  }
  return digest(join(parts, std::string(1, '\0')));
}

Compilation from_manifest(const Path& entry, const Json& manifest) {
  Compilation compilation{entry / manifest.at("library").get<std::string>(), "",
                          fields_from_json(manifest.at("details")), manifest.at("own_files").get<Names>()};
  Names hashes;
  for (const std::string& file : compilation.own_files) hashes.push_back(manifest.at("files").at(file));
  compilation.digest = digest(join(hashes, ""));
  return compilation;
}

std::optional<Compilation> look_up(const Path& entry) {
  try {
    const Json manifest = Json::parse(read_file(entry / "manifest.json", kMaxArtifactBytes));
    for (const auto& [path, hash] : manifest.at("files").items()) {
      if (digest(read_file(path, kMaxArtifactBytes)) != hash.get<std::string>()) return std::nullopt;
    }
    std::error_code ignored;
    for (const Json& path : manifest.at("absent")) {
      if (fs::exists(path.get<std::string>(), ignored)) return std::nullopt;
    }
    Compilation compilation = from_manifest(entry, manifest);
    if (!fs::exists(compilation.library)) return std::nullopt;
    mark_used(entry);
    mark_used(compilation.library);
    return compilation;
  } catch (const std::exception&) {
    return std::nullopt;  // a missing or damaged entry is simply built again
  }
}

Compilation compile(const Names& command, const Path& source, const Names& flags, const Path& entry) {
  const Path headers = entry / "include";
  for (const std::string& header : embedded_paths(kPublicHeaders)) {
    const Path path = headers / header.substr(kPublicHeaders.size());
    if (!fs::exists(path)) write_output(path, embedded_file(header));
  }
  // By the file system's own clock.
  const auto now = [&] {
    write_output(entry / "clock", "");
    return fs::last_write_time(entry / "clock");
  };
  const auto started = now();
  const NvccResult built = run_nvcc({command, headers, prebuilt_api(), source, flags});
  if (built.library.empty()) return {{}, built.messages, {}, built.own_files};

  Json files = Json::object();
  for (const std::string& path : built.files_read) files[path] = digest(read_file(path, kMaxArtifactBytes));
  const auto ended = now();
  // A file that changed while nvcc ran is recorded as unknown, so that the next run compiles again.
  for (const std::string& path : built.own_files) {
    if (fs::last_write_time(path) > started && fs::last_write_time(path) <= ended) files[path] = "";
  }
  const Json manifest{{"library", digest(built.library) + ".so"},
                      {"details", fields_to_json(built.details)},
                      {"files", files},
                      {"own_files", built.own_files},
                      {"absent", built.would_shadow}};
  Compilation result = from_manifest(entry, manifest);
  result.messages = built.messages;
  write_output(result.library, built.library);
  write_output(entry / "manifest.json", dump_json(manifest));
  return result;
}

}  // namespace

Compilation compile_cached(const Path& source, const Names& flags, int capability) {
  const Path absolute = fs::absolute(source).lexically_normal();
  const Names command = base_nvcc_command(capability);
  const Path entry = cache_folder() / entry_key(command, absolute, flags);
  if (const auto cached = look_up(entry)) return *cached;

  with_context("the compile cache (see KBENCH_CACHE)", [&] { require_writable(entry / "lock"); });
  const FileDescriptor lock(open((entry / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock || flock(lock.get(), LOCK_EX) != 0)
    throw UsageError("cannot lock ", entry.string(), ": ", errno_text());
  if (const auto cached = look_up(entry)) return *cached;
  return compile(command, absolute, flags, entry);
}

}  // namespace kbench
