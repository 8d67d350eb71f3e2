FLAGS = $(shell python -c 'import tensorflow as tf; \
    print(*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags())')
KERNELS := src/lab_ops/_kernels.so

.PHONY: wheel
wheel: $(KERNELS)
	opwright dump $(KERNELS) -o ops.pbtxt
	opwright generate
	opwright check
	python -m pip wheel --no-deps --wheel-dir dist .

$(KERNELS): twice.cc
	g++ -shared -fPIC -O2 -Wno-deprecated-declarations $< -o $@ $(FLAGS)
