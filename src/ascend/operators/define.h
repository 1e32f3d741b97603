// Defines both C functions of an operator from a list of its parameters and a body that plans it:
//
//   OPERATOR(Permute, (input, self), (integers, dims), (output, out)) {
//     call.set(out, self.permute(dims));
//   }
//
// A parameter is (kind, name), where the kind is a function of parameters.h. The C function takes
// that function's argument, and the body gets its result, along with the `Call` as `call`.

#pragma once

#include "aclnnop/aclnn_operators.h"
#include "ascend/operators/parameters.h"

namespace stridewise::ascend::operators::parameter {

template <class Kind>
struct Types;

template <class Result, class Argument>
struct Types<Result (*)(Call&, Argument, Name)> {
  using InC = Argument;
  using InBody = const Result&;
};

}  // namespace stridewise::ascend::operators::parameter

// Applies `macro` to each of up to 48 parenthesised pairs. Each rescan expands one more.
#define FOR_EACH(macro, ...) RESCAN_48(FOR_FIRST(macro, __VA_ARGS__, ))
#define FOR_FIRST(macro, pair, ...) macro pair __VA_OPT__(FOR_REST PARENTHESES(macro, __VA_ARGS__))
#define FOR_REST() FOR_FIRST
#define PARENTHESES ()
#define RESCAN_48(...) RESCAN_16(RESCAN_16(RESCAN_16(__VA_ARGS__)))
#define RESCAN_16(...) RESCAN_4(RESCAN_4(RESCAN_4(RESCAN_4(__VA_ARGS__))))
#define RESCAN_4(...) RESCAN(RESCAN(RESCAN(RESCAN(__VA_ARGS__))))
#define RESCAN(...) __VA_ARGS__

#define C_PARAMETER(kind, name) parameter::Types<decltype(&parameter::kind)>::InC name,
#define BODY_PARAMETER(kind, name) \
  , [[maybe_unused]] parameter::Types<decltype(&parameter::kind)>::InBody name
#define READ_ARGUMENT(kind, name) const auto name##_read = parameter::kind(call, name, #name);
#define PASS_ARGUMENT(kind, name) , name##_read

#define OPERATOR(Op, ...)                                                                      \
  static void plan_##Op(Call& call FOR_EACH(BODY_PARAMETER, __VA_ARGS__));                     \
                                                                                               \
  extern "C" ACL_FUNC_VISIBILITY aclnnStatus aclnn##Op##GetWorkspaceSize(                      \
      FOR_EACH(C_PARAMETER, __VA_ARGS__) uint64_t* workspace_size, aclOpExecutor** executor) { \
    return Call::phase_one(__func__, workspace_size, executor, [&](Call& call) {               \
      FOR_EACH(READ_ARGUMENT, __VA_ARGS__)                                                     \
      plan_##Op(call FOR_EACH(PASS_ARGUMENT, __VA_ARGS__));                                    \
    });                                                                                        \
  }                                                                                            \
  static_assert(std::is_same_v<decltype(aclnn##Op##GetWorkspaceSize),                          \
                               decltype(::aclnn##Op##GetWorkspaceSize)>);                      \
                                                                                               \
  extern "C" ACL_FUNC_VISIBILITY aclnnStatus aclnn##Op(                                        \
      void* workspace, uint64_t workspace_size, aclOpExecutor* executor, aclrtStream stream) { \
    return launch_executor(__func__, workspace, workspace_size, executor, stream);             \
  }                                                                                            \
                                                                                               \
  static void plan_##Op(Call& call FOR_EACH(BODY_PARAMETER, __VA_ARGS__))
