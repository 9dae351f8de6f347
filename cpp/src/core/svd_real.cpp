#include "core/svd.hpp"

namespace orthofit {

template Svd<double> svd(const Matrix<double>&, Vectors, Vectors);

}  // namespace orthofit
