// Parameters that mean the same in every command that has them.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "stridewise/dtype.h"
#include "stridewise/padding.h"
#include "stridewise/scalar.h"

namespace stridewise::cli {

Parameter output_parameter(std::string& path);
Parameter model_parameter(std::string& path);
Parameter inputs_parameter(std::vector<std::string>& inputs);
Parameter shapes_parameter(std::vector<std::string>& shapes);
Parameter pads_parameter(std::vector<int64_t>& pads);
Parameter mode_parameter(PadMode& mode);
Parameter value_parameter(Scalar& value);
Parameter precision_parameter(DType& precision);
Parameter strict_parameter(bool& strict);
Parameter threads_parameter();
Parameter dtype_parameter(std::optional<DType>& dtype);

/// Refuses a `--dtype` that no input turned out to have, since its user expects some effect.
void check_dtype_was_used(std::optional<DType> dtype, const std::vector<DType>& input_types);

/// Refuses a file that cannot be written, before any time is spent on its contents.
void check_output(const std::string& path);

}  // namespace stridewise::cli
