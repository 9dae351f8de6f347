#include "core/svd.hpp"

namespace orthofit {

template Svd<Complex> svd(const Matrix<Complex>&, Vectors, Vectors);

}  // namespace orthofit
