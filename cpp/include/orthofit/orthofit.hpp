// Everything. Each topic's header also stands alone.
#pragma once

#include "orthofit/compiled/runtime.hpp"
#include "orthofit/exponentials.hpp"
#include "orthofit/fixed_rls.hpp"
#include "orthofit/geometry.hpp"
#include "orthofit/least_squares.hpp"
#include "orthofit/low_rank.hpp"
#include "orthofit/recursive.hpp"
#include "orthofit/regression.hpp"
#include "orthofit/separable.hpp"
#include "orthofit/sparse.hpp"
#include "orthofit/structured.hpp"
#include "orthofit/systems.hpp"
#include "orthofit/total_least_squares.hpp"
