"""Reads the REGISTER_OPs of C++ files, with no compiler and no TensorFlow.

The reader expands no macro and evaluates no condition. An op whose definition depends
on either is an error, so the ops that are read are those that a compiler would register.

Data runs one way: `_lexer` gives tokens, `_context` says what surrounds each, `_chains`
finds each definition's calls, and `_document` hands them to the builder.
"""
