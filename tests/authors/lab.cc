// An op with a namespace, whose input and attr are keywords in Python.

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op_kernel.h"

using namespace tensorflow;

REGISTER_OP("Lab>Twice")
    .Input("in: T")
    .Output("out: T")
    .Attr("T: {float, int32}")
    .Attr("lambda: int = 0")
    .SetShapeFn(shape_inference::UnchangedShape);

template <typename T>
struct TwiceOp : OpKernel {
  explicit TwiceOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("lambda", &offset));
  }
  void Compute(OpKernelContext* context) override {
    auto in = context->input(0).flat<T>();
    Tensor* out;
    OP_REQUIRES_OK(context, context->allocate_output(0, context->input(0).shape(), &out));
    for (int64_t i = 0; i < in.size(); ++i) out->flat<T>()(i) = 2 * in(i) + offset;
  }
  int32_t offset;
};

REGISTER_KERNEL_BUILDER(Name("Lab>Twice").Device(DEVICE_CPU).TypeConstraint<float>("T"),
                        TwiceOp<float>);
REGISTER_KERNEL_BUILDER(Name("Lab>Twice").Device(DEVICE_CPU).TypeConstraint<int32_t>("T"),
                        TwiceOp<int32_t>);
