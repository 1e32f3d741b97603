// The kinds of parameter that operators have. Each is a function from what the C interface passes
// to what the engine takes, which refuses null and names the parameter in its errors.

#pragma once

#include <optional>
#include <vector>

#include "ascend/operators/call.h"
#include "stridewise/backward.h"
#include "stridewise/padding.h"

namespace stridewise::ascend::operators::parameter {

using Name = std::string_view;

Operand input(Call& call, const aclTensor* tensor, Name name);
Operand output(Call& call, aclTensor* tensor, Name name);
Operand in_place(Call& call, aclTensor* tensor, Name name);

/// An output that clients declare as const.
Operand const_output(Call& call, const aclTensor* tensor, Name name);

/// An input that may also be int4, or be labelled FRACTAL_NZ though its layout is plain.
Operand matrix(Call& call, const aclTensor* tensor, Name name);

/// An input for a feature that is not supported, which must be null.
struct Absent {};
Absent absent(Call& call, const aclTensor* tensor, Name name);

OptionalOperand optional_input(Call& call, const aclTensor* tensor, Name name);
OptionalOperand optional_output(Call& call, aclTensor* tensor, Name name);

/// An optional input that training also writes.
OptionalOperand optional_state(Call& call, aclTensor* tensor, Name name);

std::vector<Operand> inputs(Call& call, const aclTensorList* list, Name name);
std::vector<Operand> optional_inputs(Call& call, const aclTensorList* list, Name name);
std::vector<Operand> matrices(Call& call, const aclTensorList* list, Name name);
std::vector<Operand> outputs(Call& call, aclTensorList* list, Name name);

/// An output that may also be int4.
Operand codes(Call& call, aclTensor* tensor, Name name);

Scalar scalar(Call& call, const aclScalar* number, Name name);
std::optional<Scalar> optional_scalar(Call& call, const aclScalar* number, Name name);

/// At most one for each axis.
Dims integers(Call& call, const aclIntArray* array, Name name);

/// Any number of them.
std::vector<int64_t> list(Call& call, const aclIntArray* array, Name name);

/// Null gives none.
std::vector<int64_t> optional_list(Call& call, const aclIntArray* array, Name name);

/// Which of the three outputs of a gradient are wanted.
WantedGradients mask(Call& call, const aclBoolArray* array, Name name);

/// A gradient that is bound once the mask is known to want it, since others may hold anything.
struct Maskable {
  OptionalOperand bind_if(Call& call, bool is_wanted) const;

  aclTensor* tensor;
  Name name;
};

inline Maskable maskable(Call& /*call*/, aclTensor* tensor, Name name) {
  return {tensor, name};
}

/// A flat list of (before, after) pairs, in the order given.
Pads pairs(Call& call, const aclIntArray* array, Name name);

std::vector<float> floats(Call& call, const aclFloatArray* array, Name name);
std::string_view text(Call& call, const char* characters, Name name);
Unary gelu_form(Call& call, int64_t approximate, Name name);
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
