// A few combinations of many channels, on which a search takes no more time than on a few channels.
//
// Every channel is a combination of the same n columns, plus noise. So the first n principal
// components hold all that tells where the modes are. They come from two steps of subspace
// iteration (Halko, Martinsson and Tropp, 2011), since only a start is wanted of them.
#pragma once

#include <optional>

#include "separable/channels.hpp"

namespace orthofit {

// For a basis of this many columns. Nothing if the channels are few, or their gaps differ widely.
std::optional<Channels> leading_components(const Channels& channels, Index columns);

}  // namespace orthofit
