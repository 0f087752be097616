#include "support/toy_family.h"

#include <algorithm>
#include <csignal>
#include <iostream>
#include <set>
#include <thread>

#include "base/process.h"
#include "support/fake_device.h"

namespace kbench::testing {
namespace {

struct Operands {
  int64_t n;
  float* x;
  float* out;
  float* total;
  float* workspace;
};

using Body = std::function<void(const Operands&)>;

void compute(const Operands& a) {
  for (int64_t i = 0; i < a.n; ++i) {
    a.out[i] = 2 * a.x[i];
    a.total[i] += a.x[i];
  }
}

Body compute_then(const Body& after) {
  return [after](const Operands& a) {
    compute(a);
    after(a);
  };
}

// Each row gets its own copy of `body`, and so of anything that it remembers.
Implementation toy(const std::string& name, const Body& body, double microseconds = 4) {
  const auto plan = [=](const Call&) -> Plan {
    return {[microseconds, shared = std::make_shared<Body>(body)](const Call& call) -> Launch {
      const Operands arguments{call.size("N"), call.tensor<float>("x"), call.tensor<float>("out"),
                               call.tensor<float>("total"), call.workspace<float>()};
      return [=] {
        spend_us(microseconds);
        (*shared)(arguments);
      };
    }};
  };
  return {.name = name, .summary = name, .plan = plan, .needs = [](const Call&) {
            return MemoryNeeds{.workspace = sizeof(float)};
          }};
}

std::vector<Implementation> wrong_implementations() {
  using A = const Operands&;
  return {toy("does_nothing", [](A) {}),
          toy("skips_tail", [](A a) { compute({a.n - 1, a.x, a.out, a.total, a.workspace}); }),
          toy("writes_zeros", compute_then([](A a) { std::fill_n(a.out, a.n, 0.0F); })),
          toy("writes_nan", compute_then([](A a) { a.out[3] = NAN; })),
          toy("one_wrong", compute_then([](A a) { a.out[a.n / 2] += 0.01F; })),
          toy("writes_before", compute_then([](A a) { a.out[-1] = 0; })),
          toy("writes_past", compute_then([](A a) { a.out[a.n] = a.x[a.n]; })),
          toy("overruns_workspace", compute_then([](A a) { a.workspace[1] = 0; })),
          toy("changes_input", compute_then([](A a) { a.x[5] = 7; })),
          toy("wrong_state", compute_then([](A a) { a.total[2] += 1; })),
          toy("needs_zeroed_workspace", compute_then([](A a) { a.out[0] += *a.workspace; })),
          toy("low_precision", compute_then([](A a) {
                for (int64_t i = 0; i < a.n; ++i)
                  a.out[i] = static_cast<float>(round_to(DType::f16, a.out[i]));
              })),
          toy("first_call_only",
              [called = false](A a) mutable {
                if (!std::exchange(called, true)) compute(a);
              }),
          toy("caches_by_pointer", [seen = std::map<float*, std::vector<float>>()](A a) mutable {
            compute(a);
            std::ranges::copy(seen.try_emplace(a.x, a.out, a.out + a.n).first->second, a.out);
          })};
}

std::vector<Implementation> unruly_implementations() {
  using A = const Operands&;
  const auto sleep = [](int milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  };
  constexpr int kStrayCall = 16;
  Implementation picky = toy("picky", compute);
  picky.needs = [](const Call&) -> MemoryNeeds { throw Unsupported("N must be prime"); };
  return {picky, toy("too_fast", compute, 0.1),
          // Jitters a little, and one of its timed calls takes ten times as long.
          toy(
              "strays",
              [calls = 0](A a) mutable {
                compute(a);
                spend_us(++calls == kStrayCall ? 40 : 0.002 * (calls % 7));
              },
              4 * slowdown("TOY_KERNEL_SLOWDOWN")),
          toy("prints", compute_then([](A) { std::cout << "noise\n"; })),
          toy("dawdles", compute_then([=](A) { sleep(5); })), toy("hangs", [=](A) { sleep(1'000'000); }),
          toy("segfaults", [](A) { std::raise(SIGSEGV); }), toy("exits", [](A) { std::_Exit(0); }),
          toy("throws", [](A) { throw DeviceFault("an illegal memory access was encountered"); })};
}

Problem describe(const Dims& dims, std::string_view /*precision*/) {
  const Extents extents{dims.size("N")};
  const Distribution values = normal(0, dims.real("std"));
  return settle(
      {.tensors = {input("x", DType::f32, extents, values),
                   output("out", DType::f32, extents,
                          {.relative = 1e-3, .rms_fraction = 1e-3, .rel_l2 = 1e-5}),
                   {"total", DType::f32, extents, Role::state, values, {.ulps = 1, .rel_l2 = 1e-6}}},
       .flops = 2.0 * static_cast<double>(extents[0])});
}

OracleReport evaluate(const Call& call) {
  const Input x = call.in("x");
  const Input old_total = call.in("total");
  const Output out = call.out("out");
  const Output total = call.out("total");
  const int64_t count = call.dims().size("N");
  for (int64_t i = 0; i < count; ++i) {
    out.set(i, 2 * x[i]);
    total.set(i, old_total[i] + x[i]);
  }
  return {};
}

}  // namespace

Family toy_family() {
  Implementation tuned = toy("tuned", compute, 4 * slowdown("TOY_KERNEL_SLOWDOWN"));
  tuned.kind = ImplementationKind::tuned;
  Family family{.name = "toy",
                .summary = "doubles and accumulates",
                .dims = {size_dim("N"), real_dim("std", 1)},
                .describe = describe,
                .oracle = evaluate,
                .oracle_fp32 = evaluate,
                .implementations = {tuned, toy("reference", compute, 10 * slowdown("TOY_BASELINE_SLOWDOWN"))},
                .shape_table = R"([{"name": "small", "modes": "smoke headline", "N": 100},
                                   {"name": "large", "modes": "headline", "N": 2000}])"};
  for (const auto& more : {wrong_implementations(), unruly_implementations()}) {
    family.implementations.insert(family.implementations.end(), more.begin(), more.end());
  }
  return family;
}

}  // namespace kbench::testing
