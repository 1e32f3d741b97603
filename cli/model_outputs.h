#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pixel_scale.h"
#include "stridewise/model.h"
#include "stridewise/tensor.h"

namespace stridewise::cli {

/// Each output's name, type and shape, and then its values if they are few, or else their range.
std::string summarise(const std::vector<Port>& ports, const std::vector<Tensor>& outputs);

/// Refuses a destination that is sure to fail, before any time is spent on a run.
void check_destination(const std::string& destination, const std::vector<Port>& ports);

/// Whether `destination` names a PNG or JPEG file.
bool is_picture(const std::string& destination);

/// Writes a .npy file for each output into the folder `destination`, all of them or none. If its
/// name ends in .npy, .png or .jpg, it is instead the file for the only output. `scale` says what
/// the floats of a picture mean; without one they are pixels already.
void write_outputs(const std::string& destination, const std::vector<Port>& ports,
                   const std::vector<Tensor>& outputs, const std::optional<PixelScale>& scale);

}  // namespace stridewise::cli
