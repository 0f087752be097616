#include "python/skeleton.h"

#include <algorithm>

#include "python/problems.h"
#include "python/survey.h"

namespace kbench {
namespace {

#define KB_DTYPE_CPP_TYPE(name, type, ...) #type,
constexpr std::array kCppTypes{KB_DTYPES(KB_DTYPE_CPP_TYPE)};

std::string identifier(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return std::isdigit(static_cast<unsigned char>(name.front())) != 0 ? "layer_" + name : name;
}

std::string synopsis(const TensorSpec& spec) {
  constexpr std::array kRoles{"input", "weight", "output", "updated in place"};
  return concat(name_of(spec.dtype), ' ', extents_text(spec.extents), ", ",
                kRoles.at(static_cast<size_t>(spec.role)),
                is_row_major(spec) ? "" : ", strides " + extents_text(spec.strides));
}

std::string cuda_skeleton(const Problem& problem, const Names& dims) {
  std::string members;
  Names lookups;
  for (const TensorSpec& spec : problem.tensors) {
    const char* type = kCppTypes.at(static_cast<size_t>(spec.dtype));
    members += concat("  ", spec.is_written() ? "" : "const ", type, "* ", identifier(spec.name), ";  // ",
                      synopsis(spec), '\n');
    lookups.push_back(concat("call.tensor<", type, ">(\"", spec.name, "\")"));
  }
  const TensorSpec& result = *std::ranges::find_if(problem.tensors, &TensorSpec::is_written);
  Names extents{"int64_t{1}"};
  for (size_t axis = 0; axis < result.extents.size(); ++axis)
    extents.push_back(concat("call.extent(\"", result.name, "\", ", axis, ")"));
  return concat(
      "#include <kbench/kbench.h>\n\n// The extents are those of the default shape: ", join(dims, " "),
      "\nstruct Tensors {\n", members, "};\n\n", "__global__ void solve(Tensors t, int64_t count) {\n",
      "  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;\n  if (i >= count) return;\n",
      "  t.", identifier(result.name), "[i] = {};  // compute it here\n}\n\n",
      "// This is what is timed. It must only enqueue work, and only on call.stream().\n",
      "void launch(const kb::Call& call) {\n  const Tensors tensors{",
      join(lookups, ",\n                        "), "};\n", "  const int64_t count = ", join(extents, " * "),
      ";\n", "  solve<<<kb::ceil_div(count, 256), 256, 0, call.stream()>>>(tensors, count);\n}\n\n",
      "KBENCH_IMPLEMENTATION(.launch = launch)\n");
}

std::string python_skeleton(const Problem& problem) {
  std::string text = "import torch\n\n\ndef run(\n";
  for (const TensorSpec& spec : problem.tensors)
    text += concat("    ", identifier(spec.name), ": torch.Tensor,  # ", synopsis(spec), '\n');
  return text + ") -> None:\n    raise NotImplementedError(\"write the outputs here\")\n";
}

}  // namespace

std::string problem_skeleton(const std::string& python, const std::string& problem_path, bool in_python) {
  Names skipped;
  const Json problems = find_problems(python, {problem_path}, skipped);
  if (problems.size() > 1) throw UsageError(problem_path, " holds ", problems.size(), " problems: name one");
  const Problem problem = problem_from_json(ask_python(python, "skeleton", {{"problem", problems.front()}}));
  const std::string comment = in_python ? "# " : "// ";
  return concat(
      comment, "Check and time it with: kbench --problem ", printable(shell_quote(problem_path), 400),
      " --artifact this_file", in_python ? ".py\n" : ".cu\n",
      in_python ? python_skeleton(problem)
                : cuda_skeleton(problem, assignments(fields_from_json(problems.front().at("dims")))));
}

}  // namespace kbench
