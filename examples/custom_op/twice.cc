// SPDX-License-Identifier: Apache-2.0

// The kernel of Lab>Twice on a CPU.

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf = tensorflow;

namespace {

template <typename T>
class LabTwiceOp : public tf::OpKernel {
 public:
  explicit LabTwiceOp(tf::OpKernelConstruction* context) : tf::OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("lambda", &lambda_));
  }

  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor& in = context->input(0);

    // The shape rule: -> in
    tf::Tensor* out = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, in.shape(), &out));

    out->flat<T>() = in.flat<T>() * T(2) + T(lambda_);
  }

 private:
  int64_t lambda_;
};

}  // namespace

#define REGISTER_CPU(T) \
  REGISTER_KERNEL_BUILDER( \
      Name("Lab>Twice").Device(tf::DEVICE_CPU) \
          .TypeConstraint<T>("T"), \
      LabTwiceOp<T>)
REGISTER_CPU(float);
REGISTER_CPU(int32_t);
#undef REGISTER_CPU
