// Reads how a node pads: Pad itself, a convolution that has taken one over, or any window.

#pragma once

#include "graph/operators/planner.h"
#include "stridewise/padding.h"

namespace stridewise::graph {

/// Where a node has Pad's inputs other than the data, which is always first.
struct PadInputs {
  int pads = 1;
  int value = 2;
  int axes = 3;
};

/// Pairs up a list of all the pads before, followed by all the pads after.
Pads paired_pads(const Integers& list, int64_t axis_count);

/// One entry for each axis of the data.
Pads read_pads(const NodePlanner& planner, const PadInputs& inputs);

AutoPad read_auto_pad(AttributeReader& attributes);

/// Throws unless the fill is left out, empty, or one element of the data's type.
void check_pad_value(const NodePlanner& planner, const PadInputs& inputs);

/// The element of a checked fill, or zero bits if it has none.
Scalar pad_value(const View& value, DType dtype);

}  // namespace stridewise::graph
