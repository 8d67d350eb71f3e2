"""The GraphDef version that we write."""

# TensorFlow 2.22's. It decides how some old attrs are read, and which ops still exist.
PRODUCER = 2474
