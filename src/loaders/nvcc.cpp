#include "loaders/nvcc.h"

#include <algorithm>
#include <future>
#include <regex>
#include <set>
#include <sstream>

#include "base/errors.h"
#include "base/process.h"
#include "loaders/toolkit.h"

namespace kbench {
namespace {

namespace fs = std::filesystem;

// nvcc hands its arguments to a shell, and splits some at commas. Paths that would not survive that get a
// plain stand-in in a folder of their own.
class PlainPaths {
 public:
  const Path& folder() const { return folder_.path(); }

  std::string for_path(const Path& path) {
    if (path.string().find_first_of("$`\"'\\,") == std::string::npos) return path;
    const std::string real = fs::absolute(path);
    const bool has_plain_suffix = std::regex_match(path.extension().string(), std::regex(R"(\.\w+)"));
    const Path stand_in =
        folder() / concat("path", stand_ins_.size(), '_', has_plain_suffix ? path.extension().string() : "");
    // Unlike a link, this leaves a source's own includes relative to where it lies.
    if (contains({".cu", ".cpp", ".cc", ".cxx", ".c"}, path.extension().string())) {
      write_output(stand_in, real.find('"') == std::string::npos ? concat("#include \"", real, "\"\n")
                                                                 : concat("#include <", real, ">\n"));
    } else {
      fs::create_symlink(real, stand_in);
    }
    return stand_ins_.emplace_back(stand_in, real).first;
  }

  std::string for_flag(const std::string& flag) {
    std::error_code ignored;
    const size_t path_start = !flag.starts_with('-')                             ? 0
                              : flag.starts_with("-I") || flag.starts_with("-L") ? 2
                                                                                 : flag.find('=') + 1;
    if (!flag.starts_with("-D") && fs::exists(flag.substr(path_start), ignored))
      return flag.substr(0, path_start) + for_path(flag.substr(path_start));
    return flag.starts_with("-I") ? replace_all(flag, "`", "\\`")
                                  : replace_all(replace_all(flag, "$", "\\$"), "`", "\\`");
  }

  std::string restored(std::string text) const {
    for (const auto& [stand_in, real] : stand_ins_) text = replace_all(text, stand_in, real);
    return text;
  }

 private:
  TemporaryFolder folder_;
  std::vector<std::pair<std::string, std::string>> stand_ins_;
};

// Takes ptxas's resource report out of the compiler's output: the most of any kernel.
void split_output(const std::string& output, NvccResult& result) {
  static const std::regex kReport(
      R"(^ptxas info *: (Used \d+ |Compiling entry|Function properties|Compile time|\d+ bytes gmem)|bytes stack frame)");
  static const std::regex kRegisters(R"(Used (\d+) registers)");
  static const std::regex kSpills(R"((\d+) bytes spill stores)");
  result.details = {{"registers", int64_t{0}}, {"spill_bytes", int64_t{0}}};
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    // Those lines are short at the start, and std::regex recurses on long ones.
    const std::string start = line.substr(0, 200);
    if (!std::regex_search(start, kReport)) {
      result.messages.append(line).append("\n");
      continue;
    }
    for (const auto& [name, pattern] : {std::pair{"registers", &kRegisters}, {"spill_bytes", &kSpills}}) {
      std::smatch match;
      if (!std::regex_search(start, match, *pattern)) continue;
      result.details.set(name, std::max<int64_t>(result.details.size(name), std::stoll(match[1])));
    }
  }
}

// Where the preprocessor looks, including the folders that do not exist yet.
Names search_folders(Names command, const Path& scratch) {
  std::error_code ignored;
  // Only the options: a second source would make this a second compilation.
  const auto is_input = [&](const std::string& word) {
    return word != command.front() && fs::is_regular_file(word, ignored);
  };
  const Names take_a_file{"-include",          "--pre-include", "-ccbin",
                          "--compiler-bindir", "-optf",         "--options-file"};
  Names probe;
  for (size_t i = 0; i < command.size(); ++i) {
    if (!is_input(command[i]) || contains(take_a_file, command[i - 1])) probe.push_back(command[i]);
  }
  write_output(scratch / "empty.cpp", "");
  probe.insert(probe.end(), {"-E", "-Xcompiler=-v", scratch / "empty.cpp", "-o", scratch / "empty.ii"});
  Names folders;
  bool is_listing = false;
  std::istringstream lines(run_command(probe).output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("ignoring nonexistent directory"))
      folders.push_back(line.substr(line.find('"') + 1, line.size() - line.find('"') - 2));
    if (is_listing && line.starts_with(' ')) folders.push_back(line.substr(1));
    if (!line.starts_with(' ')) is_listing = line.ends_with("search starts here:");
  }
  return folders;
}

bool lies_in(const std::string& path, const std::string& folder) {
  return path.starts_with(folder.ends_with('/') ? folder : folder + '/');
}

// The names that own files ask for with __has_include.
Names optional_includes(const Names& files) {
  constexpr std::string_view kTest = "__has_include";
  Names names;
  for (const std::string& file : files) {
    const std::string text = read_file(file, kMaxArtifactBytes);
    for (size_t at = text.find(kTest); at != std::string::npos; at = text.find(kTest, at + 1)) {
      const Names pieces = split(text.substr(at + kTest.size(), 300), "()<>\"");
      if (!pieces.empty()) add_unique(names, pieces.front());
    }
  }
  return names;
}

