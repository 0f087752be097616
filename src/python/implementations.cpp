#include "python/implementations.h"

#include "base/embedded.h"

namespace kbench {
namespace {

class PythonResults : public ReturnedResults {
 public:
  PythonResults(const PythonHost& python, int64_t plan) : python_(&python), plan_(plan) {}

  Mark mark() override { return python_->request("mark", {{"plan", plan_}}); }
  void expect(Mark mark) override { python_->request("expect", {{"plan", plan_}, {"mark", mark}}); }
  void poison(uint8_t byte) override { python_->request("poison", {{"byte", byte}}); }
  void collect() override { python_->request("collect", {{"plan", plan_}}); }

  void poison_next_allocations() override { python_->request("poison_next_allocations", {{"plan", plan_}}); }

  std::vector<Allocation> list_allocations() override {
    std::vector<Allocation> allocations;
    for (const Json& one : python_->request("list_allocations", {{"plan", plan_}}))
      allocations.push_back({one.at("name"), one.at("bytes")});
    return allocations;
  }

  bool call_with_allocations(const std::vector<std::byte*>& addresses) override {
    Json numbers = Json::array();
    for (const std::byte* address : addresses) numbers.push_back(reinterpret_cast<uintptr_t>(address));
    return python_->request("call_with_allocations", {{"plan", plan_}, {"addresses", numbers}});
  }

 private:
  const PythonHost* python_;
  int64_t plan_;
};

// One copy's call. Python forgets it with this, since the copy's memory is about to go.
class BoundCall {
 public:
  BoundCall(const PythonHost& python, int64_t plan, const Call& call)
      : python_(&python), handle_(python.request("bind", {{"plan", plan}, {"call", to_json(call)}})) {}
  BoundCall(const BoundCall&) = delete;
  BoundCall& operator=(const BoundCall&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a worker whose Python still holds freed memory must end
  ~BoundCall() { python_->request("unbind", {{"launch", handle_}}); }

  void launch() const { python_->launch(handle_); }

 private:
  const PythonHost* python_;
  int64_t handle_;
};

}  // namespace

Implementation python_implementation(const PythonHost& python, const Json& spec) {
  const auto plan = [&python, spec](const Call& row) -> Plan {
    const Json planned = python.request("plan", {{"spec", spec}, {"call", to_json(row)}});
    const int64_t handle = planned.at("handle");
    const auto bind = [&python, handle](const Call& call) -> Launch {
      return [bound = std::make_shared<BoundCall>(python, handle, call)] { bound->launch(); };
    };
    const auto remarks = [&python, handle] {
      const Json report = python.request("report", {{"plan", handle}});
      return SideRemarks{fields_from_json(report.at("details")), report.at("warnings").get<Names>(),
                         report.at("on_failure")};
    };
    return {bind, fields_from_json(planned.at("details")), std::make_shared<PythonResults>(python, handle),
            [&python, handle] { python.request("enter", {{"plan", handle}}); }, remarks};
  };
  const auto needs = [&python, spec](const Call& call) {
    python.request("supports", {{"spec", spec}, {"call", to_json(call)}});
    return MemoryNeeds{};
  };
  return {.name = "",
          .summary = "",
          .plan = plan,
          .needs = needs,
          .precision = spec.value("precision", ""),
          .runs_on_cpu = true,
          .is_python = true};
}

std::array<Implementation, 2> framework_implementations(const PythonHost& python, Json spec) {
  spec["form"] = "framework";
  const auto make = [&](const char* name, const char* summary, bool compiles) {
    spec["compiles"] = compiles;
    Implementation implementation = python_implementation(python, spec);
    implementation.name = name;
    implementation.summary = summary;
    implementation.kind = ImplementationKind::framework;
    return implementation;
  };
  return {make("torch_eager", "PyTorch", false), make("torch_compile", "PyTorch under torch.compile", true)};
}

void add_framework_implementations(const PythonHost& python, Family& family) {
  const std::string path = concat("kernels/", family.name, "/pytorch.py");
  if (embedded_file(path).empty()) return;
  Names precisions;
  std::map<std::string, std::string> baselines;
  for (const Implementation& own : family.implementations) {
    add_unique(precisions, own.precision);
    if (!own.default_baseline.empty()) baselines[own.precision] = own.default_baseline;
  }
  if (contains(precisions, "fp32")) add_unique(precisions, "tf32");
  for (const std::string& precision : precisions) {
    const Json spec{
        {"text", embedded_file(path)}, {"path", concat("kbench:", path)}, {"precision", precision}};
    for (Implementation& added : framework_implementations(python, spec)) {
      if (precision != precisions.front()) added.name += "_" + precision;
      if (!precision.empty()) added.summary += ", in " + precision;
      added.default_baseline = baselines[precision];
      family.implementations.push_back(std::move(added));
    }
  }
}

}  // namespace kbench
