// Kernels with one planted fault each, and their correct twins.

#include <unistd.h>

#include <algorithm>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

using namespace tensorflow;

enum Fault {
  kNone, kThree, kSegfault, kCheck, kHang, kScaffold, kLastElement, kInternal,
  kOtherDtype, kRefusesAll, kRefusesDouble, kRefusesMatrices,
};

// Clamps each element to [-1, limit].
template <typename T, Fault fault>
struct Clamp : OpKernel {
  float limit;

  explicit Clamp(OpKernelConstruction* c) : OpKernel(c) {
    OP_REQUIRES_OK(c, c->GetAttr("limit", &limit));
  }

  void Compute(OpKernelContext* c) override {
    const Tensor& x = c->input(0);
    const int64_t size = x.NumElements();
    OP_REQUIRES(c, fault != kScaffold, absl::UnimplementedError("fill me in"));
    OP_REQUIRES(c, limit >= -1, absl::InvalidArgumentError("limit is too low"));
    bool refuses = fault == kRefusesAll || (fault == kRefusesDouble && sizeof(T) == 8) ||
                   (fault == kRefusesMatrices && x.dims() == 2);
    OP_REQUIRES(c, !refuses, absl::InvalidArgumentError("not this one"));
    if (fault == kSegfault && size == 0) *static_cast<volatile int*>(nullptr) = 0;
    if (fault == kCheck) CHECK_LT(x.dims(), 2) << "planted";
    while (fault == kHang && x.dims() == 0) pause();
    OP_REQUIRES(c, fault != kInternal, absl::InternalError("cannot happen"));
    if (fault == kOtherDtype) return c->set_output(0, Tensor(DT_INT64, x.shape()));
    Tensor* y;
    OP_REQUIRES_OK(c, c->allocate_output(0, fault == kThree ? TensorShape({3}) : x.shape(), &y));
    for (int64_t i = 0; i < y->NumElements(); ++i) {
      y->flat<T>()(i) = fault == kThree ? 0 : std::clamp<T>(x.flat<T>()(i), -1, limit);
    }
    if (fault == kLastElement && size > 2) y->flat<T>()(size - 1) = x.flat<T>()(size - 1);
  }
};

#define OP(name, shapes)                                                          \
  REGISTER_OP(name).Input("x: T").Output("y: T").Attr("T: {float, double}")       \
      .Attr("limit: float = 1.0").SetShapeFn(shape_inference::shapes)
#define KERNEL(name, T, fault) \
  REGISTER_KERNEL_BUILDER(Name(name).Device(DEVICE_CPU).TypeConstraint<T>("T"), Clamp<T, fault>)
#define BOTH(name, shapes, fault) \
  OP(name, shapes);               \
  KERNEL(name, float, fault);     \
  KERNEL(name, double, fault)

BOTH("Right", UnchangedShape, kNone);
BOTH("NoGradient", UnchangedShape, kNone);
BOTH("WrongGradient", UnchangedShape, kNone);
BOTH("WrongShapeFunction", ScalarShape, kNone);
BOTH("StrictFunction", UnchangedShape, kNone);
BOTH("SaysThree", UnknownShape, kThree);
BOTH("SaysFour", UnknownShape, kThree);
BOTH("Segfaults", UnchangedShape, kSegfault);
BOTH("FailsCheck", UnchangedShape, kCheck);
BOTH("Hangs", UnchangedShape, kHang);
BOTH("Scaffold", UnchangedShape, kScaffold);
BOTH("WrongValues", UnchangedShape, kLastElement);
BOTH("Internal", UnchangedShape, kInternal);
BOTH("WrongDtype", UnchangedShape, kOtherDtype);
BOTH("RefusesAll", UnchangedShape, kRefusesAll);
BOTH("RefusesDouble", UnchangedShape, kRefusesDouble);
BOTH("StrictKernel", UnchangedShape, kRefusesMatrices);
OP("LacksDouble", UnchangedShape);
KERNEL("LacksDouble", float, kNone);
