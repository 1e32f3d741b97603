// The kinds of parameter that operators have. Each is a function from what the C interface passes
// to what the engine takes, which refuses null and names the parameter in its errors.

#pragma once

#include <optional>
#include <vector>

#include "ascend/operators/call.h"
#include "stridewise/padding.h"

namespace stridewise::ascend::operators::parameter {

using Name = std::string_view;

Operand input(Call& call, const aclTensor* tensor, Name name);
Operand output(Call& call, aclTensor* tensor, Name name);
Operand in_place(Call& call, aclTensor* tensor, Name name);

std::optional<Operand> optional_input(Call& call, const aclTensor* tensor, Name name);
std::optional<Operand> optional_output(Call& call, aclTensor* tensor, Name name);

/// An optional input that training would also write, so that its pointer is not to const.
std::optional<Operand> optional_state(Call& call, aclTensor* tensor, Name name);

std::vector<Operand> inputs(Call& call, const aclTensorList* list, Name name);
std::vector<Operand> outputs(Call& call, aclTensorList* list, Name name);

/// The engine has no int4, so such codes travel as the bits of a 4-bit float.
inline constexpr DType half_byte = DType::float4_e2m1;

struct Codes {
  Operand tensor;
  aclDataType type;
};

/// An output that may also be int4.
Codes codes(Call& call, aclTensor* tensor, Name name);

Scalar scalar(Call& call, const aclScalar* number, Name name);
std::optional<Scalar> optional_scalar(Call& call, const aclScalar* number, Name name);

/// At most one for each axis.
Dims integers(Call& call, const aclIntArray* array, Name name);

/// A flat list of (before, after) pairs, in the order given.
Pads pairs(Call& call, const aclIntArray* array, Name name);

std::vector<float> floats(Call& call, const aclFloatArray* array, Name name);
std::string_view text(Call& call, const char* characters, Name name);
DType dtype(Call& call, aclDataType type, Name name);

/// How much precision the client would give up. Arithmetic keeps its types whatever this says.
struct CubeMath {
  bool is_strict;  ///< It would give up none, and so gets plain sums.
};

CubeMath cube_math(Call& call, int8_t type, Name name);

template <class T>
T value(Call& /*call*/, T given, Name /*name*/) {
  return given;
}

}  // namespace stridewise::ascend::operators::parameter
