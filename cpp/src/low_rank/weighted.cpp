#include "core/checks.hpp"
#include "low_rank/lra.hpp"

namespace orthofit {

LraSummary weighted_lra(MatrixView<const double>, const LraOptions&, const LraSink<double>&) {
  fail("lra takes no weights or missing entries yet");
}

Outcome weighted_scores(MatrixView<const double>, MatrixView<const double>,
                        VectorView<const double>, const NoiseModel&, bool, MatrixView<double>) {
  fail("transform takes no weights or missing entries yet");
}

}  // namespace orthofit
