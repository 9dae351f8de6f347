// Everything. Each topic's header also stands alone.
#pragma once

#include "orthofit/compiled/runtime.hpp"
#include "orthofit/fixed_rls.hpp"
#include "orthofit/least_squares.hpp"
#include "orthofit/recursive.hpp"
