#include "runner/cases.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

// What a plain `kbench` plans on a GPU.
struct PlainRun {
  PlainRun(int major, int minor) {
    const DeviceInfo card{
        .name = "card", .is_gpu = true, .major = major, .minor = minor, .multiprocessors = 108};
    const Catalogue catalogue = build_catalogue({built_in_families(), {}, {}}, {}, card);
    const std::vector<Case> cases = plan_cases(catalogue, {}, card);
    for (const Case& spec : cases) add_unique(impls[spec.kernel], spec.impl);
    notes = substitution_notes(catalogue, cases, {}, card);
  }

  std::map<std::string, Names> impls;
  Names notes;
};

TEST(OtherCards, MeasureWhatCanRunInPlaceOfTheHopperKernelsAndSaySo) {
  // An A100, a 4090 and a 5090.
  for (const auto& [major, minor] : {std::pair(8, 0), {8, 9}, {12, 0}}) {
    PlainRun run(major, minor);
    EXPECT_EQ(run.impls["softmax"], Names{"tuned"});
    EXPECT_EQ(run.impls["paged_decode"], Names{"tuned"});
    EXPECT_EQ(run.impls["gemm"], Names{"cublaslt"});
    EXPECT_EQ(run.impls["relax"], (Names{"reference", "reference_bf16"}));
    EXPECT_EQ(contains(run.impls["fp8_mlp"], "cublaslt"), 10 * major + minor >= 89);
    EXPECT_TRUE(contains(run.notes, "gemm: tuned cannot run on this GPU, so this measures cublaslt"));
  }
}

TEST(OtherCards, HopperKeepsItsOwn) {
  PlainRun run(9, 0);
  EXPECT_EQ(run.impls["gemm"], Names{"tuned"});
  EXPECT_EQ(run.impls["attention"], Names{"tuned"});
  for (const std::string& note : run.notes) EXPECT_EQ(note.find("this measures"), std::string::npos) << note;
}

TEST(OtherCards, PlainCodeStandsInForALibraryThatRefusesAShape) {
  const DeviceInfo hopper{.name = "card", .is_gpu = true, .major = 9, .multiprocessors = 132};
  RunOptions options;
  options.selection.shapes = {"attention_queries_without_keys"};
  const Catalogue catalogue = build_catalogue({built_in_families(), {}, {}}, {}, hopper);
  const std::vector<Case> cases = plan_cases(catalogue, options, hopper);
  ASSERT_EQ(cases.size(), 1);
  EXPECT_EQ(cases.front().baseline, "reference");
  EXPECT_EQ(substitution_notes(catalogue, cases, options, hopper),
            Names{"attention: the baseline is reference where cudnn cannot run (cuDNN takes no query that "
                  "sees no key)"});
  options.baselines = {"cudnn"};
  EXPECT_EQ(plan_cases(catalogue, options, hopper).front().baseline, "cudnn");
}

}  // namespace
}  // namespace kbench::testing
