FLAGS = $(shell python -c 'import tensorflow as tf; \
    print(*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags())')
KERNELS := src/lab_ops/_kernels.so

.PHONY: wheel kernel function
wheel: kernel
	python -m pip wheel --no-deps --wheel-dir dist .

kernel: function $(KERNELS)
	opwright generate --then-check
	opwright verify

# With no library, the op is its Python function.
function:
	opwright generate --library '' --then-check
	opwright verify --library ''

ops.cc: function ;

# Only where the file is missing. Then fill in its TODO.
twice.cc:
	opwright scaffold twice -o twice.cc

$(KERNELS): ops.cc twice.cc
	g++ -shared -fPIC -O2 -Wno-deprecated-declarations $^ -o $@ $(FLAGS)
