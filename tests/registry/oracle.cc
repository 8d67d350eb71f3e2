// TensorFlow's own rules behind a C interface, for the tests to hold ours against.
// Each function returns 1 if TensorFlow accepts its input, and 0 if not.

#include <string>

#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_def_util.h"
#include "tensorflow/core/framework/op_gen_lib.h"

namespace {

bool RegisterOps() {
  // The test replaces the next line with a REGISTER_OP for each of its cases.
  // REGISTRATIONS
  return true;
}

// Only on request: other tests share the process that calls the functions below.
const bool registered = getenv("ORACLE_REGISTERS_OPS") && RegisterOps();

template <typename Message>
Message Parse(const char* data, int size) {
  Message message;
  if (!message.ParseFromString(std::string(data, size))) abort();
  return message;
}

std::string result;

}  // namespace

extern "C" {

// The message that the last successful call made, serialized.
const char* result_data() { return result.data(); }
int result_size() { return result.size(); }

int is_valid(const char* op, int size) {
  return tensorflow::ValidateOpDef(Parse<tensorflow::OpDef>(op, size)).ok();
}

int is_compatible(const char* old_op, int old_size, const char* new_op, int new_size) {
  auto before = Parse<tensorflow::OpDef>(old_op, old_size);
  auto after = Parse<tensorflow::OpDef>(new_op, new_size);
  return tensorflow::OpDefCompatible(before, after).ok() &&
         tensorflow::OpDefAttrDefaultsUnchanged(before, after).ok();
}

// Does what REGISTER_OP does. Each call is a letter for the method, then its spec.
int build(const char** calls, int count) {
  tensorflow::OpDefBuilder builder("Op");
  for (int i = 0; i < count; ++i) {
    const char* spec = calls[i] + 1;
    if (calls[i][0] == 'A') builder.Attr(spec);
    if (calls[i][0] == 'I') builder.Input(spec);
    if (calls[i][0] == 'O') builder.Output(spec);
    if (calls[i][0] == 'D') builder.Doc(spec);
  }
  tensorflow::OpRegistrationData data;
  if (!builder.Finalize(&data).ok()) return 0;
  result = data.op_def.SerializeAsString();
  return tensorflow::ValidateOpDef(data.op_def).ok();
}

// Applies ApiDef files, given as text, to a list of one op.
int merge(const char* op_list, int size, const char** layers, int count) {
  auto ops = Parse<tensorflow::OpList>(op_list, size);
  tensorflow::ApiDefMap map(ops);
  for (int i = 0; i < count; ++i) {
    if (!map.LoadApiDef(layers[i]).ok()) return 0;
  }
  map.UpdateDocs();
  result = map.GetApiDef(ops.op(0).name())->SerializeAsString();
  return 1;
}

}  // extern "C"
