#include "ascend/operators/parameters.h"

#include "ascend/rules/element_types.h"

namespace stridewise::ascend::operators::parameter {
namespace {

// What a parameter takes beyond plain labels and the types that every operator has.
struct Extras {
  bool int4 = false;
  bool plain_weights_as_blocked = false;
  bool may_change = false;
};

constexpr Extras of_a_matrix = {.int4 = true, .plain_weights_as_blocked = true};

bool names_plain_axes(aclFormat format) {
  constexpr aclFormat plain[] = {ACL_FORMAT_UNDEFINED, ACL_FORMAT_ND,    ACL_FORMAT_NC,
                                 ACL_FORMAT_NCL,       ACL_FORMAT_NCHW,  ACL_FORMAT_NHWC,
                                 ACL_FORMAT_HWCN,      ACL_FORMAT_NCDHW, ACL_FORMAT_NDHWC};
  return std::find(std::begin(plain), std::end(plain), format) != std::end(plain);
}

// aclnnTransMatmulWeight leaves weights as they lie. Blocks would show in the storage's shape.
bool is_only_labelled_blocked(const aclTensor& tensor) {
  return tensor.format == ACL_FORMAT_FRACTAL_NZ &&
         (tensor.storage_shape.size() == 1 ||
          std::ranges::equal(tensor.storage_shape, tensor.shape));
}

Operand bind_one(Call& call, const aclTensor* tensor, Name name, Extras extras = {}) {
  const aclTensor& given = required(tensor, name);
  const DType type =
      extras.int4 && given.type == ACL_INT4 ? DType::int4 : dtype(call, given.type, name);
  if (!names_plain_axes(given.format) &&
      !(extras.plain_weights_as_blocked && is_only_labelled_blocked(given))) {
    fail(name, " has format ", static_cast<int>(given.format),
         ", which is blocked or unknown; only formats that name plain axes are supported");
  }
  return call.bind(given, type, name, extras.may_change);
}

OptionalOperand bind_optional(Call& call, Access access, const aclTensor* tensor, Name name,
                              Extras extras = {}) {
  call.add_parameter(access);
  return tensor != nullptr ? std::optional(bind_one(call, tensor, name, extras)) : std::nullopt;
}

std::vector<Operand> bind_list(Call& call, Access access, const aclTensorList& list, Name name,
                               Extras extras = {}) {
  call.add_parameter(access);
  std::vector<Operand> members;
  for (const aclTensor* member : list) {
    required(member, concatenate("member ", members.size(), " of ", name));
    members.push_back(bind_one(call, member, name, extras));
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

Operand const_output(Call& call, const aclTensor* tensor, Name name) {
  return output(call, const_cast<aclTensor*>(tensor), name);
}

Operand matrix(Call& call, const aclTensor* tensor, Name name) {
  call.add_parameter(Access::read);
  return bind_one(call, tensor, name, of_a_matrix);
}

Absent absent(Call& call, const aclTensor* tensor, Name name) {
  if (tensor != nullptr) {
    fail(name, " is not supported, and must be null");
  }
  call.add_parameter(Access::read);
  return {};
}

OptionalOperand optional_input(Call& call, const aclTensor* tensor, Name name) {
  return bind_optional(call, Access::read, tensor, name);
}

OptionalOperand optional_output(Call& call, aclTensor* tensor, Name name) {
  return bind_optional(call, Access::write, tensor, name);
}

OptionalOperand optional_state(Call& call, aclTensor* tensor, Name name) {
  return bind_optional(call, Access::read, tensor, name, {.may_change = true});
}

std::vector<Operand> inputs(Call& call, const aclTensorList* list, Name name) {
  return bind_list(call, Access::read, required(list, name), name);
}

std::vector<Operand> optional_inputs(Call& call, const aclTensorList* list, Name name) {
  return bind_list(call, Access::read, list != nullptr ? *list : aclTensorList(), name);
}

std::vector<Operand> matrices(Call& call, const aclTensorList* list, Name name) {
  return bind_list(call, Access::read, required(list, name), name, of_a_matrix);
}

std::vector<Operand> outputs(Call& call, aclTensorList* list, Name name) {
  return bind_list(call, Access::write, required(list, name), name);
}

Operand codes(Call& call, aclTensor* tensor, Name name) {
  call.add_parameter(Access::write);
  return bind_one(call, tensor, name, {.int4 = true});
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

std::vector<int64_t> list(Call& /*call*/, const aclIntArray* array, Name name) {
  return required(array, name);
}

std::vector<int64_t> optional_list(Call& /*call*/, const aclIntArray* array, Name /*name*/) {
  return array != nullptr ? std::vector<int64_t>(*array) : std::vector<int64_t>();
}

WantedGradients mask(Call& /*call*/, const aclBoolArray* array, Name name) {
  if (required(array, name).size() != 3) {
    fail(name, " must have 3 entries, got ", array->size());
  }
  return {(*array)[0], (*array)[1], (*array)[2]};
}

OptionalOperand Maskable::bind_if(Call& call, bool is_wanted) const {
  return optional_output(call, is_wanted ? &required(tensor, name) : nullptr, name);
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

Unary gelu_form(Call& /*call*/, int64_t approximate, Name name) {
  if (approximate != 0 && approximate != 1) {
    fail(name, " must be 0 for erf or 1 for tanh, got ", approximate);
  }
  return {approximate == 1 ? Unary::Kind::gelu_tanh : Unary::Kind::gelu};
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
