// The rules of --explain, on counters that were recorded on an H100.
#include "report/findings.h"

#include "results/result_file.h"
#include "support/rows.h"
#include "sweep/counters.h"

namespace kbench::testing {
namespace {

const Result& recorded() {
  static const Result result = read_result(KBENCH_FIXTURES "/explained_h100.json");
  return result;
}

Row recorded_row(const std::string& impl) {
  for (const Row& row : recorded().rows) {
    if (row.spec.impl == impl) return row;
  }
  throw std::invalid_argument("no row of " + impl + " was recorded");
}

std::string first_finding_of(const Row& row) { return find_causes(row, recorded().device).at(0); }

TEST(Findings, TheFirstNamesThePlantedCause) {
  for (const auto& [impl, cause] : {std::pair("planted_slow+CAUSE=uncoalesced", "Uncoalesced loads"),
                                    {"planted_slow+CAUSE=bank_conflicts", "Bank conflicts"},
                                    {"planted_slow+CAUSE=spills", "Spills"},
                                    {"planted_slow+CAUSE=few_blocks", "Too few blocks"},
                                    {"planted_slow+CAUSE=shared_memory", "held down by shared memory"},
                                    {"planted_slow+CAUSE=rereads", "many times from DRAM"},
                                    {"starter", "No tensor cores"},
                                    {"sgemm+STEP=1", "Uncoalesced loads"},
                                    {"sgemm+STEP=2", "Little reuse"},
                                    {"sgemm+STEP=3", "Shared memory is the bound"},
                                    {"sgemm+STEP=4", "No one cause stands out"}})
    EXPECT_TRUE(mentions(first_finding_of(recorded_row(impl)), cause));
}

TEST(Findings, AKernelAtItsFloorHasNothingToGainWhateverItsCounters) {
  Row row = recorded_row("planted_slow+CAUSE=uncoalesced");
  row.timing->floor_us = 0.95 * row.timing->kernel_us();
  EXPECT_EQ(find_causes(row, recorded().device),
            Names{"Nothing to gain: it runs at 95% of its memory floor."});
}

TEST(Findings, LaunchesAloneStillShowSomeCauses) {
  for (const auto& [planted, cause] : {std::pair("spills", "Spills"),
                                       {"few_blocks", "Too few blocks"},
                                       {"shared_memory", "Low occupancy"}}) {
    Row row = recorded_row(concat("planted_slow+CAUSE=", planted));
    row.counters.clear();
    EXPECT_TRUE(mentions(first_finding_of(row), cause));
  }
}

TEST(Counters, AddUpOverLaunchesAndAverageOverTime) {
  const auto kernels = parse_counters(R"log(==PROF== Connected to process 7
"ID","Kernel Name","Block Size","gpu__time_duration.sum","dram__bytes_read.sum","sm__warps_active.avg.pct_of_peak_sustained_active"
"","","","ns","byte","%"
"0","_Z4gatePf","(32, 1, 1)","1,000","2,816","20"
"1","_Z4gatePf","(32, 1, 1)","3,000","1,000,000","60"
)log");
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_EQ(kernels.front().name, "gate");
  EXPECT_EQ(kernels.front().values.real("dram_bytes"), 1'002'816);
  EXPECT_DOUBLE_EQ(kernels.front().values.real("achieved_occupancy"), 0.5);
  EXPECT_EQ(kernels.front().values.find("tensor_utilisation"), nullptr);
  EXPECT_THROW(parse_counters("==ERROR== Failed to initialize the profiler"), Unsupported);
}

TEST(Counters, AnRtx5090NamesItsDramBytesOtherwise) {
  const auto kernels = parse_counters(R"log(
"ID","Kernel Name","gpu__time_duration.sum","dram__bytes_op_read.sum","dram__bytes_op_write.sum"
"","","ns","byte","byte"
"0","_Z4gatePf","1,000","2,000","500"
)log");
  EXPECT_EQ(kernels.at(0).values.real("dram_bytes"), 2'500);
}

}  // namespace
}  // namespace kbench::testing
