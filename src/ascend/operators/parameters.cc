#include "ascend/operators/parameters.h"

#include "ascend/rules/element_types.h"

namespace stridewise::ascend::operators::parameter {
namespace {

Operand bind_one(Call& call, const aclTensor* tensor, Name name) {
  const aclTensor& described = required(tensor, name);
  return call.bind(described, dtype(call, described.type, name), name);
}

std::optional<Operand> bind_optional(Call& call, Access access, const aclTensor* tensor,
                                     Name name) {
  call.add_parameter(access);
  return tensor != nullptr ? std::optional(bind_one(call, tensor, name)) : std::nullopt;
}

std::vector<Operand> bind_list(Call& call, Access access, const aclTensorList* list, Name name) {
  call.add_parameter(access);
  std::vector<Operand> members;
  for (const aclTensor* member : required(list, name)) {
    required(member, concatenate("member ", members.size(), " of ", name));
    members.push_back(bind_one(call, member, name));
  }
  return members;
}

}  // namespace

Operand input(Call& call, const aclTensor* tensor, Name name) {
  call.add_parameter(Access::read);
  return bind_one(call, tensor, name);
}

Operand output(Call& call, aclTensor* tensor, Name name) {
  call.add_parameter(Access::write);
  return bind_one(call, tensor, name);
}

Operand in_place(Call& call, aclTensor* tensor, Name name) {
  call.add_parameter(Access::read_and_write);
  return bind_one(call, tensor, name);
}

std::optional<Operand> optional_input(Call& call, const aclTensor* tensor, Name name) {
  return bind_optional(call, Access::read, tensor, name);
}

std::optional<Operand> optional_output(Call& call, aclTensor* tensor, Name name) {
  return bind_optional(call, Access::write, tensor, name);
}

std::optional<Operand> optional_state(Call& call, aclTensor* tensor, Name name) {
  return optional_input(call, tensor, name);
}

std::vector<Operand> inputs(Call& call, const aclTensorList* list, Name name) {
  return bind_list(call, Access::read, list, name);
}

std::vector<Operand> outputs(Call& call, aclTensorList* list, Name name) {
  return bind_list(call, Access::write, list, name);
}

Codes codes(Call& call, aclTensor* tensor, Name name) {
  call.add_parameter(Access::write);
  const aclDataType type = required(tensor, name).type;
  return {call.bind(*tensor, type == ACL_INT4 ? half_byte : dtype(call, type, name), name), type};
}

Scalar scalar(Call& call, const aclScalar* number, Name name) {
  const DType type = dtype(call, required(number, name).type, name);
  if (type == DType::boolean) {
    return Scalar::from_code(type, number->bytes[0] != std::byte{0});
  }
  return View(number->bytes, type, {}).at({});
}

std::optional<Scalar> optional_scalar(Call& call, const aclScalar* number, Name name) {
  return number != nullptr ? std::optional(scalar(call, number, name)) : std::nullopt;
}

Dims integers(Call& /*call*/, const aclIntArray* array, Name name) {
  if (required(array, name).size() > max_rank) {
    fail(name, " must have at most ", max_rank, " entries, got ", array->size());
  }
  return {array->begin(), array->end()};
}

Pads pairs(Call& /*call*/, const aclIntArray* array, Name name) {
  const size_t count = required(array, name).size();
  if (count % 2 != 0 || count / 2 > max_rank) {
    fail(name, " must have an even number of entries, up to ", 2 * max_rank, "; got ", count);
  }

  Pads pads;
  for (size_t index = 0; index < count; index += 2) {
    pads.push_back({(*array)[index], (*array)[index + 1]});
  }
  return pads;
}

std::vector<float> floats(Call& /*call*/, const aclFloatArray* array, Name name) {
  return required(array, name);
}

std::string_view text(Call& /*call*/, const char* characters, Name name) {
  return &required(characters, name);
}

DType dtype(Call& /*call*/, aclDataType type, Name name) {
  if (const std::optional<DType> known = element_type(type)) {
    return *known;
  }
  fail(name, " has data type ", static_cast<int>(type), ", which this operator does not support");
}

CubeMath cube_math(Call& /*call*/, int8_t type, Name name) {
  if (type < 0 || type > 4) {
    fail(name, " must be from 0 to 4, got ", type);
  }
  return {.is_strict = type == 0};
}

}  // namespace stridewise::ascend::operators::parameter
