// nanobind's own importer gives no reason for a refusal, so only its structs are used here.

#include "dlpack.h"

#include <nanobind/ndarray.h>

#include <array>
#include <memory>
#include <utility>

#include "core/fail.h"
#include "objects.h"
#include "strides.h"

namespace stridewise::python {
namespace {

using Description = nb::dlpack::dltensor;
using Code = nb::dlpack::dtype_code;

// The two things that a capsule can hold, as the protocol lays them out.
struct Unversioned {
  static constexpr const char* name = "dltensor";
  static constexpr const char* used_name = "used_dltensor";

  Description tensor;
  void* context = nullptr;
  void (*deleter)(Unversioned*) = nullptr;
};

struct Versioned {
  static constexpr const char* name = "dltensor_versioned";
  static constexpr const char* used_name = "used_dltensor_versioned";
  static constexpr uint64_t read_only = 1;
  static constexpr uint64_t copied = 2;

  uint32_t major_version;
  uint32_t minor_version;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Description tensor;
};

struct ElementType {
  Code code;
  DType dtype;
};

constexpr auto element_types = std::to_array<ElementType>({
    {Code::Float, DType::float32},
    {Code::Float, DType::float64},
    {Code::Float, DType::float16},
    {Code::Bfloat, DType::bfloat16},
    {Code::Bool, DType::boolean},
    {Code::Int, DType::int8},
    {Code::Int, DType::int16},
    {Code::Int, DType::int32},
    {Code::Int, DType::int64},
    {Code::UInt, DType::uint8},
    {Code::UInt, DType::uint16},
    {Code::UInt, DType::uint32},
    {Code::UInt, DType::uint64},
    {Code::Float8_E5M2, DType::float8_e5m2},
    {Code::Float8_E4M3FN, DType::float8_e4m3fn},
    {Code::Float8_E8M0FNU, DType::float8_e8m0},
});

nb::dlpack::dtype encode(const ElementType& type) {
  return {static_cast<uint8_t>(type.code), static_cast<uint8_t>(element_bits(type.dtype)), 1};
}

nb::dlpack::dtype to_dlpack_type(DType dtype) {
  for (const ElementType& type : element_types) {
    if (type.dtype == dtype) {
      return encode(type);
    }
  }
  fail("DLPack cannot carry ", dtype);
}

DType from_dlpack_type(nb::dlpack::dtype given) {
  for (const ElementType& type : element_types) {
    if (encode(type) == given) {
      return type.dtype;
    }
  }
  fail("DLPack type (code ", given.code, ", bits ", given.bits, ", lanes ", given.lanes,
       ") is not supported");
}

// Memory pinned for a GPU is still the CPU's own.
void require_cpu(int device) {
  namespace devices = nb::device;
  if (device != devices::cpu::value && device != devices::cuda_host::value &&
      device != devices::rocm_host::value) {
    refuse_place(concatenate("DLPack device type ", device,
                             device == devices::cuda::value ? " (CUDA)" : ""));
  }
}

Device device_of(const Description& tensor, Devices devices) {
  const int type = tensor.device.device_type;
  if (devices == Devices::cpu_or_gpu &&
      (type == nb::device::cuda::value || type == nb::device::cuda_managed::value)) {
    return Device::cuda(tensor.device.device_id);
  }
  require_cpu(type);
  return Device::cpu();
}

MutableView view_of(const Description& tensor, Devices devices,
                    const std::optional<Dims>& byte_strides) {
  const Device device = device_of(tensor, devices);
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    fail("the DLPack tensor of rank ", tensor.ndim, " has no shape");
  }

  const Dims shape(tensor.shape, tensor.shape + tensor.ndim);
  const DType dtype = from_dlpack_type(tensor.dtype);
  std::optional<Dims> strides;
  if (byte_strides) {
    strides = element_strides(shape, *byte_strides, element_bits(dtype) / 8);
  } else if (tensor.strides != nullptr) {
    strides = Dims(tensor.strides, tensor.strides + tensor.ndim);
  }