void classify_files(const NvccJob& job, const Names& folders, NvccResult& result) {
  std::error_code ignored;
  const Names foreign{fs::canonical(job.command.front(), ignored).parent_path().parent_path(),
                      "/usr/include",
                      "/usr/lib",
                      "/usr/lib64",
                      "/lib",
                      "/lib64",
                      fs::weakly_canonical(job.headers)};
  const auto is_own = [&](const std::string& path) {
    const std::string real = fs::weakly_canonical(path, ignored) / "";
    return std::ranges::none_of(
        foreign, [&](const std::string& folder) { return !folder.empty() && lies_in(real, folder); });
  };
  std::ranges::copy_if(result.files_read, std::back_inserter(result.own_files), is_own);
  // The toolkit's own libraries are huge, and change only with its version.
  std::erase_if(result.files_read, [&](const std::string& path) {
    return !is_own(path) && (path.ends_with(".a") || path.find(".so") != std::string::npos);
  });

  std::set<std::string> own_folders;
  std::ranges::copy_if(folders, std::inserter(own_folders, own_folders.end()), is_own);
  for (const std::string& file : result.own_files) own_folders.insert(Path(file).parent_path());
  Names spellings = optional_includes(result.own_files);
  Names searched = folders;
  searched.insert(searched.end(), own_folders.begin(), own_folders.end());
  for (const std::string& file : result.files_read) {
    for (const std::string& folder : searched) {
      if (lies_in(file, folder)) add_unique(spellings, Path(file).lexically_relative(folder));
    }
  }
  for (const std::string& folder : own_folders) {
    for (const std::string& spelling : spellings) {
      if (const Path path = Path(folder) / spelling; !fs::exists(path, ignored))
        result.would_shadow.push_back(path);
    }
  }
}

}  // namespace

Names base_nvcc_command(int capability) {
  // The "a" targets unlock wgmma and the like, and the library only ever runs on this GPU.
  const std::string target = concat(capability, capability >= 90 ? "a" : "");
  return {find_nvcc(),
          "-std=c++20",
          "-O3",
          "-lineinfo",
          "--extended-lambda",
          "--expt-relaxed-constexpr",
          concat("-gencode=arch=compute_", target, ",code=sm_", target),
          "-DKBENCH_PREBUILT_API",
          "-shared",
          "-Xptxas=-v",
          "-Xcompiler=-fPIC,-fvisibility=hidden",
          "-Xlinker=--as-needed"};
}

Names parse_dependencies(std::string_view rules) {
  std::string text = replace_all(replace_all(rules, "\\\n", " "), "\\ ", "\x01");
  text = replace_all(replace_all(text, "$$", "$"), "\\#", "#");
  Names paths;
  for (const std::string& word : split(text, " \n")) {
    if (!word.ends_with(':')) add_unique(paths, replace_all(word, "\x01", " "));
  }
  return paths;
}

NvccResult run_nvcc(const NvccJob& job) {
  PlainPaths plain;
  const Path built = plain.folder() / "built.so";
  const Path header_rules = plain.folder() / "headers.d";
  const Path library_rules = plain.folder() / "libraries.d";
  Names command = job.command;
  command.insert(command.end(), {"-I" + plain.for_path(job.headers), plain.for_path(job.source)});
  for (const std::string& flag : job.flags) command.push_back(plain.for_flag(flag));

  // nvcc's own -MD lists the headers of its last source alone. This way the host compiler adds those of every
  // pass.
  Names compile{"env", concat("SUNPRO_DEPENDENCIES=", header_rules.string(), " built")};
  compile.insert(compile.end(), command.begin(), command.end());
  write_output(plain.folder() / "api.a", job.api);
  compile.insert(compile.end(),
                 {plain.folder() / "api.a", "-o", built,
                  "-Xlinker=--dependency-file=" + library_rules.string(), "-lcublasLt", "-lcublas"});
  auto searched = std::async(std::launch::async, search_folders, command, plain.folder());
  const CommandResult run = run_command(compile);
  NvccResult result;
  split_output(plain.restored(run.output), result);
  if (run.succeeded) result.library = read_file(built, kMaxArtifactBytes);

  // A compile that failed has read files too, and an edit to one of them may mend it.
  std::string rules;
  for (const Path& file : {header_rules, library_rules}) {
    if (fs::exists(file)) rules += read_file(file, kMaxArtifactBytes);
  }
  Names named = parse_dependencies(rules);
  named.insert(named.begin(), job.source);
  for (const std::string& flag : job.flags)
    named.push_back(flag.substr(flag.starts_with('-') ? flag.find('=') + 1 : 0));
  std::error_code ignored;
  for (const std::string& name : named) {
    const Path path = fs::absolute(plain.restored(name), ignored);
    if (fs::is_regular_file(path, ignored) && !lies_in(path, plain.folder()))
      add_unique(result.files_read, path);
  }
  Names folders;
  for (const std::string& folder : searched.get()) folders.push_back(fs::absolute(plain.restored(folder)));
  classify_files(job, folders, result);
  return result;
}

}  // namespace kbench
