#pragma once

#include <string>
#include <vector>

#include "stridewise/model.h"
#include "stridewise/tensor.h"

namespace stridewise::cli {

/// Each output's name, type and shape, and then its values if they are few, or else their range.
std::string summarise(const std::vector<Port>& ports, const std::vector<Tensor>& outputs);

/// Refuses a destination that is sure to fail, before any time is spent on a run.
void check_destination(const std::string& destination, const std::vector<Port>& ports);

/// Writes a .npy file for each output into the folder `destination`, all of them or none. If its
/// name ends in .npy or .png, it is instead the file for the only output.
void write_outputs(const std::string& destination, const std::vector<Port>& ports,
                   const std::vector<Tensor>& outputs);

}  // namespace stridewise::cli
