#include "python/survey.h"

#include "base/embedded.h"
#include "base/errors.h"
#include "base/process.h"

namespace kbench {
namespace {

Path write_embedded_sources() {
  Json sources;
  for (const std::string& path : embedded_paths("src/python/kbench_bridge/")) {
    const std::string stem = Path(path).stem();
    sources[stem == "__init__" ? "kbench_bridge" : "kbench_bridge." + stem] = embedded_file(path);
  }
  return keep_private_copy(dump_json(sources));
}

}  // namespace

std::string bootstrap_source(const std::string& module, const Names& paths) {
  static const Path sources = write_embedded_sources();
  Names arguments{sources, module};
  arguments.insert(arguments.end(), paths.begin(), paths.end());
  return concat("import sys\nif sys.version_info < (3, 10): sys.exit('kbench needs Python 3.10 or later')\n",
                embedded_file("src/python/bootstrap.py"), "\nstart(*", dump_json(arguments), ")\n");
}

Json ask_python(const std::string& python, const std::string& question, Json arguments) {
  const TemporaryFolder folder;
  const Path request = folder.path() / "request.json";
  const Path answer = folder.path() / "answer.json";
  arguments["ask"] = question;
  try {
    write_output(request, arguments.dump());
  } catch (const Json::type_error&) {
    throw UsageError("the path of a Python file must be UTF-8: rename it or its folder");
  }

  // A folder is a virtual or conda environment.
  std::error_code ignored;
  const std::string program = python.empty()                                   ? "python3"
                              : std::filesystem::is_directory(python, ignored) ? python + "/bin/python"
                                                                               : python;
  CommandResult run;
  try {
    // With -c alone, a user's json.py in the working folder would be imported.
    run = run_command({program, "-c",
                       "import sys; sys.path[:] = filter(None, sys.path)\n" +
                           bootstrap_source("survey", {request, answer})});
  } catch (const UsageError& error) {
    throw UsageError(error.what(), ": install Python 3.10 or later with PyTorch, or name one with --python");
  }
  if (!run.succeeded || !std::filesystem::exists(answer, ignored))
    throw UsageError(program, " does not work as Python: ", trim(run.output));
  Json reply = Json::parse(read_file(answer, kMostArtifactBytes));
  if (reply.contains("failure")) throw UsageError(reply["failure"].at("message").get<std::string>());
  return std::move(reply.at("answer"));
}

}  // namespace kbench
