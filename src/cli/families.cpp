// The one list of families.
#include "cli/families.h"

#include "conv1d/conv1d.h"
#include "core/embedded.h"
#include "fp8_cast/fp8_cast.h"
#include "fp8_mlp/fp8_mlp.h"
#include "geglu/geglu.h"
#include "gemm/gemm.h"
#include "relax/relax.h"

namespace kbench {

Families built_in_families() {
  Families families{conv1d::family(),  geglu::family(), fp8_cast::family(),
                    fp8_mlp::family(), gemm::family(),  relax::family()};
  for (Family& family : families) family.shape_table = embedded_file(concat("shapes/", family.name, ".json"));
  return families;
}

}  // namespace kbench