  auto* data = static_cast<std::byte*>(tensor.data);
  return MutableView::from_device_pointer(
      device, data == nullptr ? nullptr : data + tensor.byte_offset, dtype, shape, strides);
}

// What the capsule holds, or null if that is not an unused `Managed`.
template <class Managed>
Managed* contents(nb::handle capsule) {
  return PyCapsule_IsValid(capsule.ptr(), Managed::name) == 0
             ? nullptr
             : static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
}

template <class Managed>
void release(void* pointer) noexcept {
  auto* managed = static_cast<Managed*>(pointer);
  if (managed != nullptr && managed->deleter != nullptr) {
    managed->deleter(managed);
  }
}

// Renaming the capsule tells its producer that the duty to call the deleter has passed to us.
template <class Managed>
Array consume(nb::handle capsule, Managed* managed, bool is_writable, Devices devices,
              const std::optional<Dims>& byte_strides) {
  nb::capsule owner(managed, release<Managed>);
  PyCapsule_SetName(capsule.ptr(), Managed::used_name);

  const MutableView view = view_of(managed->tensor, devices, byte_strides);
  return {.view = view,
          .dtype = view.dtype(),
          .is_writable = is_writable,
          .framework = Framework::numpy,
          .owner = std::move(owner)};
}

template <class... Keywords>
nb::object call_producer(nb::handle object, const Keywords&... keywords) {
  const nb::object method = object.attr("__dlpack__");
  try {
    return method(nb::arg("max_version") = nb::make_tuple(1, 1), Keywords(keywords)...);
  } catch (const nb::python_error& error) {
    // A producer from before version 1 does not know the keyword.
    if (!error.matches(PyExc_TypeError)) {
      throw;
    }
  }
  return method(Keywords(keywords)...);
}

template <class... Keywords>
nb::object request_capsule(nb::handle object, const Keywords&... keywords) {
  try {
    return call_producer(object, keywords...);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError)) {
      throw;
    }
    fail("the tensor cannot be shared: ", text_of(error.value()));
  }
}

// A tensor on loan, with the lists that its description points to.
struct Loan {
  Tensor tensor;
  Dims shape = tensor.shape();
  Dims strides = tensor.strides();
  Unversioned managed = {};
};

}  // namespace

bool is_dlpack_tensor(nb::handle object) {
  return nb::hasattr(object, "__dlpack__");
}

Array from_dlpack(nb::handle object) {
  // Asking first spares a GPU's library the synchronisation that an export starts.
  if (nb::hasattr(object, "__dlpack_device__")) {
    const nb::object device = object.attr("__dlpack_device__")()[0];
    require_cpu(nb::cast<int>(nb::int_(device)));
  }
  return from_capsule(request_capsule(object), Devices::cpu);
}

nb::object capsule_for_stream(nb::handle object, uintptr_t stream) {
  // The protocol forbids 0, and calls the legacy default stream 1.
  return request_capsule(object, nb::arg("stream") = stream == 0 ? 1 : stream);
}

Array from_capsule(nb::handle capsule, Devices devices, const std::optional<Dims>& byte_strides) {
  // The old form cannot say that its memory is read-only or a copy, as JAX's and TensorFlow's is.
  if (auto* managed = contents<Unversioned>(capsule)) {
    return consume(capsule, managed, false, devices, byte_strides);
  }

  auto* managed = contents<Versioned>(capsule);
  if (managed == nullptr) {
    fail("expected an unused DLPack capsule from __dlpack__, got ", class_name(capsule));
  }
  if (managed->major_version != 1) {
    fail("expected DLPack version 1, got ", managed->major_version);
  }

  // What is written to a copy would be lost.
  const bool is_writable = (managed->flags & (Versioned::read_only | Versioned::copied)) == 0;
  return consume(capsule, managed, is_writable, devices, byte_strides);
}

nb::object to_capsule(Tensor tensor) {
  auto loan = std::make_unique<Loan>(Loan{std::move(tensor)});
  loan->managed = {
      .tensor = {.data = loan->tensor.data(),
                 .device = {nb::device::cpu::value, 0},
                 .ndim = loan->tensor.rank(),
                 .dtype = to_dlpack_type(loan->tensor.dtype()),
                 .shape = loan->shape.begin(),
                 .strides = loan->strides.begin()},
      .deleter = [](Unversioned* managed) { delete static_cast<Loan*>(managed->context); }};

  const auto release_if_unused = [](PyObject* capsule) {
    release<Unversioned>(contents<Unversioned>(capsule));
  };
  nb::object capsule = checked(PyCapsule_New(&loan->managed, Unversioned::name, release_if_unused));
  Unversioned& managed = loan->managed;
  managed.context = loan.release();
  return capsule;
}

}  // namespace stridewise::python
