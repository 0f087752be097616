#include "report/result_json.h"

#include <algorithm>

namespace kbench {
namespace {

constexpr std::array<std::pair<const char*, double ErrorSummary::*>, 7> kErrorFields{
    {{"max_abs", &ErrorSummary::max_abs},
     {"mean_abs", &ErrorSummary::mean_abs},
     {"p99_abs", &ErrorSummary::p99_abs},
     {"max_rel", &ErrorSummary::max_rel},
     {"p99_rel", &ErrorSummary::p99_rel},
     {"rel_l2", &ErrorSummary::rel_l2},
     {"cosine", &ErrorSummary::cosine}}};

constexpr std::array<std::pair<const char*, std::optional<int64_t> Settings::*>, 3> kCountFields{
    {{"warmup", &Settings::warmup}, {"iters", &Settings::iters}, {"rounds", &Settings::rounds}}};

constexpr std::array<std::pair<const char*, Names Settings::*>, 2> kListFields{
    {{"inputs", &Settings::input_files}, {"map", &Settings::input_mappings}}};

Json error_json(const ErrorSummary& error) {
  Json json;
  for (const auto& [name, field] : kErrorFields) json[name] = error.*field;
  return json;
}

std::optional<ErrorSummary> error_from_json(const Json& row, const char* key) {
  if (!row.contains(key)) return std::nullopt;
  ErrorSummary error;
  for (const auto& [name, field] : kErrorFields) error.*field = row.at(key).at(name);
  return error;
}

constexpr std::array<std::pair<const char*, std::vector<KernelTime> Row::*>, 2> kBreakdownFields{
    {{"breakdown", &Row::breakdown}, {"baseline_breakdown", &Row::baseline_breakdown}}};

Json stats_json(const Samples& samples) {
  const auto [least, most] = std::ranges::minmax(samples);
  return {{"mean", mean(samples)}, {"min", least}, {"max", most}, {"samples", samples}};
}

void add_timing(const Timing& timing, Json& json) {
  json["kernel_us"] = timing.kernel_us();
  json["baseline_us"] = timing.baseline_us();
  json["speedup"] = timing.speedup();
  if (const auto interval = timing.interval()) json["speedup_ci"] = {interval->low, interval->high};
  json["floor_us"] = timing.floor_us;
  json["bound"] = name_of(timing.bound);
  json["gbps"] = timing.gbps();
  json["tflops"] = timing.tflops();
  json["bytes"] = timing.bytes;
  json["flops"] = timing.flops;
  json["kernel_stats"] = stats_json(timing.kernel);
  json["baseline_stats"] = stats_json(timing.baseline);
}

Timing timing_from_json(const Json& json) {
  Timing timing{json.at("kernel_stats").at("samples").get<Samples>(),
                json.at("baseline_stats").at("samples").get<Samples>(),
                json.at("floor_us"),
                parse_enum<Bound>(json.at("bound").get<std::string>()),
                json.at("bytes"),
                json.at("flops")};
  if (timing.kernel.empty() || timing.kernel.size() != timing.baseline.size() ||
      std::ranges::min(timing.kernel) <= 0 || std::ranges::min(timing.baseline) <= 0) {
    throw UsageError("a row's samples must be positive, and as many for the kernel as for the baseline");
  }
  return timing;
}

}  // namespace

Json to_json(const Case& spec) {
  return {{"kernel", spec.kernel},
          {"shape", spec.shape},
          {"dims", fields_to_json(spec.dims)},
          {"impl", spec.impl},
          {"baseline", spec.baseline},
          {"timer", name_of(spec.timer)},
          {"cache", name_of(spec.cache)},
          {"repro", spec.repro}};
}

Case case_from_json(const Json& json) {
  return {json.at("kernel"),
          json.at("shape"),
          fields_from_json(json.at("dims")),
          json.at("impl"),
          json.at("baseline"),
          parse_enum<Timer>(json.at("timer").get<std::string>()),
          parse_enum<Cache>(json.at("cache").get<std::string>()),
          json.value("repro", "")};
}

Json to_json(const Row& row) {
  Json json = to_json(row.spec);
  json.erase("repro");
  json["status"] = name_of(row.status);
  if (row.status != Status::ok) json["message"] = row.message;
  if (!row.precision.empty()) json["precision"] = row.precision;
  if (!row.baseline_precision.empty()) json["baseline_precision"] = row.baseline_precision;
  if (row.timing) add_timing(*row.timing, json);
  if (row.error) json["error"] = error_json(*row.error);
  if (row.baseline_error) json["baseline_error"] = error_json(*row.baseline_error);
  for (const auto& [key, field] : kBreakdownFields) {
    for (const auto& [name, count, total_us] : row.*field) {
      json[key].push_back({{"name", name}, {"count", count}, {"total_us", total_us}});
    }
  }
  json["card"] = {{"name", row.card.name}, {"uuid", row.card.uuid}, {"host", row.card.host}};
  json["warnings"] = row.warnings;
  json["details"] = fields_to_json(row.details);
  json["repro"] = row.spec.repro;
  return json;
}

Row row_from_json(const Json& json) {
  Row row{.spec = case_from_json(json),
          .status = parse_enum<Status>(json.at("status").get<std::string>()),
          .message = json.value("message", ""),
          .precision = json.value("precision", ""),
          .baseline_precision = json.value("baseline_precision", ""),
          .error = error_from_json(json, "error"),
          .baseline_error = error_from_json(json, "baseline_error"),
          .warnings = json.value("warnings", Names{}),
          .details = fields_from_json(json.value("details", Json::object()))};
  if (row.status == Status::ok && json.contains("kernel_us")) row.timing = timing_from_json(json);
  if (json.contains("card"))
    row.card = {json["card"].at("name"), json["card"].at("uuid"), json["card"].at("host")};
  for (const auto& [key, field] : kBreakdownFields) {
    for (const Json& kernel : json.value(key, Json::array())) {
      (row.*field).push_back({kernel.at("name"), kernel.at("count"), kernel.at("total_us")});
    }
  }
  return row;
}

Json to_json(const Settings& settings) {
  Json json = {{"max_time", settings.max_time_s},
               {"seed", settings.seed},
               {"guard_bytes", settings.guard_bytes},
               {"check_only", settings.check_only},
               {"require_fused", settings.require_fused},
               {"breakdown", settings.breakdown},
               {"profile", settings.profile}};
  for (const auto& [name, field] : kCountFields) {
    if (const auto count = settings.*field) json[name] = *count;
  }
  for (const auto& [name, field] : kListFields) {
    if (!(settings.*field).empty()) json[name] = settings.*field;
  }
  if (!settings.dump_folder.empty()) json["dump"] = settings.dump_folder;
  return json;
}

Settings settings_from_json(const Json& json) {
  Settings settings;
  settings.max_time_s = json.value("max_time", settings.max_time_s);
  settings.seed = json.value("seed", settings.seed);
  settings.guard_bytes = json.value("guard_bytes", settings.guard_bytes);
  settings.check_only = json.value("check_only", false);
  settings.require_fused = json.value("require_fused", false);
  settings.breakdown = json.value("breakdown", false);
  settings.profile = json.value("profile", false);
  settings.dump_folder = json.value("dump", "");
  for (const auto& [name, field] : kListFields) settings.*field = json.value(name, Names{});
  for (const auto& [name, field] : kCountFields) {
    if (json.contains(name)) settings.*field = json.at(name).get<int64_t>();
  }
  return settings;
}

Json to_json(const DeviceInfo& device) {
  return {{"device", device.name},
          {"capability", {device.major, device.minor}},
          {"cuda", device.cuda},
          {"environment",
           {{"driver", device.driver},
            {"cublaslt", device.cublaslt},
            {"uuid", device.uuid},
            {"multiprocessors", device.multiprocessors},
            {"memory_bytes", device.memory_bytes},
            {"l2_bytes", device.l2_bytes}}}};
}

DeviceInfo device_from_json(const Json& json) {
  const Json& environment = json.at("environment");
  const int major = json.at("capability").at(0);
  return {.name = json.at("device"),
          .is_gpu = major > 0,
          .major = major,
          .minor = json.at("capability").at(1),
          .multiprocessors = environment.value("multiprocessors", 0),
          .memory_bytes = environment.value("memory_bytes", size_t{0}),
          .l2_bytes = environment.value("l2_bytes", size_t{0}),
          .uuid = environment.value("uuid", ""),
          .cuda = json.at("cuda"),
          .driver = environment.value("driver", ""),
          .cublaslt = environment.value("cublaslt", "")};
}

Json to_json(const Result& result) {
  Json json = {{"schema_version", kSchemaVersion}, {"complete", result.complete}};
  json.update(to_json(result.device));
  const Environment& environment = result.environment;
  json["environment"].update({{"kbench", environment.kbench},
                              {"commit", environment.commit},
                              {"host", environment.host},
                              {"started", environment.started},
                              {"command", environment.command}});
  json["settings"] = to_json(result.settings);
  if (const auto& shard = result.shard)
    json["shard"] = {{"index", shard->index}, {"count", shard->count}, {"sweep", shard->sweep}};
  json["rows"] = Json::array();
  for (const Row& row : result.rows) json["rows"].push_back(to_json(row));
  return json;
}

Result result_from_json(const Json& json) {
  const Json& environment = json.at("environment");
  Result result{device_from_json(json),
                {environment.at("kbench"), environment.at("commit"), environment.at("host"),
                 environment.at("started"), environment.at("command").get<Names>()},
                settings_from_json(json.value("settings", Json::object())),
                json.at("complete"),
                {}};
  if (json.contains("shard")) {
    result.shard = Shard{json["shard"].at("index"), json["shard"].at("count"), json["shard"].at("sweep")};
    if (!result.shard->is_valid()) throw UsageError("there is no shard ", result.shard->text());
  }
  for (const Json& row : json.at("rows").get_ref<const Json::array_t&>()) {
    Card& card = result.rows.emplace_back(row_from_json(row)).card;
    if (card.name.empty()) card = {result.device.name, result.device.uuid, result.environment.host};
  }
  return result;
}

std::string result_text(const Result& result) {
  const Json json = to_json(result);
  Names members;
  for (const auto& [key, value] : json.items()) {
    if (key != "rows") members.push_back(concat("  \"", key, "\": ", dump_json(value)));
  }
  Names rows;
  for (const Json& row : json.at("rows")) rows.push_back("\n    " + dump_json(row));
  return concat("{\n", join(members, ",\n"), ",\n  \"rows\": [", join(rows, ","), "\n  ]\n}\n");
}

}  // namespace kbench
