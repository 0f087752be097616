#include "results/result_json.h"

#include <algorithm>

#include "results/model_speedup.h"

namespace kbench {
namespace {

// Each visit_fields lists a struct's JSON fields once, for both directions.
template <class Visit>
void visit_fields(ErrorSummary& error, const Visit& visit) {
  visit("max_abs", error.max_abs);
  visit("mean_abs", error.mean_abs);
  visit("p99_abs", error.p99_abs);
  visit("max_rel", error.max_rel);
  visit("p99_rel", error.p99_rel);
  visit("rel_l2", error.rel_l2);
  visit("cosine", error.cosine);
}

template <class Visit>
void visit_fields(KernelTime& kernel, const Visit& visit) {
  visit("name", kernel.name);
  visit("count", kernel.count);
  visit("total_us", kernel.total_us);
}

template <class Visit>
void visit_fields(KernelSpan& span, const Visit& visit) {
  visit("name", span.name);
  visit("start_us", span.start_us);
  visit("end_us", span.end_us);
}

template <class Visit>
void visit_fields(KernelLaunch& launch, const Visit& visit) {
  visit("name", launch.name);
  visit("count", launch.count);
  visit("grid", launch.grid);
  visit("block", launch.block);
  visit("registers", launch.registers);
  visit("shared_bytes", launch.shared_bytes);
  visit("local_bytes", launch.local_bytes);
  visit("occupancy", launch.occupancy);
  visit("occupancy_limit", launch.occupancy_limit);
  visit("waves", launch.waves);
}

template <class Visit>
void visit_fields(KernelCounters& counters, const Visit& visit) {
  visit("name", counters.name);
  visit("values", counters.values);
}

template <class Visit>
void visit_fields(WrongElements& wrong, const Visit& visit) {
  visit("tensor", wrong.tensor);
  visit("where", wrong.where);
  visit("cell", wrong.cell);
  visit("map", wrong.map);
}

template <class Visit>
void visit_fields(Ruling& ruling, const Visit& visit) {
  visit("row", ruling.row);
  visit("verdict", ruling.verdict);
  visit("note", ruling.note);
  visit("fails", ruling.fails);
}

template <class Visit>
void visit_fields(Gate& gate, const Visit& visit) {
  visit("exit_status", gate.exit_status);
  visit("rulings", gate.rulings);
}

template <class Visit>
void visit_fields(Card& card, const Visit& visit) {
  visit("name", card.name);
  visit("uuid", card.uuid);
  visit("host", card.host);
}

// A row's fields that are left out when empty.
template <class Visit>
void visit_fields(Row& row, const Visit& visit) {
  visit("default_timer", row.default_timer);
  visit("baseline_kind", row.baseline_kind);
  visit("best_baseline", row.best_baseline);
  for (const auto& [prefix, side] : {std::pair{"", &row.kernel_side}, {"baseline_", &row.baseline_side}}) {
    const std::string start = prefix;
    visit(start + "precision", side->precision);
    visit(start + "error", side->error);
    visit(start + "bits_repeat", side->bits_repeat);
    visit(start + "launches", side->launches);
    visit(start + "breakdown", side->breakdown);
    visit(start + "timeline", side->timeline);
  }
  visit("wrong_elements", row.wrong_elements);
  visit("shrunk_repro", row.shrunk_repro);
  visit("counters", row.counters);
  visit("findings", row.findings);
  visit("dump_error", row.dump_error);
  visit("kernelbench_passes", row.kernelbench_passes);
  visit("unchecked", row.unchecked);
  visit("fails_harder_input", row.fails_harder_input);
  visit("card", row.card);
}

template <class T>
concept HasFields = requires(T& value) { visit_fields(value, [](const std::string&, auto&) {}); };

template <class T>
Json encode_value(T& value) {
  Json json;
  if constexpr (HasFields<T>) {
    visit_fields(value, [&](const std::string& key, auto& field) { json[key] = encode_value(field); });
  } else if constexpr (std::is_enum_v<T>) {
    json = name_of(value);
  } else if constexpr (std::is_same_v<T, Details>) {
    json = fields_to_json(value);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) json = encode_value(*value);
  } else if constexpr (requires { value.emplace_back(); }) {
    for (auto& item : value) json.push_back(encode_value(item));
  } else {
    json = value;
  }
  return json;
}

template <class T>
void decode_value(const Json& json, T& value) {
  if constexpr (HasFields<T>) {
    visit_fields(value, [&](const std::string& key, auto& field) { decode_value(json.at(key), field); });
  } else if constexpr (std::is_enum_v<T>) {
    value = parse_enum<T>(json.get<std::string>());
  } else if constexpr (std::is_same_v<T, Details>) {
    value = fields_from_json(json);
  } else if constexpr (requires { value.has_value(); }) {
    decode_value(json, value.emplace());
  } else if constexpr (requires { value.emplace_back(); }) {
    for (const Json& item : json) decode_value(item, value.emplace_back());
  } else {
    json.get_to(value);
  }
}

Json stats_json(const Samples& samples) {
  const auto [least, most] = std::ranges::minmax(samples);
  return {{"mean", mean(samples)}, {"min", least}, {"max", most}, {"samples", samples}};
}

void add_timing(const Timing& timing, Json& json) {
  json["kernel_us"] = timing.kernel_us();
  json["baseline_us"] = timing.baseline_us();
  json["speedup"] = timing.speedup();
  if (const auto& interval = timing.interval) json["speedup_ci"] = {interval->low, interval->high};
  if (timing.has_floor()) {
    json["floor_us"] = timing.floor_us;
    json["bound"] = name_of(timing.bound);
    json["gbps"] = timing.gbps();
    json["tflops"] = timing.tflops();
    json["bytes"] = timing.bytes;
    json["flops"] = timing.flops;
  }
  json["kernel_stats"] = stats_json(timing.kernel);
  json["baseline_stats"] = stats_json(timing.baseline);
}

Timing timing_from_json(const Json& json) {
  Timing timing{json.at("kernel_stats").at("samples").get<Samples>(),
                json.at("baseline_stats").at("samples").get<Samples>(),
                {},
                json.value("floor_us", 0.0),
                parse_enum<Bound>(json.value("bound", "launch")),
                json.value("bytes", 0.0),
                json.value("flops", 0.0)};
  if (timing.kernel.empty() || timing.kernel.size() != timing.baseline.size() ||
      std::ranges::min(timing.kernel) <= 0 || std::ranges::min(timing.baseline) <= 0) {
    throw UsageError("a row's samples must be positive, and as many for the kernel as for the baseline");
  }
  if (json.contains("speedup_ci"))
    timing.interval = Interval{json["speedup_ci"].at(0), json["speedup_ci"].at(1)};
  if (timing.interval && !(timing.interval->low > 0 && timing.interval->low <= timing.interval->high))
    throw UsageError("a row's speedup_ci must be positive and in order");
  return timing;
}

}  // namespace

