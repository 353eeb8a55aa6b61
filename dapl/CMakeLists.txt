# The data path stores a few scalars and tests conditions that always go one way. Packing the former
# into vectors, and evaluating the latter without branches, costs it a tenth more instructions.
add_compile_options(-fno-tree-slp-vectorize
                    $<$<CXX_COMPILER_ID:GNU>:--param=logical-op-non-short-circuit=0>)
# GCC's default budget runs out before it has inlined the data path, which costs short messages 4%.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=100>)

add_subdirectory(transport)
add_subdirectory(core)
add_subdirectory(extensions)
add_subdirectory(providers)
