#include "runner/floors.h"

#include "harness/floor.h"
#include "python/problems.h"

namespace kbench {
namespace {

Json floor_of(Device& device, const Problem& problem) {
  // A longer run of calls hides more of the cost of starting it, and takes longer to measure.
  const size_t bytes = bytes_read(problem) + bytes_written(problem);
  const int64_t calls =
      std::clamp<int64_t>(static_cast<int64_t>((size_t{1} << 30) / std::max<size_t>(bytes, 1)), 2, 64);
  const auto peak = PeakRate::for_problem(device, problem);
  const Floor floor =
      measure_floor(device, problem, {device.info().is_gpu ? Timer::graph : Timer::wall, calls}, Cache::cold,
                    peak ? std::optional(peak->at_rest()) : std::nullopt);
  return {{"us", floor.us}, {"bound", name_of(floor.bound)}};
}

}  // namespace

Json measure_floors(const Json& request, const Platform& platform) {
  const std::unique_ptr<Device> device = open_device(platform, request.at("ordinal"));
  Json floors = Json::array();
  for (const Json& description : request.at("problems")) {
    try {
      floors.push_back(floor_of(*device, problem_from_json(description)));
    } catch (const Unsupported&) {
      floors.push_back(nullptr);
    }
  }
  return {{"device", device->info().name}, {"floors", floors}};
}

}  // namespace kbench
