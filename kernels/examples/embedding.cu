// An embedding lookup: out (T,D) = table[ids]. It shows integer inputs, and a tensor of which a call touches
// little. Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

using kb::bf16;
using kb::DType;

kb::Problem describe(const kb::Call& call) {
  const int64_t tokens = call.size("T"), width = call.size("D"), vocabulary = call.size("V");
  // Without `touching`, the floor and the cold cache would count the whole table.
  const double rows_read = double(tokens) * double(width) * sizeof(bf16);
  return {.tensors = {kb::weight("table", DType::bf16, {vocabulary, width}).touching(rows_read),
                      kb::input("ids", DType::i64, {tokens}, kb::integers(0, vocabulary)),
                      kb::output("out", DType::bf16, {tokens, width})}};  // no limit means exact
}

// The definition. It reads and writes any dtype through views, on the GPU or the CPU.
void oracle(const kb::Call& call) {
  const int64_t width = call.size("D");
  const kb::Input table = call.in("table"), ids = call.in("ids");
  const kb::Output out = call.out("out");
  kb::for_each(call, call.size("T") * width,
               [=] KB_LAMBDA(int64_t i) { out.set(i, table[ids.integer(i / width) * width + i % width]); });
}

// A block for each token. Word is what a thread moves at a time.
template <class Word>
__global__ void gather(const Word* table, const int64_t* ids, Word* out, int words) {
  const Word* row = table + ids[blockIdx.x] * words;
  for (int i = threadIdx.x; i < words; i += blockDim.x) out[int64_t{blockIdx.x} * words + i] = row[i];
}

// `bind` finds the tensors once, untimed. Only the function that it returns is timed.
template <class Word>
kb::Launch bind(const kb::Call& call) {
  const auto* table = static_cast<const Word*>(call.tensor("table"));
  const auto* ids = call.tensor<int64_t>("ids");
  auto* out = static_cast<Word*>(call.tensor("out"));
  const int tokens = call.size("T"), words = call.size("D") * sizeof(bf16) / sizeof(Word);
  return [=, stream = call.stream()] { gather<<<tokens, 256, 0, stream>>>(table, ids, out, words); };
}

kb::Reason needs_whole_words(const kb::Call& call) {
  return call.size("D") % 8 == 0 ? nullptr : "D must be a multiple of 8";
}

constexpr const char* kShapes = R"([
  {"name": "tiny", "modes": "smoke", "T": 5, "D": 24, "V": 100},
  {"name": "llama3_8b", "modes": "headline full", "T": 1024, "D": 4096, "V": 128256}])";

// The first implementation is the baseline.
KBENCH_FAMILY(.name = "embedding", .dims = "T D V", .shapes = kShapes, .describe = describe, .oracle = oracle,
              .implementations = {
                  {.name = "by_element", .bind = bind<bf16>},
                  {.name = "by_16_bytes", .bind = bind<uint4>, .supports = needs_whole_words}})
