find_package(nlohmann_json REQUIRED)

weft_tests(golden weft::traces nlohmann_json::nlohmann_json)
add_dependencies(golden_test weft)
# The same traces judge both builds; under the sanitizers a run costs many times more.
target_compile_definitions(golden_test PRIVATE WEFT_GOLDEN_RUNS=$<IF:$<CONFIG:Release>,100,3>)
