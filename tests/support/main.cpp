#include "base/process.h"
#include "cli/commands.h"
#include "support/fake_device.h"
#include "support/toy_family.h"

int main(int argc, char** argv) {
  using namespace kbench;
  constexpr int kCards = 2;
  const auto open = [](int ordinal) {
    if (ordinal >= kCards) throw NoDevice("there is no GPU ", ordinal);
    auto device = std::make_unique<testing::FakeDevice>();
    device->card.uuid += concat('-', ordinal);
    if (const std::string name = environment_variable("TOY_CARD"); !name.empty()) device->card.name = name;
    return device;
  };
  return run_cli({argv, argv + argc}, {{testing::toy_family()}, [] { return kCards; }, open});
}
