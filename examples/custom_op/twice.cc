// An op whose names are awkward in Python: `in` and `lambda` are keywords there.

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf = tensorflow;

REGISTER_OP("Lab>Twice")
    .Input("in: T")
    .Output("out: T")
    .Attr("T: {float, int32}")
    .Attr("lambda: int = 0")
    .SetShapeFn(tf::shape_inference::UnchangedShape)
    .Doc(R"doc(
Doubles each element, and adds an offset.

in: Numbers in any shape.
lambda: The offset.
out: The results, in the same shape.
)doc");

template <typename T>
class TwiceOp : public tf::OpKernel {
 public:
  explicit TwiceOp(tf::OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("lambda", &offset_));
  }

  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor& input = context->input(0);
    tf::Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, input.shape(), &output));
    auto in = input.flat<T>();
    auto out = output->flat<T>();
    for (int64_t i = 0; i < in.size(); ++i) out(i) = 2 * in(i) + offset_;
  }

 private:
  int32_t offset_;
};

REGISTER_KERNEL_BUILDER(
    Name("Lab>Twice").Device(tf::DEVICE_CPU).TypeConstraint<float>("T"),
    TwiceOp<float>);
REGISTER_KERNEL_BUILDER(
    Name("Lab>Twice").Device(tf::DEVICE_CPU).TypeConstraint<int32_t>("T"),
    TwiceOp<int32_t>);
