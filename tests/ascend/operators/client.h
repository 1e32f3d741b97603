// A client of the C interface, with which one line states a whole case:
//
//   COMPUTES(Neg, in({{2}, {1, -3}}), out({{2}, {-1, 3}}));
//
// It shares no code with the engine.

#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_operators.h"

#define PLAN(Op, ...) aclnn##Op##GetWorkspaceSize(__VA_ARGS__, &workspace_size, &executor)

/// Runs an operator, and checks every byte of every tensor.
#define COMPUTES(Op, ...) run({__FILE__, __LINE__, #Op}, PLAN(Op, __VA_ARGS__), aclnn##Op)

/// Expects 161002, or 161001 for a null, with a message that names the call and holds `cause`.
#define REFUSES(cause, Op, ...) \
  refuse({__FILE__, __LINE__, #Op}, PLAN(Op, __VA_ARGS__), 161002, cause)
#define REFUSES_NULL(cause, Op, ...) \
  refuse({__FILE__, __LINE__, #Op}, PLAN(Op, __VA_ARGS__), 161001, cause)

namespace stridewise::ascend {

using Sizes = std::vector<int64_t>;
using Values = std::vector<double>;

struct Array {
  Array as(aclDataType other) const { return {shape, values, other, format}; }
  Array with(const Values& others) const { return {shape, others, type, format}; }

  Sizes shape;

  /// In row-major order. Those of int4 and of floats narrower than 16 bits are unsigned codes.
  Values values = {};

  aclDataType type = ACL_FLOAT;
  aclFormat format = ACL_FORMAT_ND;
};

int64_t count_of(const Sizes& shape);

/// 1, 2, 3 and so on.
Array counting(const Sizes& shape, aclDataType type = ACL_FLOAT);

/// Distinct numbers of both signs, in no order. Each is an odd multiple of 1/16.
Array shuffled(const Sizes& shape);

void ok(aclnnStatus status);
void expect_failure(aclnnStatus status, aclnnStatus expected, const std::string& cause);

class Aclnn : public testing::Test {
 protected:
  using PhaseTwo = aclnnStatus (*)(void*, uint64_t, aclOpExecutor*, aclrtStream);

  struct Case {
    const char* file;
    int line;
    const char* name;
  };

  void SetUp() override;
  void TearDown() override;

  /// A tensor that must hold `after` in the end. Without values it must hold what it started with.
  aclTensor* updated(const Array& before, const Values& after);
  aclTensor* in(const Array& array) { return updated(array, array.values); }
  aclTensor* out(const Array& expected) { return updated(expected.with({}), expected.values); }
  aclTensor* blank(const Sizes& shape, aclDataType type = ACL_FLOAT) {
    return in({shape, {}, type});
  }

  /// An output whose values the test checks itself. They are put in `array` after the call.
  aclTensor* kept(Array& array);

  /// A float32 view of memory that the test looks after.
  aclTensor* view(void* data, const Sizes& shape, const Sizes& strides, int64_t offset = 0);

  aclScalar* number(double value, aclDataType type = ACL_FLOAT);
  aclIntArray* list(const Sizes& values);
  aclBoolArray* flags(std::initializer_list<bool> values);
  aclFloatArray* floats(const std::vector<float>& values);
  aclTensorList* tensors(const std::vector<aclTensor*>& members);

  /// Device memory that lasts until the test ends.
  void* allocate(size_t bytes);
  float* upload(const std::vector<float>& values);

  /// Waits for the stream first.
  std::vector<float> download(const void* data, size_t count);

  /// Phase 2 of the executor, with the workspace that it asked for.
  aclnnStatus launch(PhaseTwo phase_two);

  void run(const Case& where, aclnnStatus planned, PhaseTwo phase_two);
  void refuse(const Case& where, aclnnStatus status, aclnnStatus expected, const char* cause);
  void destroy_descriptors();

  /// Whether tensors are transposed, with an offset and with gaps between their elements.
  bool is_scattered = false;

  aclrtStream stream = nullptr;
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;

 private:
  struct Placed {
    Array expected;
    std::vector<int64_t> places;
    std::vector<uint8_t> bytes;
    void* data;
    Array* destination = nullptr;
  };

  void check_tensors();

  std::list<Placed> placed_;
  std::vector<aclTensor*> tensors_;
  std::vector<std::function<aclnnStatus()>> destroyers_;
  std::vector<void*> allocations_;
};

/// Runs each test on contiguous tensors, and again on scattered ones.
class AclnnOperators : public Aclnn, public testing::WithParamInterface<bool> {
 protected:
  AclnnOperators() { is_scattered = GetParam(); }
};

}  // namespace stridewise::ascend
