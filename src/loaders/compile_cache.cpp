// An entry is a folder named by everything that is known before compiling. Its manifest lists the files that
// the last compilation read, with their hashes. Libraries are never overwritten, as a run may be using one.
#include "plugin/compile_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <regex>

#include "core/embedded.h"
#include "core/errors.h"
#include "core/json.h"
#include "core/process.h"
#include "core/toolkit.h"

namespace kbench {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostFileBytes = size_t{1} << 30;

std::string_view public_header() { return embedded_file("src/plugin/include/kbench/plugin.h"); }

Names base_command(int capability) {
  // The "a" targets unlock wgmma and the like, and the library only ever runs on this card.
  const std::string target = concat(capability, capability >= 90 ? "a" : "");
  return {find_nvcc(),
          "-std=c++20",
          "-O3",
          "-lineinfo",
          "--extended-lambda",
          "--expt-relaxed-constexpr",
          concat("-gencode=arch=compute_", target, ",code=sm_", target),
          "-shared",
          "-Xptxas=-v",
          "-Xcompiler=-fPIC,-fvisibility=hidden",
          "-Xlinker=--as-needed"};
}

std::string entry_key(const Names& command, const Path& source, const Names& flags) {
  Names parts = command;
  parts.insert(parts.end(), flags.begin(), flags.end());
  parts.insert(parts.end(), {source, nvcc_release(command.front()), std::string(public_header())});
  if (!flags.empty()) parts.push_back(fs::current_path());  // a flag may hold a relative path
  for (const char* variable :
       {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"}) {
    parts.push_back(environment_variable(variable));
  }
  return digest(join(parts, std::string(1, '\0')));
}

std::optional<Compilation> look_up(const Path& entry) {
  try {
    const Json manifest = Json::parse(read_file(entry / "manifest.json", kMostFileBytes));
    for (const auto& [path, hash] : manifest.at("files").items()) {
      if (digest(read_file(path, kMostFileBytes)) != hash.get<std::string>()) return std::nullopt;
    }
    const Path library = entry / manifest.at("library").get<std::string>();
    if (!fs::exists(library)) return std::nullopt;
    return Compilation{library, "", fields_from_json(manifest.at("details"))};
  } catch (const std::exception&) {
    return std::nullopt;  // a missing or damaged entry is simply built again
  }
}

// Takes ptxas's resource report out of the compiler's output: the most of any kernel.
Compilation split_output(const std::string& output) {
  static const std::regex kRegisters(R"(Used (\d+) registers)");
  static const std::regex kSpills(R"((\d+) bytes spill stores)");
  Compilation result{{}, {}, {{"registers", int64_t{0}}, {"spill_bytes", int64_t{0}}}};
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("ptxas info") && line.find("bytes stack frame") == std::string::npos) {
      result.messages.append(line).append("\n");
      continue;
    }
    for (const auto& [name, pattern] : {std::pair{"registers", &kRegisters}, {"spill_bytes", &kSpills}}) {
      std::smatch match;
      if (!std::regex_search(line, match, *pattern)) continue;
      result.details.set(name, std::max<int64_t>(result.details.size(name), std::stoll(match[1])));
    }
  }
  return result;
}

Compilation compile(Names command, const Path& source, const Names& flags, const Path& entry) {
  const Path built = entry / "building.so";
  const Path rule = entry / "building.d";
  const Path header = entry / "include/kbench/plugin.h";
  write_output(header, public_header());
  const auto started = fs::last_write_time(header);  // by the file system's own clock
  command.insert(command.end(),
                 {concat("-I", (entry / "include").string()), "-MD", "-MF", rule, "-o", built, source});
  command.insert(command.end(), flags.begin(), flags.end());
  command.emplace_back("-lcublasLt");
  const CommandResult run = run_command(command);
  Compilation result = split_output(run.output);
  if (!run.succeeded) return result;

  Names read = parse_dependencies(read_file(rule, kMostFileBytes));
  std::error_code ignored;
  std::ranges::copy_if(flags, std::back_inserter(read),
                       [&](const auto& flag) { return fs::is_regular_file(flag, ignored); });
  Json files = Json::object();
  for (const std::string& path : read) {
    // A file that changed while nvcc ran is recorded as unknown, so that the next run compiles again.
    const bool changed = fs::last_write_time(path, ignored) > started &&
                         fs::last_write_time(path, ignored) <= fs::last_write_time(built);
    files[fs::absolute(path)] = changed ? "" : digest(read_file(path, kMostFileBytes));
  }
  result.library = entry / (digest(dump_json(files)) + ".so");
  fs::rename(built, result.library);
  write_output(entry / "manifest.json", dump_json({{"library", result.library.filename()},
                                                   {"details", fields_to_json(result.details)},
                                                   {"files", files}}));
  return result;
}

}  // namespace

Path cache_folder() {
  if (const Path own = environment_variable("KBENCH_CACHE"); !own.empty()) return fs::absolute(own);
  if (const Path shared = environment_variable("XDG_CACHE_HOME"); shared.is_absolute())
    return shared / "kbench";
  if (const Path home = environment_variable("HOME"); home.is_absolute()) return home / ".cache/kbench";
  throw UsageError("there is nowhere to keep compiled artifacts: set KBENCH_CACHE or HOME");
}

Names parse_dependencies(std::string_view rule) {
  rule.remove_prefix(std::min(rule.find(": "), rule.size() - 2) + 2);
  const std::string joined = replace_all(replace_all(rule, "\\\n", " "), "\\ ", "\x01");
  Names paths = split(joined, " \n");
  for (std::string& path : paths) path = replace_all(path, "\x01", " ");
  return paths;
}

Compilation compile_cached(const Path& source, const Names& flags, int capability) {
  const Path absolute = fs::absolute(source).lexically_normal();
  const Names command = base_command(capability);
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
