// Valid C++ that is easy to misread. The tests hold our reading of it against g++'s.
#ifndef AWKWARD_CC_
#define AWKWARD_CC_

#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

#define OPENS_NO_COMMENT "/*"
#define TWICE(x) \
  ((x) + \
   (x))
#if 0
It's prose, with one " in it
R"(
#endif
)"
#endif

// REGISTER_OP("InALineComment");
// A splice continues a comment. \
REGISTER_OP("InASplicedComment");
/* REGISTER_OP("InABlockComment"); // */
const char* in_a_string = "REGISTER_OP(\"InAString\"); \\";
const char* in_a_raw_string = R"x(REGISTER_OP("InARawString"); )" )x";
const char* odd_raw_strings[] = {R"()", R"(")", R"a()a", R""()")""};
const int SHOULD_NOT_REGISTER_OP = 1'000 + '"' + '\'' + '(' + 'a"' + u8'{' + L'\x22';

// Only one of two backslashes splices. \\

REGISTER_OP("Bare");

namespace tensorflow {
namespace outer::inner {
using namespace shape_inference;

#ifdef AWKWARD_NEVER
int two_heads(int a, int b) {
#else
int two_heads(int a) {
#endif
  return TWICE(a);
}

REGISTER_OP(/* a name */ "Lab>" "Adjacent")  // .Input("no: float")
    .Input("x" ": "
           /* between */ u8"T")
    . Output ( R"(y: )" R"d(T)d" )
    .Attr("T: {float, int32} = DT_FLOAT")
    .Attr("url: string = 'http://a/*b*/'")
    .Attr("mode: {'a)', \"b;\"} = \"b;\"");

REGISTER_\
OP("Spli\
ced").In\
put("x: fl\
oat").Doc(R"(A raw string keeps \
its splice.)");

REGISTER_OP("Escapes")
    .Attr("s: string = '\\n\\001'")
    .Attr("cut: int\0 and no more")
    .Doc("Tab\t, \101\x42\x0043, \u00e9\U0001F600 \xc3" "\xa9 é 漢, \(, \e, \? \\n.\n"
         "\n"
         "s: Its text.");

REGISTER_OP("Lambdas")
    .Input("x: float")
    .SetShapeFn([](InferenceContext* c) -> Status {
      struct Decoy { Decoy& Input(const char*) { return *this; } };
      Decoy().Input("decoy: int32");
      auto nested = [&](char a = ')', char b = '}') { return ");" R"(});)"; };
#if 1'0 > 2
      if (c->num_inputs() < 1'000) { c->set_output(0, c->input(0)); }
#else
      c->set_output(0, c->Scalar());
#endif
      return Status();  /* }); */
    })
    .SetForwardTypeFn(nullptr)
    .SetReverseTypeFn(0, nullptr)
    .Output("y: float");

}  // namespace outer::inner

extern "C" {
REGISTER_SYSTEM_OP("System").SetDoNotOptimize().Deprecated(0x1'5u, "Use " "Bare.");
}

REGISTER_OP("Flags").Input("values: N * T").Output("sum: T").Attr("N: int").Attr("T: numbertype")
    .SetIsCommutative().SetIsAggregate().SetIsStateful().SetAllowsUninitializedInput()
    .SetIsDistributedCommunication(); REGISTER_OP("SameLine").Deprecated(017, "");

REGISTER_OP("Implied")
    .Doc(R"doc(
The doc may come first.

A description,
  of two lines.

handle: A resource, which makes
  the op stateful.
Ts: Their dtypes.
)doc")
    .Input("handle: resource")
    .Input("ref: Ref(float)")
    .Output("parts: Ts")
    .Attr("Ts: list({realnumbertype, bool})")
    .Attr("Q: quantizedtype")
    .Attr("shape: shape = { dim { size: 2 } }")
    .Attr("sizes: list(int) = []")
    .Attr("rate: float = 0.1");

REGISTER_OP("Gains").Input("x: float").Attr("fast: bool = false");

REGISTER_OP("_Internal");

}  // namespace tensorflow
#endif  // AWKWARD_CC_
