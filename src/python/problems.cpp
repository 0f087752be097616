#include "python/problems.h"

#include "python/implementations.h"
#include "python/survey.h"

namespace kbench {
namespace {

std::vector<DimSpec> dims_of(const Json& problem) {
  constexpr int64_t kMaxExact = int64_t{1} << 53;
  std::vector<DimSpec> dims;
  for (const auto& [name, value] : fields_from_json(problem.at("dims"))) {
    if (const auto* size = std::get_if<int64_t>(&value))
      dims.push_back(size_dim(name, *size, *size < 0 ? -kMaxExact : 0, kMaxExact));
    if (const auto* real = std::get_if<double>(&value)) dims.push_back(real_dim(name, *real));
    if (const auto* flag = std::get_if<bool>(&value)) dims.push_back(flag_dim(name, *flag));
  }
  return dims;
}

TensorSpec tensor_from_json(const Json& json) {
  const std::map<std::string, Role> roles{
      {"input", Role::input}, {"weight", Role::weight}, {"output", Role::output}, {"state", Role::state}};
  const std::string name = json.at("name");
  const auto dtype = find_dtype(json.at("dtype").get<std::string>());
  if (!dtype)
    throw UsageError("tensor ", name, " is ", json.at("dtype").get<std::string>(),
                     ", which is no dtype of kbench");
  // The problem draws its own values, and its oracle measures the tolerances.
  TensorSpec spec{name, *dtype, json.at("extents").get<Extents>(), roles.at(json.at("role")), uniform(0, 0)};
  spec.limit.has_open_elements = json.at("has_open_elements");
  spec.limit.own_comparison = json.value("own_comparison", false);
  spec.touched_bytes = json.value("touched_bytes", 0.0);
  spec.strides = json.value("strides", Extents{});
  if (json.contains("range")) spec.range = {json["range"].at(0), json["range"].at(1), json["range"].at(2)};
  return spec;
}

OracleReport report_from_json(const Json& json) {
  OracleReport report{{}, fields_from_json(json.at("details")), json.at("warnings").get<Names>()};
  for (const auto& [name, limit] : json.at("limits").items())
    report.limits[name] = {
        .relative = limit.at("element"), .rms_fraction = limit.at("element"), .rel_l2 = limit.at("rel_l2")};
  if (const Json& stated = json.at("stated"); !stated.is_null()) {
    const Json& cap = stated.at("max_error_cap");
    report.stated = {stated.at("max_atol"), stated.at("max_rtol"), stated.at("required_matched_ratio"),
                     cap.is_null() ? HUGE_VAL : cap.get<double>()};
  }
  return report;
}

}  // namespace

Json find_problems(const std::string& python, const Names& paths, Names& notes) {
  Json found = ask_python(python, "problems", {{"paths", paths}});
  Json problems = std::move(found.at("problems"));
  notes = found.at("notes").get<Names>();
  std::map<std::string, int> uses;
  for (const Json& problem : problems) ++uses[lower(problem.at("name").get<std::string>())];
  Names taken;
  for (Json& problem : problems) {
    std::string name = problem.at("name");
    if (uses[lower(name)] > 1) {
      name = concat(Path(problem.at("path").get<std::string>()).parent_path().filename().string(), '.', name);
      problem.erase("selector");  // alone, it would have another name
    }
    name = replace_all(name, ",", "_");  // --kernel takes a list
    if (contains(taken, name)) throw UsageError("--problem has two problems named ", name);
    problem["name"] = taken.emplace_back(name);
  }
  return problems;
}

Problem problem_from_json(const Json& description) {
  try {
    Problem problem{.tensors = {},
                    .flops = description.at("flops"),
                    .stated_bytes = description.value("bytes", 0.0),
                    .is_work_known = description.at("is_work_known")};
    for (const Json& tensor : description.at("tensors")) problem.tensors.push_back(tensor_from_json(tensor));
    return settle(std::move(problem), description.at("is_checked"));
  } catch (const UsageError& error) {
    throw Unsupported(error.what());
  }
}

Family problem_family(const PythonHost& python, const Json& problem, bool in_worker) {
  // Requests only name the problem, since it may have thousands of workloads.
  const std::string name = problem.at("name");
  if (python.is_present()) python.request("add_problem", {{"problem", problem}});
  const auto oracle = [&python, name](const Call& call) {
    return report_from_json(python.request("oracle", {{"problem", name}, {"call", to_json(call)}}));
  };
  const auto draw_inputs = [&python, name](const Call& call, uint64_t draw) {
    python.request("draw", {{"problem", name}, {"call", to_json(call)}, {"number", draw}});
  };
  const auto sign_patterned_inputs = [&python, name](const Call& call) {
    python.request("sign_patterned_inputs", {{"problem", name}, {"call", to_json(call)}});
  };
  const auto compare = [&python, name](const Call& call) {
    python.request("compare", {{"problem", name}, {"call", to_json(call)}});
  };
  const auto [eager, compiled] = framework_implementations(python, {{"problem", name}});
  Family family{.name = name,
                .summary = "from " + problem.at("given").get<std::string>(),
                .dims = dims_of(problem),
                .describe = {},
                .oracle = oracle,
                .oracle_fp32 = {},
                .implementations = {eager, compiled},
                .default_impls = {compiled.name},
                .default_baseline = eager.name,
                .shape_table = dump_json(problem.at("shapes")),
                .compare = compare,
                .draw_inputs = draw_inputs,
                .sign_patterned_inputs = sign_patterned_inputs,
                .infers_ranges = !problem.value("declares_range", false),
                .may_zero_outputs = problem.at("format") == "definition"};
  if (!in_worker) return family;
  family.describe = [&python, name, known = std::make_shared<std::map<Names, Problem>>()](const Dims& dims,
                                                                                          std::string_view) {
    const Names key = assignments(dims);
    if (!known->contains(key))
      (*known)[key] =
          problem_from_json(python.request("describe", {{"problem", name}, {"dims", fields_to_json(dims)}}));
    return known->at(key);
  };
  return family;
}

}  // namespace kbench
