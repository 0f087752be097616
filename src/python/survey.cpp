#include "python/survey.h"

#include "base/errors.h"
#include "base/process.h"
#include "python/package.h"

namespace kbench {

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

  Names command = python_command(python, "_survey");
  command.insert(command.end(), {request, answer});
  CommandResult run;
  try {
    run = run_command(command);
  } catch (const UsageError& error) {
    throw python_not_found(error);
  }
  if (!run.succeeded || !std::filesystem::exists(answer))
    throw UsageError(command.front(), " does not work as Python: ", trim(run.output));
  Json reply = Json::parse(read_file(answer, kMaxArtifactBytes));
  if (reply.contains("failure")) throw UsageError(reply["failure"].at("message").get<std::string>());
  return std::move(reply.at("answer"));
}

}  // namespace kbench
