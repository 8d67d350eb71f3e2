FLAGS = $(shell python -c 'import tensorflow as tf; \
    print(*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags())')

.PHONY: run
run: twice.so
	opwright generate
	opwright check
	python main.py

twice.so: twice.cc
	g++ -shared -fPIC -O2 -Wno-deprecated-declarations $< -o $@ $(FLAGS)
