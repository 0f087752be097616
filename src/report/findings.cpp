// Each rule guesses the share of a kernel's time that its cause takes. The guesses only put findings in
// order, so no sentence quotes them.
#include "report/findings.h"

#include <algorithm>

namespace kbench {
namespace {

constexpr double kSectorBytes = 32;
constexpr double kMinShare = 0.15;

struct Finding {
  double share = 0;
  std::string text{};
};

// One kernel of a row.
struct Evidence {
  const Row& row;
  const DeviceInfo& device;
  const KernelLaunch& launch;
  const Details* counters;

  // Zero where it was not counted.
  double operator[](const std::string& name) const {
    return counters == nullptr || counters->find(name) == nullptr ? 0 : counters->real(name);
  }
  // With no counters, it could as well be so as not.
  double waiting_for_memory() const {
    return counters == nullptr ? 0.5 : (*this)["stall_long_scoreboard"] + (*this)["stall_lg_throttle"];
  }
  // Lanes that read one address still take a whole sector.
  double wasted_sectors(const std::string& access) const {
    return std::max(0.0, (*this)[access + "_sectors"] - std::max((*this)[access + "_bytes"] / kSectorBytes,
                                                                 (*this)[access + "_requests"]));
  }
  double all_sectors() const {
    return std::max((*this)["load_sectors"] + (*this)["store_sectors"] + (*this)["local_sectors"], 1.0);
  }
  // Over the compulsory bytes of the whole call.
  double times_compulsory(const std::string& name) const { return (*this)[name] / row.timing->bytes; }
};

Finding uncoalesced(const Evidence& seen) {
  const std::string access = seen.wasted_sectors("load") >= seen.wasted_sectors("store") ? "load" : "store";
  const double sectors = seen[access + "_sectors"];
  if (2 * seen.wasted_sectors(access) <= sectors) return {};
  return {
      seen.waiting_for_memory() * seen.wasted_sectors(access) / seen.all_sectors(),
      concat("Uncoalesced ", access, "s: a request touches ", fixed(sectors / seen[access + "_requests"], 1),
             " sectors and uses ", percent(seen[access + "_bytes"] / kSectorBytes / sectors),
             " of their bytes. Give neighbouring threads neighbouring addresses.")};
}

// Shared memory serves one wavefront a cycle.
Finding bank_conflicts(const Evidence& seen) {
  if (4 * seen["bank_conflicts"] <= seen["shared_wavefronts"]) return {};
  return {seen["bank_conflicts"] / seen["sm_cycles"],
          concat("Bank conflicts: ", percent(seen["bank_conflicts"] / seen["shared_wavefronts"]),
                 " of shared memory's wavefronts are replays. Pad each row by one access, or swizzle.")};
}

Finding spills(const Evidence& seen) {
  if (!seen.launch.spills()) return {};
  const double traffic = seen["local_sectors"] / seen.all_sectors();
  return {seen.waiting_for_memory() * (seen.counters == nullptr ? 1 : traffic),
          concat("Spills: each thread keeps ", seen.launch.local_bytes, " bytes in local memory",
                 seen.counters == nullptr ? ""
                                          : concat(", which is ", percent(traffic), " of its memory traffic"),
                 ". Use a smaller tile or allow more registers, and index arrays only by constants.")};
}

Finding too_few_blocks(const Evidence& seen) {
  return {1 - static_cast<double>(seen.launch.blocks()) / seen.device.multiprocessors,
          concat("Too few blocks: ", seen.launch.blocks(), " for ", seen.device.multiprocessors,
                 " SMs, so the rest are idle. Use smaller tiles, or split the work further.")};
}

// A kernel that keeps the tensor cores or the memory busy needs no more warps.
Finding low_occupancy(const Evidence& seen) {
  constexpr double kEnough = 0.5;
  const KernelLaunch& launch = seen.launch;
  if (launch.waves < 1 || seen["tensor_utilisation"] > 0.05 || seen["dram_utilisation"] > 0.7) return {};
  const std::string advice =
      launch.occupancy_limit == "shared memory"
          ? concat("A block takes ", launch.shared_bytes, " bytes: take less")
      : launch.occupancy_limit == "registers"
          ? concat("A thread takes ", launch.registers, ": cap them with __launch_bounds__")
          : concat("A block has ", launch.threads(), " threads: give it more");
  return {seen.waiting_for_memory() * (1 - launch.occupancy / kEnough),
          concat("Low occupancy: ", percent(launch.occupancy), ", held down by ", launch.occupancy_limit,
                 ", is too few warps to hide memory's latency. ", advice, ".")};
}

Finding dram_rereads(const Evidence& seen) {
  const double times = seen.times_compulsory("dram_bytes");
  if (times < 1.5) return {};
  return {seen["dram_utilisation"] * (1 - 1 / times),
          concat("Data is read many times from DRAM: ", human_bytes(seen["dram_bytes"]), " move, ",
                 fixed(times, 1),
                 " times the compulsory bytes. Fuse the passes, or order the work so that data is reused "
                 "while it is in L2.")};
}

Finding cache_rereads(const Evidence& seen) {
  const double times = seen.times_compulsory("load_bytes");
  if (times < 8 || dram_rereads(seen).share > kMinShare) return {};
  return {
      seen.waiting_for_memory() * (seen["load_sectors"] - seen.wasted_sectors("load")) / seen.all_sectors(),
      concat("Little reuse: threads load ", fixed(times, 0),
             " times the compulsory bytes through the caches, and wait for them ",
             percent(seen.waiting_for_memory()),
             " of the time. Keep larger tiles in shared memory or registers.")};
}

Finding shared_memory_bound(const Evidence& seen) {
  const double busy = (seen["shared_wavefronts"] - seen["bank_conflicts"]) / std::max(seen["sm_cycles"], 1.0);
  if (busy < 0.6) return {};
  return {busy * 0.75, concat("Shared memory is the bound: it is busy in ", percent(busy),
                              " of cycles. Let each thread compute a tile of results in registers.")};
}

// Tensor cores gain only the time that no fault takes.
Finding no_tensor_cores(const Evidence& seen) {
  constexpr double kMinIntensity = 16;  // FLOPs a byte, under which the CUDA cores keep up with memory
  const Timing& timing = *seen.row.timing;
  const Value* unit = seen.row.details.find("unit");
  const bool could_use_them =
      unit != nullptr && to_text(*unit) == "tensor cores" && timing.flops > kMinIntensity * timing.bytes;
  // The counter reads up to 1% with no matrix instruction at all.
  const bool are_idle = seen.counters != nullptr && seen.counters->find("tensor_utilisation") != nullptr &&
                        seen["tensor_utilisation"] < 0.015;
  if (!could_use_them || !are_idle) return {};
  double faults = 0;
  for (const auto rule : {uncoalesced, bank_conflicts, spills, too_few_blocks})
    faults = std::max(faults, rule(seen).share);
  return {1 - faults,
          concat("No tensor cores: they are idle, and this work could run on them. It runs at ",
                 significant(timing.tflops(), 3), " TFLOP/s. Multiply with wmma, mma.sync or wgmma.")};
}

Finding main_stall(const Evidence& seen) {
  std::pair<double, std::string> worst;
  for (const auto& [name, value] : seen.counters == nullptr ? Details{} : *seen.counters) {
    if (name.starts_with("stall_")) worst = std::max(worst, {seen[name], name.substr(name.find('_') + 1)});
  }
  if (worst.second.empty()) return {};
  return {worst.first,
          concat(" Its warps stall most on ", worst.second, ", ", percent(worst.first), " of the time.")};
}

std::vector<Evidence> gather(const Row& row, const DeviceInfo& device) {
  std::vector<Evidence> kernels;
  for (const KernelLaunch& launch : row.kernel_side.launches) {
    const auto counted = std::ranges::find(row.counters, launch.name, &KernelCounters::name);
    kernels.push_back({row, device, launch, counted == row.counters.end() ? nullptr : &counted->values});
  }
  return kernels;
}

}  // namespace

Names find_causes(const Row& row, const DeviceInfo& device) {
  constexpr size_t kMaxFindings = 3;
  constexpr double kAtTheFloor = 0.9;
  const double reached = row.timing->floor_us / row.timing->kernel_us();
  const std::string standing = !row.timing->has_floor() ? "it has no floor to be held against"
                                                        : concat("it runs at ", percent(reached), " of its ",
                                                                 name_of(row.timing->bound), " floor");
  if (reached >= kAtTheFloor) return {concat("Nothing to gain: ", standing, ".")};

  const std::vector<Evidence> kernels = gather(row, device);
  const auto time_of = [&](const Evidence& seen) { return row.counters.empty() ? 1 : seen["duration_us"]; };
  double all_time = 0;
  for (const Evidence& seen : kernels) all_time += time_of(seen);
  std::vector<Finding> findings;
  Finding stall;
  for (const Evidence& seen : kernels) {
    for (const auto rule : {no_tensor_cores, uncoalesced, bank_conflicts, spills, too_few_blocks,
                            low_occupancy, dram_rereads, cache_rereads, shared_memory_bound}) {
      const auto [share, text] = rule(seen);
      const double of_call = share * time_of(seen) / all_time;
      if (of_call >= kMinShare)
        findings.push_back(
            {of_call, kernels.size() > 1 ? concat(text, " (", printable(seen.launch.name), ")") : text});
    }
    if (2 * time_of(seen) > all_time) stall = main_stall(seen);
  }
  if (findings.empty()) return {concat("No one cause stands out: ", standing, ".", stall.text)};
  std::ranges::stable_sort(findings, std::greater(), &Finding::share);
  Names sentences;
  for (const Finding& finding : findings) {
    if (sentences.size() < kMaxFindings) add_unique(sentences, finding.text);
  }
  return sentences;
}

}  // namespace kbench