Json to_json(const Case& spec) {
  Json json = {{"kernel", spec.kernel},
               {"shape", spec.shape},
               {"dims", fields_to_json(spec.dims)},
               {"impl", spec.impl},
               {"baseline", spec.baseline},
               {"timer", name_of(spec.timer)},
               {"cache", name_of(spec.cache)},
               {"repro", spec.repro}};
  if (!spec.default_dims.empty()) json["default_dims"] = spec.default_dims;
  if (spec.from_problem) json["from_problem"] = true;
  if (spec.pass != Pass::forward) json["pass"] = name_of(spec.pass);
  if (spec.calls > 0) json["calls"] = spec.calls;
  if (spec.share > 0) json["share"] = spec.share;
  return json;
}

Case case_from_json(const Json& json) {
  Case spec{json.at("kernel"),
            json.at("shape"),
            fields_from_json(json.at("dims")),
            json.at("impl"),
            json.at("baseline"),
            parse_enum<Timer>(json.at("timer").get<std::string>()),
            parse_enum<Cache>(json.at("cache").get<std::string>()),
            json.value("repro", "")};
  spec.default_dims = json.value("default_dims", Names{});
  spec.pass = parse_enum<Pass>(json.value("pass", "forward"));
  spec.calls = json.value("calls", int64_t{0});
  spec.share = json.value("share", 0.0);
  spec.from_problem = json.value("from_problem", false);
  return spec;
}

Json to_json(Row row) {
  Json json = to_json(row.spec);
  json.erase("repro");
  json["status"] = name_of(row.status);
  if (row.status != Status::ok) json["message"] = row.message;
  if (row.timing) add_timing(*row.timing, json);
  visit_fields(row, [&](const std::string& key, auto& field) {
    Json value = encode_value(field);
    const bool is_blank = value.is_string() && value.template get_ref<const std::string&>().empty();
    if (!value.is_null() && !is_blank) json[key] = std::move(value);
  });
  json["warnings"] = row.warnings;
  json["details"] = fields_to_json(row.details);
  json["repro"] = row.spec.repro;
  return json;
}

Row row_from_json(const Json& json) {
  Row row{.spec = case_from_json(json),
          .status = parse_enum<Status>(json.at("status").get<std::string>()),
          .message = json.value("message", ""),
          .warnings = json.value("warnings", Names{}),
          .details = fields_from_json(json.value("details", Json::object()))};
  if (row.status == Status::ok && json.contains("kernel_us")) row.timing = timing_from_json(json);
  visit_fields(row, [&](const std::string& key, auto& field) {
    if (const auto found = json.find(key); found != json.end()) decode_value(*found, field);
  });
  return row;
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
  if (std::optional<Gate> gate = result.gate) {
    json["gate"] = encode_value(gate);
    if (gate->accepted) json["gate"]["accepted"] = true;
  }
  if (const auto speedups = model_speedups(result.rows); !speedups.empty())
    json["model_speedups"] = to_json(speedups);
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
  if (json.contains("gate")) {
    decode_value(json["gate"], result.gate.emplace());
    result.gate->accepted = json["gate"].value("accepted", false);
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
