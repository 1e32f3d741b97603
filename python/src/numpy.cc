#include "numpy.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <atomic>
#include <string_view>
#include <utility>

#include "core/fail.h"
#include "objects.h"
#include "strides.h"

namespace stridewise::python {
namespace {

struct BuiltInType {
  int number;
  DType dtype;
};

constexpr auto built_in_types = std::to_array<BuiltInType>({
    {NPY_FLOAT32, DType::float32},
    {NPY_FLOAT64, DType::float64},
    {NPY_FLOAT16, DType::float16},
    {NPY_BOOL, DType::boolean},
    {NPY_INT8, DType::int8},
    {NPY_UINT8, DType::uint8},
    {NPY_INT16, DType::int16},
    {NPY_UINT16, DType::uint16},
    {NPY_INT32, DType::int32},
    {NPY_UINT32, DType::uint32},
    {NPY_INT64, DType::int64},
    {NPY_UINT64, DType::uint64},
    {NPY_LONGLONG, DType::int64},
    {NPY_ULONGLONG, DType::uint64},
});

// The types that the package ml_dtypes adds to NumPy, by their names there.
struct AddedType {
  const char* name;
  DType dtype;
};

constexpr auto added_types = std::to_array<AddedType>({
    {"bfloat16", DType::bfloat16},
    {"float8_e5m2", DType::float8_e5m2},
    {"float8_e4m3fn", DType::float8_e4m3fn},
    {"float8_e8m0fnu", DType::float8_e8m0},
    {"float4_e2m1fn", DType::float4_e2m1},
    {"int4", DType::int4},
    {"uint4", DType::uint4},
});

// NumPy loads on first use, which keeps `import stridewise` quick. Its loader publishes the API
// before the version that says how to read it, so without a GIL threads must take turns.
void load_numpy() {
  static std::atomic<bool> is_loaded = false;
  static nb::ft_mutex mutex;
  if (is_loaded) {
    return;
  }

  const nb::ft_lock_guard lock(mutex);
  if (PyArray_ImportNumPyAPI() < 0) {
    throw nb::python_error();
  }
  is_loaded = true;
}

DType element_type(PyArray_Descr* descriptor) {
  const nb::handle object(reinterpret_cast<PyObject*>(descriptor));
  if (!PyArray_ISNBO(descriptor->byteorder)) {
    fail("type ", text_of(object), " is not in this machine's byte order; convert the array with ",
         "astype(dtype.newbyteorder())");
  }

  for (const BuiltInType& type : built_in_types) {
    if (type.number == descriptor->type_num) {
      return type.dtype;
    }
  }

  const std::string type_name =
      nb::type_name(reinterpret_cast<PyObject*>(descriptor->typeobj)).c_str();
  const std::string_view full_name = type_name;
  const std::string_view name = full_name.substr(full_name.rfind('.') + 1);
  for (const AddedType& type : added_types) {
    if (type.name == name) {
      return type.dtype;
    }
  }
  fail("type ", text_of(object), " is not supported");
}

// A new reference.
PyArray_Descr* descriptor_of(DType dtype) {
  for (const BuiltInType& type : built_in_types) {
    if (type.dtype == dtype) {
      return PyArray_DescrFromType(type.number);
    }
  }

  const nb::object ml_dtypes = loaded_module("ml_dtypes");
  for (const AddedType& type : added_types) {
    if (type.dtype == dtype && nb::hasattr(ml_dtypes, type.name)) {
      const nb::object scalar_type = ml_dtypes.attr(type.name);
      PyArray_Descr* descriptor = nullptr;
      if (PyArray_DescrConverter(scalar_type.ptr(), &descriptor) == NPY_FAIL) {
        throw nb::python_error();
      }
      return descriptor;
    }
  }
  fail("NumPy has no ", dtype, " for the result; import ml_dtypes, or pass out");
}

// The memory under a mask holds leftovers or a no-data value, which would count like any other.
void refuse_mask(nb::handle object) {
  if (PyArray_CheckExact(object.ptr())) {
    return;
  }
  const nb::object masks = loaded_module("numpy.ma");
  if (!masks.is_none() && nb::bool_(masks.attr("is_masked")(object))) {
    fail("the array has masked elements; say what they stand for with filled(value)");
  }
}

}  // namespace

bool is_numpy_array(nb::handle object) {
  load_numpy();
  return PyArray_Check(object.ptr());
}

bool is_numpy_scalar(nb::handle object) {
  load_numpy();
  return PyArray_IsScalar(object.ptr(), Generic);
}

Array from_numpy(nb::handle object) {
  refuse_mask(object);
  nb::object owner = is_numpy_array(object) ? nb::borrow(object)
                                            : checked(PyArray_FromScalar(object.ptr(), nullptr));
  auto* array = reinterpret_cast<PyArrayObject*>(owner.ptr());

  const DType dtype = element_type(PyArray_DESCR(array));
  const Dims shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  const Dims byte_strides(PyArray_STRIDES(array), PyArray_STRIDES(array) + PyArray_NDIM(array));
  const Dims strides = element_strides(shape, byte_strides, PyArray_ITEMSIZE(array));
  return {
      .view = MutableView::from_pointer(PyArray_DATA(array), stored_type(dtype), shape, strides),
      .dtype = dtype,
      .is_writable = PyArray_ISWRITEABLE(array) != 0,
      .framework = Framework::numpy,
      .owner = std::move(owner)};
}

nb::object to_numpy(Tensor stored, DType dtype) {
  load_numpy();

  // An empty tensor may have no address, and strides too large to count in bytes.
  const int64_t item_bytes = stored.size() == 0 ? 0 : element_bits(stored.dtype()) / 8;
  std::array<npy_intp, max_rank> shape{};
  std::array<npy_intp, max_rank> strides{};
  for (int axis = 0; axis < stored.rank(); ++axis) {
    shape[axis] = stored.shape()[axis];
    strides[axis] = stored.strides()[axis] * item_bytes;
  }

  nb::object array =
      checked(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(dtype), stored.rank(), shape.data(),
                                   strides.data(), stored.data(), NPY_ARRAY_WRITEABLE, nullptr));

  nb::capsule owner(new Tensor(std::move(stored)),
                    [](void* tensor) noexcept { delete static_cast<Tensor*>(tensor); });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) <
      0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace stridewise::python
