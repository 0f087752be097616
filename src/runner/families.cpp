// The one list of built-in families. They cross the C ABI as a user's family does.
#include "runner/families.h"

#include "attention/family.h"
#include "base/embedded.h"
#include "conv1d/family.h"
#include "fp8_cast/family.h"
#include "fp8_mlp/family.h"
#include "geglu/family.h"
#include "gemm/family.h"
#include "grouped_gemm/family.h"
#include "kbench/publish.h"
#include "loaders/abi.h"
#include "loaders/loader.h"
#include "norm/family.h"
#include "paged_decode/family.h"
#include "relax/family.h"
#include "softmax/family.h"
#include "w4a16/family.h"

namespace kbench {

Families built_in_families() {
  Families families;
  for (kb::Family family :
       {conv1d::family(), geglu::family(), fp8_cast::family(), fp8_mlp::family(), gemm::family(),
        relax::family(), kb::norm::family(), softmax::family(), kb::attention::family(),
        paged_decode::family(), w4a16::family(), grouped_gemm::family()}) {
    family.shapes = embedded_file(concat("shapes/", family.name, ".json"));
    families.push_back(assemble(import_family(kb::abi::publish(family))));
    // M, N and K alone mean gemm.
    families.back().has_shared_dims = family.name == "w4a16";
  }
  return families;
}

}  // namespace kbench
