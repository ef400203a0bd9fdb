from oxide_analyzers.syntax import cpp_tree


def test_only_host_functions_are_removed():
    kept = b"template <class T> struct _EXPORTED Box { typedef T type; };\n__device__ int one() { return 1; }\n"
    assert cpp_tree.without_host_functions(kept + b"int main() { return 0; }").rstrip() == kept.rstrip()
